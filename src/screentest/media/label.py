"""Labelled copies and side-by-sides. The label is a bar above the picture, so it hides nothing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import zip_longest
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

from screentest.errors import BadInput
from screentest.media.decode import Clip, sound, timing
from screentest.media.encode import SAMPLE_RATE, Pixels, write_mp4
from screentest.media.limits import MAX_FRAMES
from screentest.media.text import draw_text, text_width
from screentest.media.waveform import shown_pictures

_MIN_WIDTH = 400  # narrower clips are enlarged by a whole factor, to leave room for words
_MAX_SIDE = 8192  # two of these are as wide as H.264 can be
_BASELINE_COLOUR, _VARIANT_COLOUR, _PLAIN_COLOUR = "#8ec5ff", "#ffc46b", "#e8e8e8"
_CLEAR_SHARE = 0.78  # of the width; Immich's grid writes a clip's length over the rest
_GAP = 0.6  # between words, in their size
Words = list[tuple[str, str]]
"""Each text comes with its colour."""


@dataclass(frozen=True)
class Label:
    experiment: str
    scene: str
    arm: str
    seed: int | None
    rehearsal: bool = False

    def lines(self, crowded: bool = False) -> tuple[Words, Words]:
        """The first is in large type. Where that is crowded, the scene moves to the second."""
        arm = (self.arm, _BASELINE_COLOUR if self.arm.split(" ")[0] == "baseline" else _VARIANT_COLOUR)
        seed = "" if self.seed is None else f"seed {self.seed}"
        first = ["" if crowded else self.scene, seed]
        second = [self.scene if crowded else "", "REHEARSAL" if self.rehearsal else "", self.experiment]
        large, small = ([(text, _PLAIN_COLOUR) for text in texts if text] for texts in (first, second))
        return [arm, *large], small


def shrinking(width: int, height: int) -> float:
    """Returns the factor that makes a picture fit beside another in a video. It is 1 for any ordinary size."""
    return min(1, _MAX_SIDE / max(width, height))


def scaled_size(width: int, height: int, factor: float) -> tuple[int, int]:
    return max(1, round(width * factor)), max(1, round(height * factor))


def scaled(picture: Pixels, factor: float) -> Pixels:
    if factor == 1:
        return picture
    size = scaled_size(picture.shape[1], picture.shape[0], factor)
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_NEAREST if factor > 1 else cv2.INTER_AREA))


@dataclass(frozen=True)
class Layout:
    """Where a clip of this size lies in its labelled copy."""

    width: int
    height: int

    @property
    def zoom(self) -> float:
        most = _MAX_SIDE // max(self.width, self.height)
        return min(math.ceil(_MIN_WIDTH / self.width), most) or shrinking(self.width, self.height)

    @property
    def shown_size(self) -> tuple[int, int]:
        """A clip that is too tall to be enlarged enough is padded on its right."""
        width, height = scaled_size(self.width, self.height, self.zoom)
        return max(width, _MIN_WIDTH), height

    @property
    def text_size(self) -> int:
        return max(16, round(self.zoom * min(self.width, self.height) / 22))  # 22 px when shown at 480p

    @property
    def large_size(self) -> int:
        """A row of Immich's grid is 235 px high, and there this is 15 px."""
        return round(self.text_size * 1.6)

    @property
    def bar_height(self) -> int:
        """Stored copies are kept, and the report's player finds their picture by this, so it must not change."""
        return 2 * math.ceil(self.text_size * 1.45)


def _fitted(words: Words, size: int, width: float) -> int:
    while size > 8 and sum(text_width(text, size) + _GAP * size for text, _ in words) > width:
        size -= 1
    return size


def _bar(label: Label, layout: Layout) -> Pixels:
    unit, width = layout.text_size, layout.shown_size[0]
    clear = width * _CLEAR_SHARE
    first, second = label.lines(crowded=_fitted(label.lines()[0], layout.large_size, clear) < 0.85 * layout.large_size)
    large = max(_fitted(first, layout.large_size, clear), _fitted(first, unit, width))
    bar = Image.new("RGB", (width, layout.bar_height), "#111111")
    for words, size, baseline in (first, large, 1.42), (second, _fitted(second, unit, width), 2.62):
        left = float(unit // 2)
        for text, colour in words:
            draw_text(bar, left, round(unit * baseline), text, size, colour, bold=words is first)
            left += text_width(text, size) + _GAP * size
    return np.asarray(bar)


def _labelled(clip: Clip, label: Label) -> Iterator[Pixels]:
    bar = None
    for original in shown_pictures(clip):
        layout = Layout(original.shape[1], original.shape[0])
        picture = scaled(original, layout.zoom)
        if lacking := layout.shown_size[0] - picture.shape[1]:
            picture = np.pad(picture, ((0, 0), (0, lacking), (0, 0)))
        if bar is None:
            bar = _bar(label, layout)
        yield np.vstack([bar, picture])


def _at_rate(pictures: Iterator[Pixels], own: Fraction, wanted: Fraction) -> Iterator[Pixels]:
    for index, picture in enumerate(pictures):
        for _ in range(math.ceil(index * wanted / own), math.ceil((index + 1) * wanted / own)):
            yield picture


def _beside(columns: Sequence[Iterator[Pixels]]) -> Iterator[Pixels]:
    """Nothing is scaled or cut: a smaller clip is padded, and a shorter one goes black."""
    blanks: list[Pixels] = []
    for row in zip_longest(*columns):
        blanks = blanks or [np.zeros_like(picture) for picture in row]
        height = max(len(blank) for blank in blanks)
        shown = (blank if picture is None else picture for picture, blank in zip(row, blanks, strict=True))
        yield np.hstack([p if len(p) == height else np.pad(p, ((0, height - len(p)), (0, 0), (0, 0))) for p in shown])


def in_step(clips: Sequence[Clip], columns: Sequence[Iterator[Pixels]]) -> tuple[Iterator[Pixels], Fraction]:
    """Returns the clips' pictures side by side at the highest of their rates, and that rate."""
    timings = [timing(clip) for clip in clips]
    rate = max(own for own, _ in timings)
    for clip, (own, count) in zip(clips, timings, strict=True):
        if (shown := math.ceil(count * rate / own)) > MAX_FRAMES:
            has = f"at its partner's rate it has {shown:,} frames, and the limit is {MAX_FRAMES:,} frames"
            raise BadInput(f"{clip.path}: {has}. Cut it shorter.")
    paced = [_at_rate(column, own, rate) for column, (own, _) in zip(columns, timings, strict=True)]
    return _beside(paced) if len(paced) > 1 else paced[0], rate


def labelled_pictures(arms: Sequence[tuple[Clip, Label]]) -> tuple[Iterator[Pixels], Fraction]:
    """Returns one arm's pictures, or several side by side, with their rate."""
    return in_step([clip for clip, _ in arms], [_labelled(*arm) for arm in arms])


def write_labelled(path: Path, arms: Sequence[tuple[Clip, Label]]) -> None:
    """The variant's sound is the first track, which browsers play; the baseline's is the second."""
    soundtracks = [sound(clip, SAMPLE_RATE, "stereo") for clip, _ in reversed(arms)]
    try:
        write_mp4(path, *labelled_pictures(arms), soundtracks)
    except av.FFmpegError as error:
        if isinstance(error, OSError):  # a full disk is not the clip's fault
            raise
        advice = "Save it at an ordinary size and rate"
        raise BadInput(
            f"{arms[-1][0].path}: its labelled copy cannot be encoded ({error.strerror}). {advice}."
        ) from error
