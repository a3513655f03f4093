"""A cheap first look at a candidate, before it is tracked. Most candidates need no more."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

import cv2
import numpy as np

from screentest.measure.meters.popping.candidates import Candidate
from screentest.measure.meters.popping.colours import colour_counts, stock_of
from screentest.measure.meters.popping.motion import Step

Cues = Iterator[tuple[str, float]]
_AROUND = 12  # pixels


@dataclass(frozen=True)
class Glance:
    cues: dict[str, float]
    frame: int
    """The first frame in which about half of the change has happened."""
    first_frame: int
    last_frame: int
    appears: bool
    contrast: float


def log(value: float, floor: float = 1.0) -> float:
    return math.log(floor + max(0.0, float(value)))


def both(name: str, a: float, b: float) -> Cues:
    yield f"{name}_low", min(a, b)
    yield f"{name}_high", max(a, b)


def _is_it_shaped_like_a_thing(candidate: Candidate, height: int, width: int) -> Cues:
    x, y, w, h = candidate.box
    yield "ratio", log(candidate.ratio, 0.1)
    yield "area", log(candidate.area)
    padded = cv2.copyMakeBorder(candidate.mask.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    yield "thickness", log(cv2.distanceTransform(padded, cv2.DIST_L2, 3).max())
    yield "fill", candidate.area / (w * h)
    yield "elongation", abs(math.log(w / h))
    yield "from_edge", log(min(x, y, width - x - w, height - y - h, 12))
    yield "company", log(candidate.company, 0.001)
    yield "span", candidate.span


def _colour_stock(
    candidate: Candidate, steps: Sequence[Step], first: int, last: int
) -> tuple[list[float], float, bool]:
    """Follows the colours that the place gains, or those that it loses if their stock changes more."""
    (x, y, w, h), mask = candidate.box, candidate.mask.view(np.uint8)
    moves = [cv2.mean(step.flow[y : y + h, x : x + w], mask) for step in steps[first + 1 : last + 1]]
    centre = x + (w - 1) / 2 + sum(move[0] for move in moves), y + (h - 1) / 2 + sum(move[1] for move in moves)
    before, after = cv2.getRectSubPix(steps[first].image, (w, h), centre), steps[last].image[y : y + h, x : x + w]
    gained, frames = colour_counts(after, mask) - colour_counts(before, mask), [step.colours for step in steps]
    (rising, rise), (falling, fall) = (stock_of(change, frames, first, last) for change in (gained, -gained))
    if rising[last] - rising[first] >= falling[first] - falling[last]:
        return rising, rise, True
    return falling, fall, False


def _did_its_colours_come_from_nowhere(
    stock: Sequence[float], expected: float, first: int, last: int, grows: bool
) -> Cues:
    before, after = stock[: first + 1][::-1], stock[last:]  # each leads away from the change
    less, more = (before, after) if grows else (after, before)
    change = more[0] - less[0]
    usual = fmean(abs(a - b) for side in (before, after) for a, b in pairwise(side)) * (last - first)
    yield "colour_change", log(change, 3)
    yield "colour_expected", log(expected)
    yield "colour_unexplained", min(1.5, max(0, change / (expected + 1)))
    yield "colour_share", change / (more[0] + 5)
    yield "colour_step", log(change / (usual + 3), 0.3)
    yield "colour_lasts", log(median(more[:4]) - median(less[:4]), 3)
    yield "colour_holds", log(min(more[:3]) - max(less[:3]), 3)


def glance_at(candidate: Candidate, steps: Sequence[Step], last: int, slow: bool) -> Glance:
    """The change ends at `steps[last]`."""
    (x, y, w, h), mask, first = candidate.box, candidate.mask.view(np.uint8), last - candidate.span
    region = np.s_[y : y + h, x : x + w]
    around = np.s_[max(0, y - _AROUND) : y + h + _AROUND, max(0, x - _AROUND) : x + w + _AROUND]
    here = {at: cv2.mean(steps[at].residual[1][region], mask)[0] for at in range(first, last + 2)}
    peak = max(range(first + 1, last + 1), key=here.__getitem__)
    residual = steps[last].residual[candidate.span]
    contrast = cv2.mean(residual[region], mask)[0]
    outside = (cv2.sumElems(residual[around])[0] - contrast * candidate.area) / max(
        1, residual[around].size - candidate.area
    )
    stock, expected, grows = _colour_stock(candidate, steps, first, last)
    cues = {
        **dict(_is_it_shaped_like_a_thing(candidate, *residual.shape)),
        "slow": float(slow),
        **dict(_did_its_colours_come_from_nowhere(stock, expected, first, last, grows)),
        "place_contrast": log(contrast),
        "place_around": log(outside),
        "place_peak": log(here[peak]),
        **dict(both("place_next", log(here[first]), log(here[last + 1]))),
        "frame_unrest": log(max(step.unrest for step in steps[first + 1 : last + 1])),
        "frame_unrest_otherwise": log(min(steps[first].unrest, steps[last + 1].unrest)),
    }
    return Glance(cues, steps[peak].frame, steps[first].frame, steps[last].frame, grows, contrast)
