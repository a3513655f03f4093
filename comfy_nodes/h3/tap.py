"""A block tap: copies of blocks' outputs, by named segment. It only reads, so the render is unchanged."""

import hashlib
import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch

from .fingerprint import fingerprint
from .instrument import SKIPPING, Block, Forward, Json, Run, patched
from .row_order import RowOrder

SEGMENTS = ("text", "cond", "cond_audio", "ref_img", "ref_audio", "audio", "video")
_BLOCKS, _FULL_DEPTH = (0, 5, 10, 20, 30, 40, 49), 50
_HEADER_BYTES = 256  # for each tensor
_GOLDEN = (math.sqrt(5) - 1) / 2


def default_blocks(depth: int) -> list[int]:
    return sorted({round(block * (depth - 1) / (_FULL_DEPTH - 1)) for block in _BLOCKS})


def spread(total: int, count: int) -> list[int]:
    """One row from each of `count` equal stretches. A fixed stride could meet the same column of every frame."""
    count = min(count, total)
    edges = [n * total // count for n in range(count + 1)]
    return [low + int(n * _GOLDEN % 1 * (high - low)) for n, (low, high) in enumerate(pairwise(edges), start=1)]


@dataclass(frozen=True)
class Settings:
    segments: list[str]
    blocks: list[int]
    steps: list[int]
    budget_mb: float


@dataclass
class _Step:
    """The pass that stands for a step, and what was captured in it."""

    sigma_error: float
    conditioning: Any
    captures: list[tuple[Json, torch.Tensor]] = field(default_factory=list)


def _conditions(forward: Forward, order: RowOrder) -> Json:
    """All that two arms must share before one is subtracted from the other."""
    from comfy.ldm.minimax import model as h3

    layout, payload = forward.layout, forward.payload
    targets = {name: order.positions[slice(*forward.spans(name)[0])] for name in ("audio", "video")}
    axes = {name: [ids[:, axis].unique().tolist() for axis in range(3)] for name, ids in targets.items()}
    counts = {kind: sum(stop - start for start, stop in forward.spans(kind)) for *_, kind in layout.segments}
    return {
        "layout": [[int(start), int(stop), kind] for start, stop, kind in layout.segments],
        # The target is a grid, so its time, height and width axes give every id.
        "target_position_ids": {
            **axes,
            "sha256": hashlib.sha256(torch.cat(list(targets.values())).numpy().tobytes()).hexdigest(),
        },
        "token_counts": counts,
        "presentation_tokens": counts["text"],
        "seed": payload.get("seed"),
        "reference_noise": [
            round(1 - float(payload.get("visual_cond_noise_aug", h3.VISUAL_COND_TIMESTEP)), 9),
            round(1 - float(payload.get("audio_cond_noise_aug", h3.AUDIO_COND_TIMESTEP)), 9),
        ],
    }


class TapRun(Run):
    kind = "tap"

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._conditions: Json | None = None
        self._steps: dict[int, _Step] = {}

    def begin(self, forward: Forward) -> Callable[[int, Json, Block], Json] | None:
        """A second-order sampler also evaluates between steps, and ahead of them: the last nearest pass counts."""
        if list(forward.options["cond_or_uncond"]) != [0]:
            return None
        order = RowOrder(forward)
        self._conditions = self._conditions or _conditions(forward, order)
        sigmas = forward.options["sample_sigmas"][:-1].tolist()
        step = min(range(len(sigmas)), key=lambda n: abs(sigmas[n] - forward.sigma))
        steps = set(self._settings.steps or (0, len(sigmas) // 2, len(sigmas) - 1))
        blocks = set(self._settings.blocks or default_blocks(forward.depth))
        if max(blocks) >= forward.depth or max(steps) >= len(sigmas):
            raise ValueError(f"this run has {forward.depth} blocks and {len(sigmas)} steps, counted from 0")
        now = _Step(abs(sigmas[step] - forward.sigma), forward.options.get("uuids"))
        before = self._steps.get(step, now)
        if step not in steps or now.conditioning != before.conditioning or now.sigma_error > before.sigma_error:
            return None
        self._steps[step] = now
        # Absent segments keep their share, so that an arm without references keeps the same rows of the rest.
        share = self._settings.budget_mb * 1e6 / (len(steps) * len(blocks) * len(self._settings.segments))

        def around(index: int, args: Json, block: Block) -> Json:
            if index not in blocks or self.fallback:
                return block(args)
            is_taken = False

            def take(given: Json, output: Json) -> None:
                with self.guarded():
                    rows_of = partial(order.rows_of, rotations=given["rope_freqs"])
                    self._capture(forward, output["img"], rows_of, index, step, share)

            def within(given: Json, output: Json) -> None:
                """A patch of this block that reorders the rows may or may not put them back before we see them."""
                nonlocal is_taken
                is_reordered = False
                with self.guarded():
                    is_reordered = not torch.equal(given["rope_freqs"], args["rope_freqs"])
                if is_reordered and not is_taken:
                    is_taken = True
                    take(given, output)

            output = block.watched(within)(args)
            was_skipped = index > 0 and args["transformer_options"].get(SKIPPING)
            if not (is_taken or was_skipped or self.fallback):
                take(args, output)
            return output

        return around

    def _capture(
        self,
        forward: Forward,
        output: torch.Tensor,
        rows_of: Callable[[list[int]], list[int]],
        block: int,
        step: int,
        share_bytes: float,
    ) -> None:
        count = int((share_bytes - _HEADER_BYTES) // (output.shape[1] * output.element_size()))
        if count < 1 or len(output) != forward.layout.segments[-1][1]:
            raise ValueError("budget_mb leaves no row for each tensor" if count < 1 else "the layout does not fit")
        for segment in self._settings.segments:
            if rows := [row for span in forward.spans(segment) for row in range(*span)]:
                name = f"{segment}/block{block:02}/step{step:03}"
                tensor = output[rows_of([rows[n] for n in spread(len(rows), count)])].cpu()
                about = {"name": name, "segment": segment, "block": block, "step": step, "sigma": forward.sigma}
                self._steps[step].captures.append(({**about, "rows": len(tensor), "of_rows": len(rows)}, tensor))

    def report(self, patcher: Any, stem: Path) -> Json:
        from safetensors.torch import save_file

        captures = [each for step in self._steps.values() for each in step.captures]
        listed = [about for about, _ in captures]
        found: Json = {"conditions": self._conditions, "budget_mb": self._settings.budget_mb, "tensors": listed}
        found["row_order"] = "model"
        if captures:
            found["file"] = f"{stem.name}.safetensors"
            sigmas = {each["name"]: json.dumps({"sigma": each["sigma"]}) for each in listed}
            save_file({about["name"]: tensor for about, tensor in captures}, str(stem.with_name(found["file"])), sigmas)
        else:
            self.fallback = self.fallback or "no pass went through the chosen segments, blocks and steps"
        with self.guarded():
            found["fingerprint"] = fingerprint(patcher)
        return found


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[^\s,]+", str(text).lower())))


class ScreentestBlockTap:
    RETURN_TYPES, FUNCTION, CATEGORY = ("MODEL",), "patch", "screentest"
    DESCRIPTION = "Saves rows of H3's block outputs under output/screentest/jobs/. The render is unchanged."

    @classmethod
    def INPUT_TYPES(cls) -> Json:
        return {
            "required": {"model": ("MODEL",)},
            "optional": {
                "segments": ("STRING", {"default": "video, ref_img", "tooltip": ", ".join(SEGMENTS)}),
                "blocks": (
                    "STRING",
                    {"default": "", "tooltip": "Empty: 0, 5, 10, 20, 30, 40, 49, scaled to the depth."},
                ),
                "steps": ("STRING", {"default": "", "tooltip": "Empty: the first, the middle and the last."}),
                "budget_mb": ("FLOAT", {"default": 64.0, "min": 0.01, "max": 65536.0}),
            },
        }

    @classmethod
    def VALIDATE_INPUTS(cls, segments: str = "video", blocks: str = "", steps: str = "") -> bool | str:
        """Linked inputs arrive as None."""
        if segments is not None and not (_words(segments) and set(_words(segments)) <= set(SEGMENTS)):
            return f"segments must be some of: {', '.join(SEGMENTS)}"
        is_numbers = all(word.isdecimal() for text in (blocks, steps) for word in _words(text or ""))
        return is_numbers or "blocks and steps must be whole numbers from 0, with commas between"

    def patch(
        self, model: Any, segments: str = "video, ref_img", blocks: str = "", steps: str = "", budget_mb: float = 64
    ) -> tuple[Any]:
        settings = Settings(_words(segments), [*map(int, _words(blocks))], [*map(int, _words(steps))], budget_mb)
        return (patched(model, partial(TapRun, settings)),)
