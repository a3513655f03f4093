"""The questions that tell a pop from motion, light and turbulence, each answered with a few numbers.

Cues about the two sides of a change come sorted, so a clip played backwards is judged alike.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from screentest.measure.meters.popping.candidates import Box, Candidate
from screentest.measure.meters.popping.glance import Cues, Glance, both, log
from screentest.measure.meters.popping.tube import Tube
from screentest.measure.picture import Array

_SEARCH_REACH = 26  # pixels: the fastest object that counts as moving crosses the frame in 11 steps
_SEARCH_SIDE = 11
_FAST_PIXELS = 6  # a step
_MIDWAY = 0.42  # not a half or a third, which even ramps hit exactly
_GREY = np.array([0.3, 0.5, 0.2], np.float32)


@dataclass(frozen=True)
class Description(Glance):
    """A close look has the cues of a glance too, and knows the frames and the kind better."""

    @property
    def is_gradual_and_lasting(self) -> bool:
        return self.cues["rigid_largest_step"] < 0.8 and self.cues["rigid_undone_1_high"] < 0.5

    @property
    def is_complete(self) -> bool:
        return self.cues["rigid_undone_2_low"] > -0.08

    @property
    def crosses_the_edge(self) -> bool:
        """At the frame's edge, and either there only for a moment, or moving fast on one side of the change."""
        is_passing = self.cues["rigid_undone_1_high"] > 0.5 or self.cues["swerve"] > log(_FAST_PIXELS, 0.1)
        return self.cues["from_edge"] <= log(1) and is_passing

    @property
    def is_part_of_a_longer_change(self) -> bool:
        return self.cues["rigid_undone_2_low"] < -0.25


def _rms(values: Array) -> float:
    return math.sqrt(float(np.vdot(values, values)) / max(1, values.size))


def _likeness(a: Array, b: Array, noise: float) -> float:
    """Correlation, which tends to 1 where both are flat."""
    floor = noise**2 * a.size
    return (float(np.vdot(a, b)) + floor) / math.sqrt((float(np.vdot(a, a)) + floor) * (float(np.vdot(b, b)) + floor))


def _edges(picture: Array) -> Array:
    return np.dstack([cv2.Sobel(picture, -1, 1, 0, scale=1 / 8), cv2.Sobel(picture, -1, 0, 1, scale=1 / 8)])


def _progress(pictures: Array, tube: Tube) -> tuple[Array, Array]:
    """Each step as a blend of before and after: how far along it is, and how much of it is no such blend."""
    values = pictures[:, tube.inside].reshape(len(pictures), -1)
    offsets = values - values[tube.first]
    change = offsets[tube.last]
    energy = float(change @ change) + 1
    along = offsets @ change / energy
    return along, np.sqrt(np.maximum(0, np.einsum("ij,ij->i", offsets, offsets) / energy - along**2))


def _is_it_one_lasting_change(name: str, pictures: Array, tube: Tube) -> Cues:
    """A pop blends between two steady states, everywhere at once. Motion and occlusion sweep instead."""
    first, last, end = tube.first, tube.last, len(pictures) - 1
    along, aside = _progress(pictures, tube)
    inner, outer = pictures[:, tube.inside], pictures[:, tube.ring]
    size = _rms(inner[last] - inner[first])
    yield f"{name}_size", log(size)
    yield f"{name}_ring_change", log(_rms(outer[last] - outer[first]))
    yield f"{name}_ring_typical", log(np.abs(outer[last] - outer[first]).mean())
    yield f"{name}_no_blend", log(aside[first + 1 : last].max(), 0.05)
    yield f"{name}_largest_step", float(np.diff(along[first : last + 1]).max())
    for distance in (1, 2, 5):
        early, late = max(0, first - distance), min(end, last + distance)
        yield from both(f"{name}_aside_{distance}", log(aside[early], 0.05), log(aside[late], 0.05))
        drifts = (min(1.5, max(-1.5, float(drift))) for drift in (along[early], 1 - along[late]))
        yield from both(f"{name}_undone_{distance}", *drifts)
    early, late = max(0, first - 3), min(end, last + 3)
    yield (
        f"{name}_returns",
        log(min(_rms(inner[late] - inner[first]), _rms(inner[early] - inner[last])) / (size + 1), 0.1),
    )
    yield f"{name}_lasts", log(_rms(inner[late] - inner[early]) / (size + 1), 0.1)


