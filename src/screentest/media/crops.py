"""Close-ups of a box in a frame, and whole frames made small."""

from collections import deque
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from PIL import Image

from screentest.media.decode import Clip, frames
from screentest.media.waveform import shown_pictures

_SIDE, _CONTEXT = 160, 1.5
_STILL_SIZE = (360, 360)


class Crop(NamedTuple):
    frame: int
    box: tuple[int, int, int, int]


def cut_crops(clip: Clip, crops: Collection[Crop]) -> Iterator[tuple[Crop, Image.Image]]:
    """A square around each box, from one pass over the clip."""
    for index, frame in enumerate(islice(frames(clip), max((crop.frame + 1 for crop in crops), default=0))):
        for crop in (crop for crop in crops if crop.frame == index):
            x, y, w, h = crop.box
            side = min(round(_CONTEXT * max(w, h, 2)), frame.width, frame.height)
            left = min(max(0, x + (w - side) // 2), frame.width - side)
            top = min(max(0, y + (h - side) // 2), frame.height - side)
            picture = Image.fromarray(frame.to_ndarray(format="rgb24")[top : top + side, left : left + side])
            yield crop, picture.resize((_SIDE, _SIDE))


def small_frame(clip: Clip, index: int) -> Image.Image:
    """Sound alone is shown by its waveform."""
    if clip.has_picture:
        pixels = deque(islice(frames(clip), index + 1), maxlen=1)[0].to_ndarray(format="rgb24")
    else:
        pixels = deque(islice(shown_pictures(clip), index + 1), maxlen=1)[0]
    picture = Image.fromarray(pixels)
    picture.thumbnail(_STILL_SIZE)
    return picture
