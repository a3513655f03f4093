"""Places where the unexplained change is large next to the change at the same place just before and after."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from screentest.measure.meters.popping.motion import Step
from screentest.measure.picture import Array

Box = tuple[int, int, int, int]
_NOISE_LEVELS = 6  # of 255: codec noise and shimmer
_MIN_RATIO = 1.2
_SMALLEST, _LARGEST = 0.001, 0.3  # shares of the frame
_MOST_PER_STEP = 6
_CLOSING = np.ones((5, 5), np.uint8)


@dataclass(frozen=True, eq=False)
class Candidate:
    end: int
    """The step at which the change is complete."""
    span: int
    box: Box
    mask: Array
    ratio: float
    company: float
    """The share of the rest of the frame that changed as sharply."""

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def strength(self) -> float:
        return (self.ratio - 1) * math.sqrt(self.area)


def shared_area(a: Sequence[float], b: Sequence[float]) -> float:
    width = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    height = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    return max(0, width) * max(0, height)


def overlap(a: Sequence[float], b: Sequence[float]) -> float:
    """Intersection over union."""
    shared = shared_area(a, b)
    return shared / (a[2] * a[3] + b[2] * b[3] - shared)


def find_candidates(before: Step, now: Step, after: Step, end: int, span: int) -> Iterator[Candidate]:
    sides = before.widened[span], after.widened[span]
    # Mostly the quieter side: a thing that blinks makes the other one loud.
    floor = cv2.addWeighted(cv2.min(*sides), 0.88, cv2.max(*sides), 0.12, _NOISE_LEVELS)
    hot = cv2.compare(now.residual[span], cv2.convertScaleAbs(floor, alpha=_MIN_RATIO), cv2.CMP_GT)
    if cv2.countNonZero(hot) < _SMALLEST * hot.size / 2:
        return
    closed = cv2.morphologyEx(hot, cv2.MORPH_CLOSE, _CLOSING)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(closed, ltype=cv2.CV_16U)
    areas = stats[1:, cv2.CC_STAT_AREA]
    for index in np.argsort(-areas)[:_MOST_PER_STEP]:
        if _SMALLEST < areas[index] / hot.size < _LARGEST:
            x, y, w, h = stats[index + 1, :4].tolist()
            region = np.s_[y : y + h, x : x + w]
            mask = labels[region] == index + 1
            ratio = float((now.residual[span][region][mask] / floor[region][mask]).mean())
            yield Candidate(end, span, (x, y, w, h), mask, ratio, float(areas.sum() - areas[index]) / hot.size)


def is_outdone(candidate: Candidate, others: Sequence[Candidate]) -> bool:
    """Whether a stronger candidate shows the same change."""

    def same_change(other: Candidate) -> bool:
        is_near = abs(other.end - candidate.end) < max(other.span, candidate.span)
        return is_near and overlap(candidate.box, other.box) > 0.3

    def rank(each: Candidate) -> tuple[float, int, int]:
        return each.strength, -each.span, -each.end

    return any(rank(other) > rank(candidate) and same_change(other) for other in others)
