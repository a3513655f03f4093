"""Loads weights and processors from the hub or a folder, without running any code that comes with them."""

from typing import Any

import torch
import transformers

from screentest.errors import BadInput

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def weights(kind: Any, name: str, device: str) -> Any:
    torch.set_num_threads(1)  # more threads cost more CPU time, and the detector's budget is read from this one's clock
    torch.zeros(1, device=device).item()  # a device that is not there fails here, before any download
    model, loading = kind.from_pretrained(
        name, use_safetensors=True, trust_remote_code=False, output_loading_info=True, dtype=torch.float32
    )
    if missing := loading["missing_keys"]:  # they would be random, and every result with them
        raise BadInput(f"its file lacks {len(missing)} of the weights, such as {min(missing)}")
    return model.to(device).requires_grad_(False)


def processor(kind: Any, name: str) -> Any:
    return kind.from_pretrained(name, trust_remote_code=False)
