"""A node that takes a known amount of memory for a known time, so that the probe can be checked against it."""

import time

from .recorder import Json


class ScreentestSpike:
    CATEGORY = "screentest"
    DESCRIPTION = "Holds memory for a moment. `screentest host selftest` checks the probe with it."
    FUNCTION, RETURN_TYPES, OUTPUT_NODE = "run", ("STRING",), True

    @classmethod
    def INPUT_TYPES(cls) -> Json:
        return {
            "required": {
                "after": ("STRING", {"tooltip": "Passed on, to put such nodes in order."}),
                "mebibytes": ("INT", {"default": 256, "min": 0, "max": 1024}),
                "hold_s": ("FLOAT", {"default": 0.0, "min": 0.0, "max": 5.0}),
            }
        }

    def run(self, after: str, mebibytes: int, hold_s: float) -> tuple[str]:
        import torch
        from comfy.model_management import get_torch_device

        block = torch.empty(mebibytes * 2**20, dtype=torch.uint8, device=get_torch_device())
        time.sleep(hold_s)
        del block
        torch.cuda.empty_cache()  # leaves no trace for a later reading to find
        return (after,)
