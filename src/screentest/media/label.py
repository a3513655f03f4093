"""Labelled copies and side-by-sides. The label is a bar above the picture, so it hides nothing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import zip_longest
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from screentest.media.decode import Clip, frame_rate, frames, sound
from screentest.media.encode import SAMPLE_RATE, Pixels, write_mp4
from screentest.media.text import draw_text, text_width

_MIN_WIDTH = 400  # narrower clips are enlarged by a whole factor, to leave room for words
_BASELINE_COLOUR, _VARIANT_COLOUR, _PLAIN_COLOUR = "#8ec5ff", "#ffc46b", "#e8e8e8"


@dataclass(frozen=True)
class Label:
    experiment: str
    scene: str
    arm: str
    seed: int | None
    rehearsal: bool = False

    def lines(self) -> list[list[tuple[str, str]]]:
        """Words and their colours."""
        arm = (self.arm, _BASELINE_COLOUR if self.arm.split(" ")[0] == "baseline" else _VARIANT_COLOUR)
        seed = [] if self.seed is None else [f"seed {self.seed}"]
        heading = [*(["REHEARSAL"] if self.rehearsal else []), self.experiment]
        return [
            [arm, *((text, _PLAIN_COLOUR) for text in (self.scene, *seed) if text)],
            [(text, _PLAIN_COLOUR) for text in heading if text],
        ]


@dataclass(frozen=True)
class Layout:
    """Where a clip of this size lies in its labelled copy."""

    width: int
    height: int

    @property
    def zoom(self) -> int:
        return math.ceil(_MIN_WIDTH / self.width)

    @property
    def text_size(self) -> int:
        return max(16, round(self.zoom * min(self.width, self.height) / 22))  # 22 px when shown at 480p

    @property
    def bar_height(self) -> int:
        return 2 * math.ceil(self.text_size * 1.45)


def _bar(label: Label, layout: Layout) -> Pixels:
    size, width = layout.text_size, layout.width * layout.zoom
    margin = size // 2
    bar = Image.new("RGB", (width, layout.bar_height), "#111111")
    for row, words in enumerate(label.lines()):
        fitted = size
        while fitted > 8 and sum(text_width(text, fitted) + fitted for text, _ in words) > width:
            fitted -= 1
        left = float(margin)
        for text, colour in words:
            draw_text(bar, left, size * (1.12 + 1.3 * row), text, fitted, colour)
            left += text_width(text, fitted) + fitted
    return np.asarray(bar)


def _labelled(clip: Clip, label: Label) -> Iterator[Pixels]:
    bar, converter = None, VideoReformatter()  # setting one up costs ten times what a small frame does
    for frame in frames(clip):
        picture: Any = converter.reformat(frame, format="rgb24").to_ndarray()
        layout = Layout(frame.width, frame.height)
        if (zoom := layout.zoom) > 1:
            picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)
        if bar is None:
            bar = _bar(label, layout)
        yield np.vstack([bar, picture])


def at_rate(pictures: Iterator[Pixels], own: Fraction, wanted: Fraction) -> Iterator[Pixels]:
    for index, picture in enumerate(pictures):
        for _ in range(math.ceil(index * wanted / own), math.ceil((index + 1) * wanted / own)):
            yield picture


def beside(columns: Sequence[Iterator[Pixels]]) -> Iterator[Pixels]:
    """Nothing is scaled or cut: a smaller clip is padded, and a shorter one goes black."""
    blanks: list[Pixels] = []
    for row in zip_longest(*columns):
        blanks = blanks or [np.zeros_like(picture) for picture in row]
        height = max(len(blank) for blank in blanks)
        shown = (blank if picture is None else picture for picture, blank in zip(row, blanks, strict=True))
        yield np.hstack([p if len(p) == height else np.pad(p, ((0, height - len(p)), (0, 0), (0, 0))) for p in shown])


def labelled_pictures(arms: Sequence[tuple[Clip, Label]]) -> tuple[Iterator[Pixels], Fraction]:
    """Returns one arm's pictures, or several side by side, with their rate."""
    rates = [frame_rate(clip) for clip, _ in arms]
    columns = [at_rate(_labelled(*arm), own, max(rates)) for arm, own in zip(arms, rates, strict=True)]
    return beside(columns) if len(arms) > 1 else columns[0], max(rates)


def write_labelled(path: Path, arms: Sequence[tuple[Clip, Label]]) -> None:
    """The variant's sound is the first track, which browsers play; the baseline's is the second."""
    write_mp4(path, *labelled_pictures(arms), [sound(clip, SAMPLE_RATE, "stereo") for clip, _ in reversed(arms)])
