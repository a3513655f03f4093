"""A clip's colour, contrast and sharpness, which can be compared even between two takes."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from screentest.measure.meter import ClipMeter, Figures, MeasuredPair, MeasuredRender
from screentest.measure.meters.shape import ShapeMeter
from screentest.measure.metric import Metric
from screentest.measure.picture import Picture
from screentest.store.records import Record

_EVERY = 3  # frames; odd, so that a two-frame flicker is seen in both phases
_NOTABLE_LIGHTNESS, _NOTABLE_TINT, _NOTABLE_RATIO = 3, 2, 1.15


class Look(Record):
    """These are means over the clip. Colour is in CIELAB."""

    lightness: float
    green_red: float
    blue_yellow: float
    contrast: float
    sharpness: float


class ClipLook(Record):
    look: Look


class Shifts(Record):
    """The variant's look against the baseline's."""

    lightness: float
    green_red: float
    blue_yellow: float
    contrast_ratio: float | None
    sharpness_ratio: float | None


class LookMeter(ClipMeter[ClipLook]):
    name, version, result = "look", 1, ClipLook
    metrics = (
        Metric("look.lightness", "lightness", "L*", "either"),
        Metric("look.contrast", "contrast", "levels", "lower", is_ratio=True),
        Metric("look.sharpness", "sharpness", "levels", "lower", is_ratio=True),
    )

    def __init__(self) -> None:
        self._sums, self._seen = np.zeros(5), 0

    def add(self, picture: Picture) -> None:
        if self._seen % _EVERY == 0:
            lightness, green_red, blue_yellow, _ = cv2.mean(cv2.cvtColor(picture.small, cv2.COLOR_RGB2Lab))
            detail = cv2.Laplacian(picture.limited_luma(), cv2.CV_16S)
            contrast, sharpness = (float(cv2.meanStdDev(image)[1][0, 0]) for image in (picture.grey, detail))
            self._sums += (lightness / 2.55, green_red - 128, blue_yellow - 128, contrast, sharpness)
        self._seen += 1

    def finish(self, render: MeasuredRender) -> ClipLook:
        means = self._sums / len(range(0, self._seen, _EVERY))
        return ClipLook(look=Look(**dict(zip(Look.model_fields, means.round(3).tolist(), strict=True))))

    def of_render(self, render: MeasuredRender) -> Figures:
        return {f"look.{name}": value for name, value in render[self].look}


def shifts_of(pair: MeasuredPair) -> Shifts:
    ours, theirs = pair.baseline[LookMeter].look, pair.variant[LookMeter].look
    a, b = pair.baseline[ShapeMeter], pair.variant[ShapeMeter]
    same_size = (a.width, a.height) == (b.width, b.height)
    return Shifts(
        lightness=round(theirs.lightness - ours.lightness, 2),
        green_red=round(theirs.green_red - ours.green_red, 2),
        blue_yellow=round(theirs.blue_yellow - ours.blue_yellow, 2),
        contrast_ratio=round(theirs.contrast / ours.contrast, 3) if ours.contrast else None,
        sharpness_ratio=round(theirs.sharpness / ours.sharpness, 3) if ours.sharpness and same_size else None,
    )


def look_findings(shifts: Shifts) -> Iterator[str]:
    if abs(shifts.lightness) >= _NOTABLE_LIGHTNESS:
        yield f"is {'lighter' if shifts.lightness > 0 else 'darker'} (L* {shifts.lightness:+.1f})"
    if math.hypot(shifts.green_red, shifts.blue_yellow) >= _NOTABLE_TINT:
        quadrant = round(math.atan2(shifts.blue_yellow, shifts.green_red) / (math.pi / 2))
        colour = ("red", "yellow", "green", "blue")[quadrant]
        yield f"has a {colour} cast (a* {shifts.green_red:+.1f}, b* {shifts.blue_yellow:+.1f})"
    for name, ratio in (("contrast", shifts.contrast_ratio), ("sharpness", shifts.sharpness_ratio)):
        if ratio is not None and not 1 / _NOTABLE_RATIO < ratio < _NOTABLE_RATIO:
            yield f"has {ratio:.0%} of the baseline's {name}"
