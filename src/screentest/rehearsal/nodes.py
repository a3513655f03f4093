"""The rehearsal host's nodes: its own scene, and the few stock ones that a model-free graph needs."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from screentest.media.encode import write_mp4
from screentest.rehearsal.scene import SAMPLE_RATE, Pixels, render_pictures, render_sound

Sound = tuple[NDArray[np.float32], int]
Video = tuple[list[Pixels], float, Sound | None]


@dataclass
class Context:
    """What a node can reach while it runs."""

    output_folder: Path
    embedded: dict[str, Any]
    log: Callable[[str], None]
    ui: dict[str, Any]


@dataclass(frozen=True)
class NodeType:
    run: Callable[..., tuple[Any, ...]]
    definition: dict[str, Any]


NODES: dict[str, NodeType] = {}
Run = Callable[..., tuple[Any, ...]]


def node(
    name: str,
    outputs: list[str],
    *,
    optional: dict[str, Any] | None = None,
    is_output: bool = False,
    **required: Any,
) -> Callable[[Run], Run]:
    def register(run: Run) -> Run:
        inputs = {"required": required, "optional": optional or {}}
        definition = {"name": name, "input": inputs, "output": outputs, "output_node": is_output}
        NODES[name] = NodeType(run, {**definition, "python_module": "rehearsal"})
        return run

    return register


def _int(least: int, most: int) -> list[Any]:
    return ["INT", {"min": least, "max": most}]


def _float(least: float, most: float) -> list[Any]:
    return ["FLOAT", {"min": least, "max": most}]


_IMAGE, _SIDE, _SEED, _FRAMES = ["IMAGE", {}], _int(1, 4096), _int(0, 2**64 - 1), _int(1, 1000)


@node("RehearsalModelLoader", ["MODEL"])
def _load_model(_: Context) -> tuple[float]:
    return (1.0,)  # the whole model is its attention budget


@node("RehearsalSparseAttention", ["MODEL"], model=["MODEL", {}], budget=_float(0, 1))
def _sparse_attention(context: Context, model: float, budget: float) -> tuple[float]:
    context.ui["text"] = [f"Attention: rehearsal sparse at {budget:.0%}"]
    context.log(f"[rehearsal] sparse attention is on, with budget {budget}")
    return (min(model, budget),)


@node(
    "RehearsalSampler",
    ["IMAGE", "AUDIO"],
    model=["MODEL", {}],
    seed=_SEED,
    figures=_int(1, 8),
    width=_SIDE,
    height=_SIDE,
    length=_FRAMES,
)
def _sample(_: Context, model: float, seed: int, length: int, **scene: int) -> tuple[list[Pixels], Sound]:
    return render_pictures(seed, budget=model, length=length, **scene), (
        render_sound(seed, length),
        SAMPLE_RATE,
    )


@node("EmptyImage", ["IMAGE"], width=_SIDE, height=_SIDE, batch_size=_FRAMES, color=_int(0, 0xFFFFFF))
def _empty_image(_: Context, width: int, height: int, batch_size: int, color: int) -> tuple[list[Pixels]]:
    return ([np.full((height, width, 3), list(color.to_bytes(3)), np.uint8)] * batch_size,)


@node("ImageAddNoise", ["IMAGE"], image=_IMAGE, seed=_SEED, strength=_float(0, 1))
def _add_noise(_: Context, image: list[Pixels], seed: int, strength: float) -> tuple[list[Pixels]]:
    rng = np.random.default_rng(seed)
    return ([np.clip(rng.normal(picture, 255 * strength), 0, 255).astype(np.uint8) for picture in image],)


@node(
    "ImageScale",
    ["IMAGE"],
    image=_IMAGE,
    upscale_method=[["bicubic"]],
    width=_SIDE,
    height=_SIDE,
    crop=[["disabled"]],
)
def _scale(_: Context, image: list[Pixels], width: int, height: int, **__: str) -> tuple[list[Any]]:
    return ([cv2.resize(picture, (width, height), interpolation=cv2.INTER_CUBIC) for picture in image],)


@node("ImageBlur", ["IMAGE"], image=_IMAGE, blur_radius=_int(1, 31), sigma=_float(0.1, 10))
def _blur(_: Context, image: list[Pixels], blur_radius: int, sigma: float) -> tuple[list[Any]]:
    return ([cv2.GaussianBlur(picture, (2 * blur_radius + 1,) * 2, sigma * blur_radius) for picture in image],)


@node("RehearsalTurbo", ["IMAGE"], image=_IMAGE, steps=_int(1, 100), optional={"step_s": _float(0, 1)})
def _turbo(context: Context, image: list[Pixels], steps: int, step_s: float = 0) -> tuple[list[Any]]:
    """The fewer the steps under 20, the more the colours burn."""
    time.sleep(steps * step_s)
    context.log(f"[rehearsal] refined in {steps} steps")
    burn = max(0, 20 - steps) / 18
    greys = (cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB) for picture in image)
    return ([cv2.addWeighted(picture, 1 + burn, grey, -burn, 0) for picture, grey in zip(image, greys, strict=True)],)


@node("EmptyAudio", ["AUDIO"], duration=_float(0, 600), sample_rate=_int(8000, 96000), channels=_int(1, 2))
def _empty_audio(_: Context, duration: float, sample_rate: int, channels: int) -> tuple[Sound]:
    return ((np.zeros((channels, round(duration * sample_rate)), np.float32), sample_rate),)


@node("AudioAdjustVolume", ["AUDIO"], audio=["AUDIO", {}], volume=_int(-100, 100))
def _adjust_volume(_: Context, audio: Sound, volume: int) -> tuple[Sound]:
    return ((audio[0] * np.float32(10 ** (volume / 20)), audio[1]),)


@node("CreateVideo", ["VIDEO"], images=_IMAGE, fps=_float(1, 120), optional={"audio": ["AUDIO", {}]})
def _create_video(_: Context, images: list[Pixels], fps: float, audio: Sound | None = None) -> tuple[Video]:
    return ((images, fps, audio),)


@node("PreviewAny", ["STRING"], is_output=True, source=["*", {}])
def _preview(context: Context, source: object) -> tuple[str]:
    context.ui["text"] = [str(source)]
    return (str(source),)


def _next_path(context: Context, prefix: str, suffix: str) -> Path:
    stem = (context.output_folder / prefix).resolve()
    stem.parent.relative_to(context.output_folder)  # it raises for a prefix that leads out of the folder
    stem.parent.mkdir(parents=True, exist_ok=True)
    taken = sum(file.name.startswith(f"{stem.name}_") for file in stem.parent.iterdir())
    return stem.with_name(f"{stem.name}_{taken + 1:05}_.{suffix}")


def _saved(context: Context, path: Path) -> dict[str, str]:
    subfolder = path.parent.relative_to(context.output_folder).as_posix().removeprefix(".")
    return {"filename": path.name, "subfolder": subfolder, "type": "output"}


def _audio_frame(sound: Sound) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(sound[0], "fltp", "stereo" if len(sound[0]) == 2 else "mono")
    frame.sample_rate = sound[1]
    return frame


def _watermarked(picture: Pixels) -> Pixels:
    marked, scale = picture.copy(), max(0.3, len(picture) / 600)
    (width, height), _ = cv2.getTextSize("rehearsal", cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    marked[-height - 8 :, : width + 8] = 20
    cv2.putText(marked, "rehearsal", (4, len(picture) - 4), cv2.FONT_HERSHEY_SIMPLEX, scale, (255,) * 3, 1, cv2.LINE_AA)
    return marked


@node(
    "SaveVideo",
    ["VIDEO"],
    is_output=True,
    video=["VIDEO", {}],
    filename_prefix=["STRING", {}],
    format=[["auto", "mp4"]],
    codec=[["auto", "h264"]],
)
def _save_video(context: Context, video: Video, filename_prefix: str, **_: str) -> tuple[Video]:
    pictures, fps, sound = video
    path = _next_path(context, filename_prefix, "mp4")
    track = [_audio_frame(sound)] if sound else []
    tags = {name: json.dumps(value) for name, value in context.embedded.items()}
    write_mp4(path, map(_watermarked, pictures), Fraction(fps).limit_denominator(1001), [track], tags, repeatable=True)
    context.ui.update(images=[_saved(context, path)], animated=[True])
    return (video,)


@node("SaveAudio", ["AUDIO"], is_output=True, audio=["AUDIO", {}], filename_prefix=["STRING", {}])
def _save_audio(context: Context, audio: Sound, filename_prefix: str) -> tuple[Sound]:
    path, frame = _next_path(context, filename_prefix, "flac"), _audio_frame(audio)
    with av.open(str(path), "w") as container:
        container.metadata.update({name: json.dumps(value) for name, value in context.embedded.items()})
        stream = container.add_stream("flac", rate=frame.sample_rate, layout=frame.layout.name)
        container.mux([*stream.encode(frame), *stream.encode()])
    context.ui.update(audio=[_saved(context, path)])
    return (audio,)
