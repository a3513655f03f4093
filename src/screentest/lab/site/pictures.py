"""A small picture of each experiment."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

from screentest.errors import BadInput
from screentest.lab.site.takes import ReportedRender
from screentest.media.decode import Clip, frames
from screentest.render.collect import clip_of
from screentest.store.records import Render
from screentest.store.store import Store

_LARGEST = (720, 480)


def _clips(
    store: Store, folder: Path, reported: Sequence[ReportedRender], renders: Sequence[Render]
) -> Iterator[list[Clip]]:
    """Yields what may be pictured, the best first. An earlier release made no picture of the worst pair."""
    yield [Clip((folder / "picture.jpg",))]
    pairs = (each for each in reported if each.baseline is not each.record)
    if (worst := max(pairs, key=lambda each: each.row.harm or 0, default=None)) and worst.baseline:
        yield [clip_of(store, worst.baseline), clip_of(store, worst.record)]
    yield from ([clip_of(store, render)] for render in reversed(renders) if render.state == "done")


def _side_by_side(clips: Sequence[Clip]) -> Image.Image:
    stills = [Image.fromarray(next(frames(clip)).to_ndarray(format="rgb24")) for clip in clips]
    whole = Image.new("RGB", (sum(still.width for still in stills), max(still.height for still in stills)))
    for number, still in enumerate(stills):
        whole.paste(still, (sum(each.width for each in stills[:number]), 0))
    return whole


def write_picture(
    target: Path, store: Store, folder: Path, reported: Sequence[ReportedRender], renders: Sequence[Render]
) -> None:
    """There may be nothing to picture. Only pixels are copied, since a file may embed its workflow."""
    for clips in _clips(store, folder, reported, renders):
        if all(clip.has_picture and clip.path.is_file() for clip in clips):
            with suppress(BadInput, StopIteration):
                (picture := _side_by_side(clips)).thumbnail(_LARGEST)
                picture.save(target, "JPEG", quality=82)
                return