def _is_it_new_structure(name: str, pictures: Array, tube: Tube) -> Cues:
    """Light scales what is there, softly and in one direction. A new thing brings its own edges."""
    before, after, inside = pictures[tube.first], pictures[tube.last], tube.inside
    old, new = before @ _GREY, after @ _GREY
    old_edges, new_edges = _edges(old), _edges(new)
    yield f"{name}_same_edges", _likeness(old_edges[inside], new_edges[inside], 0.7)
    yield f"{name}_same_edges_around", _likeness(old_edges[tube.ring], new_edges[tube.ring], 0.7)
    old_fine, new_fine = (grey - cv2.blur(grey, (3, 3)) for grey in (old, new))
    yield f"{name}_same_detail", _likeness(old_fine[inside], new_fine[inside], 0.5)
    yield from both(f"{name}_detail", log(_rms(old_fine[inside])), log(_rms(new_fine[inside])))
    # Edges of the plainer side that the other has lost: light adds edges at most, and hides none.
    kept = float(np.vdot(old_edges[inside], new_edges[inside]))
    shares = (kept / (float(np.vdot(edges[inside], edges[inside])) + inside.sum()) for edges in (old_edges, new_edges))
    yield from both(f"{name}_edges_kept", *(min(2.0, max(-1.0, share)) for share in shares))
    a, b = before[inside], after[inside]
    size = _rms(b - a) + 1
    yield f"{name}_same_pattern", _likeness(a - a.mean(axis=0), b - b.mean(axis=0), 2)
    yield f"{name}_one_direction", abs(float((new - old)[inside].mean())) / size
    ratio = (cv2.blur(new, (5, 5)) + 8) / (cv2.blur(old, (5, 5)) + 8)
    root = np.sqrt(ratio)[..., None]
    yield f"{name}_not_light", log(_rms(((before + 8) * root - (after + 8) / root)[inside]) / size, 0.05)
    yield f"{name}_sharpness", log(_rms((new_edges - old_edges)[~tube.ring]) / size, 0.02)
    # What a small shift would account for, to first order.
    slopes, change = (old_edges + new_edges)[inside] / 2, (new - old)[inside]
    normal = slopes.T @ slopes + np.eye(2, dtype=np.float32)
    pull = slopes.T @ change
    yield f"{name}_a_shift", float(pull @ np.linalg.solve(normal, pull)) / (float(change @ change) + 1)


def _is_it_calm_otherwise(tube: Tube) -> Cues:
    """Water, fire and crowds change all the time, and all around."""
    first, last = tube.first, tube.last
    inner, outer = tube.residual[:, tube.inside].mean(axis=1), tube.residual[:, tube.ring].mean(axis=1)
    during, earlier, later = np.s_[first + 1 : last + 1], np.s_[1 : first + 1], np.s_[last + 1 :]
    yield "residual_peak", log(inner[during].max())
    yield "residual_sum", log(inner[during].sum())
    yield "residual_around", log(outer[during].mean())
    yield "residual_around_otherwise", log((outer[earlier].mean() + outer[later].mean()) / 2)
    yield from both("residual_usual", log(inner[earlier].mean()), log(inner[later].mean()))
    yield from both("residual_least", log(inner[earlier].min()), log(inner[later].min()))
    yield from both("residual_next", log(inner[first]), log(inner[last + 1]))
    yield from both("scatter", log(tube.scatter[earlier].mean(), 0.05), log(tube.scatter[later].mean(), 0.05))
    yield "scatter_during", log(tube.scatter[during].mean(), 0.05)
    moves = np.diff(tube.shifts, axis=0)
    yield "speed", log(np.abs(moves).mean(), 0.1)
    yield "swerve", log(np.abs(moves[first - 1] - moves[last]).sum(), 0.1)
    yield "exposure_change", log(sum(abs(math.log(step.gain)) for step in tube.steps[during]), 0.02)


