"""A first-block cache: when block 0's residual has hardly changed, the other blocks' is taken to be unchanged too."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch

from .instrument import SKIPPING, Block, Forward, Json, Run, patched

log = logging.getLogger(__name__)
_SIGMA_TOLERANCE = 1e-6  # a step that lies on the window's edge arrives in float32


def shifted(base: float, shift: float) -> float:
    return shift * base / (1 + (shift - 1) * base)


def audio_sigma(video_sigma: float, video_shift: float, audio_shift: float) -> float:
    return shifted(shifted(video_sigma, 1 / video_shift), audio_shift)


def relative_change(residual: torch.Tensor, earlier: torch.Tensor) -> float:
    change, size = (float(each.abs().mean(dtype=torch.float32)) for each in (residual - earlier, earlier))
    return change / size if size else math.inf


def extrapolated(known: list[tuple[float, torch.Tensor]], sigma: float) -> torch.Tensor:
    """Along the line through the last two, or the last one alone."""
    (sigma_before, before), (sigma_last, last) = known[-2:][0], known[-1]
    if sigma_last == sigma_before:
        return last
    return last.float() + (last.float() - before.float()) * ((sigma - sigma_last) / (sigma_last - sigma_before))


@dataclass(frozen=True)
class Settings:
    threshold: float
    max_skips: int = 2
    start: float = 0.10
    end: float = 0.95
    audio_exemption: bool = True


@dataclass
class _Computed:
    """What the last full pass of one conditioning left. Its tensors are only ever read."""

    segments: list[Any]
    residual: torch.Tensor
    trunk: torch.Tensor
    audio: list[tuple[float, torch.Tensor]]
    skips: int = 0


@dataclass
class _Pass:
    forward: Forward
    key: tuple[Any, ...]
    audio_rows: slice
    audio_sigma: float
    residual: torch.Tensor | None = None
    first_output: torch.Tensor | None = None
    earlier_audio: list[tuple[float, torch.Tensor]] = field(default_factory=list)
    shortcut: torch.Tensor | None = None


class CacheRun(Run):
    kind = "cache"

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._computed: dict[tuple[Any, ...], _Computed] = {}
        self._passes: list[Json] = []

    def forget(self) -> None:
        self._computed.clear()

    def begin(self, forward: Forward) -> Callable[[int, Json, Block], Json] | None:
        if self._settings.threshold <= 0 or forward.depth < 2:
            return None
        [audio] = forward.spans("audio")
        key = (*forward.options["cond_or_uncond"], *forward.options.get("uuids", ()))
        sigma = audio_sigma(forward.sigma, forward.shift("video"), forward.shift("audio"))
        forward.options[SKIPPING] = []  # a list, so that copies of the options see it too
        return partial(self._block, _Pass(forward, key, slice(*audio), sigma))

    def _block(self, now: _Pass, index: int, args: Json, block: Block) -> Json:
        is_last = index == now.forward.depth - 1
        if now.shortcut is not None:
            return {"img": now.shortcut if is_last else args["img"]}
        given = None
        if index == 0:
            with self.guarded():
                given = args["img"].clone()  # a block works in place
        output = block(args)
        if not self.fallback and (index == 0 or is_last):
            with self.guarded():
                if given is not None:
                    self._decide(now, output["img"] - given, output["img"])
                else:
                    self._keep(now, output["img"])
        return output

    def _may_skip(self, forward: Forward, last: _Computed) -> bool:
        first, final = (
            shifted(1 - share, forward.shift("video")) for share in (self._settings.start, self._settings.end)
        )
        is_in_window = final - _SIGMA_TOLERANCE <= forward.sigma <= first + _SIGMA_TOLERANCE
        return is_in_window and last.skips < self._settings.max_skips

    def _decide(self, now: _Pass, residual: torch.Tensor, output: torch.Tensor) -> None:
        forward, last = now.forward, self._computed.get(now.key)
        if len(residual) != forward.layout.segments[-1][1]:
            raise ValueError("the sequence is not laid out as the model says")
        if last and (last.residual.shape != residual.shape or last.segments != list(forward.layout.segments)):
            last = None
        signal = relative_change(residual, last.residual) if last else math.inf
        if last and signal <= self._settings.threshold and self._may_skip(forward, last):
            shortcut = output + last.trunk
            if self._settings.audio_exemption:
                shortcut[now.audio_rows] = extrapolated(last.audio, now.audio_sigma)
            now.shortcut, last.skips = shortcut, last.skips + 1
            forward.options[SKIPPING].append(True)
        else:
            now.earlier_audio = last.audio[-1:] if last else []
            self._computed.pop(now.key, None)  # before the clone, to keep the peak down
            now.residual, now.first_output = residual, output.clone()
        finite = signal if math.isfinite(signal) else None
        self._passes.append({"sigma": forward.sigma, "signal": finite, "skipped": now.shortcut is not None})

    def _keep(self, now: _Pass, output: torch.Tensor) -> None:
        if now.residual is not None and now.first_output is not None:
            audio = [*now.earlier_audio, (now.audio_sigma, output[now.audio_rows].clone())]
            segments = list(now.forward.layout.segments)
            self._computed[now.key] = _Computed(segments, now.residual, output - now.first_output, audio)

    def report(self, patcher: Any, stem: Path) -> Json:
        if self._settings.threshold > 0 and not self._passes:
            self.fallback = self.fallback or "no pass went through H3's blocks"
        skipped = sum(each["skipped"] for each in self._passes)
        log.info("[screentest] the first-block cache skipped %d/%d forwards", skipped, self.forwards)
        return {"skipped": skipped, "passes": self._passes}


class ScreentestFirstBlockCache:
    RETURN_TYPES, FUNCTION, CATEGORY = ("MODEL",), "patch", "screentest"
    DESCRIPTION = "Skips all of H3's blocks but the first while that one's residual hardly changes. Threshold 0 is off."

    @classmethod
    def INPUT_TYPES(cls) -> Json:
        share = {"min": 0.0, "max": 1.0, "step": 0.01}
        return {
            "required": {"model": ("MODEL",), "threshold": ("FLOAT", {"default": 0.05, "min": 0.0, "step": 0.005})},
            "optional": {
                "max_skips": ("INT", {"default": Settings.max_skips, "min": 0, "tooltip": "In a row."}),
                "start": ("FLOAT", {"default": Settings.start, **share, "tooltip": "As a share of the schedule."}),
                "end": ("FLOAT", {"default": Settings.end, **share}),
                "audio_exemption": ("BOOLEAN", {"default": Settings.audio_exemption}),
            },
        }

    def patch(self, model: Any, **settings: Any) -> tuple[Any]:
        return (patched(model, partial(CacheRun, Settings(**settings))),)
