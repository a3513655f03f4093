"""Explains each frame by motion and exposure, and keeps what is left unexplained."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from screentest.measure.flow import pixel_grid, sample
from screentest.measure.meters.popping.colours import colour_counts
from screentest.measure.picture import Array

SPANS = (2, 4)  # a change is looked for over this many steps
_WINDOW = np.ones((5, 5), np.uint8)


@dataclass
class Step:
    """One frame of a timeline. Dictionaries are by span: they compare it with the step that many before."""

    frame: int
    image: Array
    flow: Array
    gain: float = 1.0
    origins: list[Array] = field(default_factory=list)
    """Where each pixel was 1, 2, ... steps before."""
    residual: dict[int, Array] = field(default_factory=dict)
    widened: dict[int, Array] = field(default_factory=dict)
    unrest: float = 0.0
    """The mean one-step residual."""

    @cached_property
    def rgba(self) -> Array:
        """OpenCV warps four channels faster than three."""
        return cv2.cvtColor(self.image, cv2.COLOR_RGB2RGBA)

    @cached_property
    def colours(self) -> Array:
        return colour_counts(self.image)


def _brightness(image: Array) -> Array:
    sparse = image[::6, ::6].astype(np.float32)
    return (sparse[..., 0] + sparse[..., 1] + sparse[..., 2] + 3).ravel()


def _gain(ours: Array, theirs: Array) -> float:
    unclipped = np.maximum(ours, theirs) < 720
    ratios = np.sort((ours / theirs)[unclipped])
    return float(ratios[len(ratios) // 2]) if len(ratios) else 1.0


def next_step(earlier: list[Step], frame: int, image: Array, flow: Array) -> Step:
    step = Step(frame, image, flow)
    if not earlier:
        return step
    source = pixel_grid(*image.shape[:2]) + flow
    step.origins = [source, *(sample(origin, source) for origin in earlier[-1].origins[: max(SPANS) - 1])]
    earlier[-1].origins = []  # no longer needed, and the largest part of a step
    brightness = _brightness(image)
    for span in (span for span in (1, *SPANS) if span <= len(step.origins)):
        carried = sample(earlier[-span].rgba, step.origins[span - 1])
        gain = _gain(brightness, _brightness(carried))
        red, green, blue, _ = cv2.split(cv2.absdiff(step.rgba, cv2.convertScaleAbs(carried, alpha=gain)))
        step.residual[span] = cv2.blur(cv2.max(cv2.max(red, green), blue), _WINDOW.shape)
        if span == 1:
            step.gain, step.unrest = gain, cv2.mean(step.residual[1])[0]
        else:
            step.widened[span] = cv2.dilate(step.residual[span], _WINDOW)
    return step
