"""How well a clip's pictures match its own prompt."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np
from av.video.reformatter import VideoReformatter

from screentest.measure.meter import Figures, MeasuredRender, ModelMeter
from screentest.measure.meters.shape import ShapeMeter
from screentest.measure.metric import Metric, Value
from screentest.measure.models import Model
from screentest.measure.picture import Array, rgb_of
from screentest.media.decode import frames

_FRAMES = 8
_BREAKS = (r"(?<=[.!?])\s+|(?<=[。！？])|\n+", r"(?<=[,;:，；、])\s*", r"\s+", r"")  # noqa: RUF001


class Matches(Protocol):
    def fits(self, text: str) -> bool: ...

    def of_text(self, text: str) -> Array: ...

    def of_pictures(self, pictures: Sequence[Array]) -> Array: ...


MATCHER: Model[Matches] = Model(
    "prompt model", "prompt_model", "google/siglip2-base-patch16-224", "screentest.measure.networks.matching:Matcher"
)


def parts_of(text: str, fits: Callable[[str], bool], breaks: Sequence[str] = _BREAKS) -> Iterator[str]:
    """A text encoder reads few tokens, so a long prompt is cut between sentences, or else as gently as it can be."""
    if fits(text) or not breaks:
        yield text
        return
    part, space = "", " " if breaks[0] else ""
    for piece in (piece for piece in re.split(breaks[0], text) if piece.strip()):
        if part and fits(joined := f"{part}{space}{piece}"):
            part = joined
            continue
        if part:
            yield part
        *whole, part = parts_of(piece, fits, breaks[1:])
        yield from whole
    yield part


def sampled_pictures(render: MeasuredRender) -> Iterator[Array]:
    """Yields the middle frames of equal stretches of the clip."""
    wanted, converter = (np.arange(_FRAMES) + 0.5) * render[ShapeMeter].frames // _FRAMES, VideoReformatter()
    return (rgb_of(frame, converter) for index, frame in enumerate(frames(render.clip)) if index in wanted)


class PromptMeter(ModelMeter[float]):
    name, version, result, model = "prompt", 1, float, MATCHER
    needs = (ShapeMeter,)
    metrics = (Metric("adherence.prompt", "match with the prompt", "cosine", "lower"),)

    def reads(self, render: MeasuredRender) -> Sequence[str] | None:
        return [render.prompt] if render.prompt else None

    def perceive(self, render: MeasuredRender) -> float:
        matcher = render.bench.models[MATCHER]
        texts = [matcher.of_text(part) for part in parts_of(render.prompt or "", matcher.fits)]
        pictures = [matcher.of_pictures([picture])[0] for picture in sampled_pictures(render)]
        return round(float(np.mean(texts, axis=0) @ np.mean(pictures, axis=0)), 4)

    def of_render(self, render: MeasuredRender) -> Figures:
        if render.subject.clip and not render.prompt:
            return {"adherence.prompt": Value(absent="no prompt was found in its workflow, or embedded in the clip")}
        return {"adherence.prompt": render[self]}
