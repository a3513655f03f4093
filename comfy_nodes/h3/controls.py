"""Stand-ins for a reference that take its place in the sequence exactly, but do not show what it shows."""

from typing import Any

import torch
from torch.nn import functional

from .instrument import Json

_KINDS = (["neutral", "blurred", "unrelated"], {"default": "neutral"})
_BLURRED_SIDE = 8  # pixels left on the short side: colours and their rough places, but no identity
_MUFFLED_HZ = 300


def scrambled(values: torch.Tensor, axes: int) -> torch.Tensor:
    """New phases over the last `axes`, the same for every channel. The mean, the norm and the spectrum are kept."""
    shape, dims = values.shape[-axes:], tuple(range(-axes, 0))
    # Those of real noise, whose symmetry keeps the result real. Fixed, so that the control is too.
    phases = torch.fft.fftn(torch.randn(shape, generator=torch.Generator().manual_seed(0))).angle()
    phases[(0,) * axes] = 0
    spectrum = torch.fft.fftn(values.float().cpu(), dim=dims) * torch.exp(1j * phases)
    return torch.fft.ifftn(spectrum, dim=dims).real.contiguous().to(values)


def _neutral(frames: torch.Tensor) -> torch.Tensor:
    """Each frame's own pixels, laid out by brightness as clouds, as coarse as the middle frame: videos fade in."""
    places = scrambled(frames[len(frames) // 2].mean(-1), 2).flatten().argsort(stable=True)
    result = torch.empty_like(frames).flatten(1, 2).contiguous()
    for number, pixels in enumerate(frames.flatten(1, 2)):
        result[number, places] = pixels[pixels.mean(-1).argsort(stable=True)]
    return result.reshape(frames.shape)


def _resized(frames: torch.Tensor, height: int, width: int) -> torch.Tensor:
    resized = functional.interpolate(frames.movedim(-1, 1), (height, width), mode="bicubic", antialias=True)
    return resized.movedim(1, -1).clamp(0, 1)


def _fitted(frames: torch.Tensor, count: int, height: int, width: int) -> torch.Tensor:
    """Cropped about the middle to the same shape, and looped to the same length."""
    scale = min(frames.shape[1] / height, frames.shape[2] / width)
    top, left = (int((have - want * scale) / 2) for have, want in zip(frames.shape[1:3], (height, width), strict=True))
    cropped = frames[:count, top : frames.shape[1] - top, left : frames.shape[2] - left]
    return _resized(cropped, height, width)[torch.arange(count) % len(cropped)]


def _needs(unrelated: Any) -> Any:
    if unrelated is None:
        raise ValueError(
            "The control `unrelated` got nothing. Connect that input; for a soundtrack, to a video with sound."
        )
    return unrelated


def _resampled(sound: Json, rate: int) -> torch.Tensor:
    try:
        from comfy.audio import resample
    except ImportError:  # a ComfyUI that lacks it still requires torchaudio
        from torchaudio.functional import resample
    return resample(sound["waveform"][:1], sound["sample_rate"], rate)


class ScreentestImageControl:
    RETURN_TYPES, FUNCTION, CATEGORY = ("IMAGE",), "make", "screentest"

    @classmethod
    def INPUT_TYPES(cls) -> Json:
        return {"required": {"source": ("IMAGE",), "control": _KINDS}, "optional": {"unrelated": ("IMAGE",)}}

    def make(self, source: torch.Tensor, control: str, unrelated: torch.Tensor | None = None) -> tuple[torch.Tensor]:
        count, height, width, _ = source.shape
        if control == "blurred":
            scale = _BLURRED_SIDE / min(height, width)
            return (_resized(_resized(source, round(height * scale), round(width * scale)), height, width),)
        return (_neutral(source) if control == "neutral" else _fitted(_needs(unrelated), count, height, width),)


class ScreentestAudioControl:
    RETURN_TYPES, FUNCTION, CATEGORY = ("AUDIO",), "make", "screentest"

    @classmethod
    def INPUT_TYPES(cls) -> Json:
        return {"required": {"source": ("AUDIO",), "control": _KINDS}, "optional": {"unrelated": ("AUDIO",)}}

    def make(self, source: Json | None, control: str, unrelated: Json | None = None) -> tuple[Json | None]:
        if source is None:  # a silent video's soundtrack, which H3 leaves out
            return (None,)
        wave, rate = source["waveform"], source["sample_rate"]
        length = wave.shape[-1]
        if control == "neutral":
            made = scrambled(wave, 1)
        elif control == "blurred":
            made = torch.fft.irfft(torch.fft.rfft(wave) * (torch.fft.rfftfreq(length, 1 / rate) < _MUFFLED_HZ), length)
        else:
            other = _resampled(_needs(unrelated), rate)
            made = other[:, torch.arange(wave.shape[1]) % other.shape[1]][..., torch.arange(length) % other.shape[-1]]
        return ({**source, "waveform": made},)


class ScreentestShuffleReferences:
    RETURN_TYPES, FUNCTION, CATEGORY = ("CONDITIONING",), "make", "screentest"
    DESCRIPTION = "The text encoder has still seen the references: this removes only what their latents carry."

    @classmethod
    def INPUT_TYPES(cls) -> Json:
        return {"required": {"conditioning": ("CONDITIONING",)}}

    def make(self, conditioning: list[Any]) -> tuple[list[Any]]:
        def shuffled(reference: Json) -> Json:
            axes = {"latent": 3, "audio_latent": 1}
            return reference | {k: scrambled(reference[k], n) for k, n in axes.items() if reference.get(k) is not None}

        if not any(extra.get("minimax_refs") for _, extra in conditioning):
            raise ValueError("This conditioning has no H3 references to shuffle.")
        return (
            [[text, {**e, "minimax_refs": [*map(shuffled, e.get("minimax_refs", []))]}] for text, e in conditioning],
        )