def _best_match(tube: Tube, box: Box, source: int, target: int) -> tuple[float, float]:
    """How well the region's content at one step can be found at another, and how far away."""
    height, width = tube.steps[0].image.shape[:2]
    w, h = box[2:]
    x, y = (
        int(min(max(0, at), most))
        for at, most in zip(box[:2] + tube.shifts[source] + 0.5, (width - w, height - h), strict=True)
    )
    shrink = max(1, round(math.sqrt(w * h) / _SEARCH_SIDE))
    shrink = min(shrink, w, h)

    def part(step: int, reach: int) -> tuple[Array, int, int]:
        left, top = min(reach, x) // shrink, min(reach, y) // shrink
        pixels = tube.steps[step].image[y - top * shrink : y + h + reach, x - left * shrink : x + w + reach]
        rows, columns = pixels.shape[0] // shrink, pixels.shape[1] // shrink
        whole = pixels[: rows * shrink, : columns * shrink]
        return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA), left, top

    patch, (window, left, top) = part(source, 0)[0], part(target, _SEARCH_REACH)
    error, _, at, _ = cv2.minMaxLoc(cv2.matchTemplate(window, patch, cv2.TM_SQDIFF))
    expected = tube.shifts[target] - tube.shifts[source]
    distance = math.hypot((at[0] - left) * shrink - expected[0], (at[1] - top) * shrink - expected[1])
    return math.sqrt(max(0, error) / patch.size), distance


def _did_it_come_from_somewhere(tube: Tube, box: Box) -> Cues:
    """What moved too fast for the flow can still be found nearby, a step earlier or later."""
    first, last = tube.first, tube.last
    for name, searches in (
        ("across", ((first, last), (last, first))),
        ("beyond", ((first, first - 1), (last, last + 1))),
    ):
        errors, distances = zip(*(_best_match(tube, box, *search) for search in searches), strict=True)
        yield from both(f"match_{name}", *map(log, errors))
        yield from both(f"match_{name}_distance", *map(log, distances))


def _did_something_pass_by(tube: Tube, box: Box) -> Cues:
    """A fast object leaves as much unexplained a little way off, in the steps before and after."""
    x, y, w, h = box
    reach = _SEARCH_REACH + max(w, h) // 2
    window, side = np.s_[max(0, y - reach) : y + h + reach, max(0, x - reach) : x + w + reach], max(3, min(w, h) // 2)

    def loudest(index: int) -> float:
        residual = tube.steps[min(max(1, index), len(tube.steps) - 1)].residual[1]
        return log(cv2.blur(residual[window], (side, side)).max())

    during = [loudest(index) for index in range(tube.first + 1, tube.last + 1)]
    yield "nearby_during", max(during)
    yield "nearby_during_least", min(during)
    for distance in (0, 1):
        yield from both(f"nearby_{distance}", loudest(tube.first - distance), loudest(tube.last + 1 + distance))


def _standing_out(picture: Array, tube: Tube) -> float:
    """How much the region looks like a thing on a background: an outline, and colours unlike its surroundings."""
    mask = tube.inside.view(np.uint8)
    outline = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    weight = cv2.blur(1 - mask.astype(np.float32), (15, 15))[..., None] + 1e-3
    surroundings = cv2.blur(picture * (1 - mask)[..., None], (15, 15)) / weight
    return (np.abs(_edges(picture)[outline]).mean() + 0.5) * (np.abs(picture - surroundings)[tube.inside].mean() + 2)  # type: ignore[no-any-return]


def describe(candidate: Candidate, glance: Glance, tube: Tube) -> Description:
    cues = dict(glance.cues)
    for name, pictures in (("rigid", tube.rigid), ("bent", tube.bent)):
        cues.update(_is_it_one_lasting_change(name, pictures, tube))
        cues.update(_is_it_new_structure(name, pictures, tube))
    cues.update(_is_it_calm_otherwise(tube))
    cues.update(_did_it_come_from_somewhere(tube, candidate.box))
    cues.update(_did_something_pass_by(tube, candidate.box))

    along = _progress(tube.rigid, tube)[0][tube.first : tube.last + 1]
    frames = [step.frame for step in tube.steps[tube.first : tube.last + 1]]
    half = max(1, int(np.argmax(along >= _MIDWAY)))
    share = min(1.0, max(0.01, (_MIDWAY - along[half - 1]) / max(1e-3, along[half] - along[half - 1])))
    before, after = tube.rigid[tube.first], tube.rigid[tube.last]
    return Description(
        cues,
        frame=frames[half - 1] + math.ceil(share * (frames[half] - frames[half - 1])),
        first_frame=frames[max(index for index in range(half) if index == 0 or along[index] < 0.1)],
        last_frame=frames[next((index for index in range(half, len(frames)) if along[index] > 0.9), -1)],
        appears=_standing_out(after, tube) > _standing_out(before, tube),
        contrast=float(np.abs(after - before)[tube.inside].max(axis=1).mean()),
    )
