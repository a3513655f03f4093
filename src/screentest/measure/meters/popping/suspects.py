"""Streams a clip through two timelines, and describes each change that motion does not explain.

One timeline has every frame. The other has every fourth, where a slow dissolve looks like a quick pop.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from screentest.measure.flow import pixel_grid
from screentest.measure.meters.popping.candidates import Box, Candidate, find_candidates, is_outdone
from screentest.measure.meters.popping.cues import describe
from screentest.measure.meters.popping.glance import Glance, glance_at
from screentest.measure.meters.popping.motion import SPANS, Step, next_step
from screentest.measure.meters.popping.tube import CONTEXT, cut_tube
from screentest.measure.picture import Array

STRIDE = max(SPANS)
MIN_FRAMES = min(SPANS) + 3  # a change, and a steady step on each side
_FOUND_AFTER = max(SPANS) + 1  # steps that must follow before a step can be searched
_SETTLED_AFTER = _FOUND_AFTER + max(SPANS) - 1  # and before its rivals are all known
_KEPT_STEPS = _SETTLED_AFTER + max(SPANS) + CONTEXT + 1
# These drop two candidates in three, and about one planted pop in a hundred. Over a longer span the floor is higher.
_MIN_QUICK_STRENGTH, _MIN_SLOW_STRENGTH = 13, 11
# A cut leaves this much unexplained, in levels of 255, over this many times the usual.
_CUT_LEVELS, _CUT_FACTOR = 6, 2.5
_CUT_SHARE = 0.4  # and it does so over this much of the frame, which a large pop does not


@dataclass(frozen=True)
class Suspect:
    """Its box and area are in pixels of the small picture."""

    box: Box
    area: int
    slow: bool
    seen: Glance
    """It is a `Description` if it was worth a close look."""


class _Timeline:
    """The latest steps of one shot. Positions count from the shot's start."""

    def __init__(self, slow: bool, found: list[Suspect], is_promising: Callable[[Glance], bool]) -> None:
        self._slow, self._found, self._is_promising = slow, found, is_promising
        self.steps: list[Step] = []
        self._count = 0
        self._candidates: list[Candidate] = []

    def _at(self, position: int) -> Step:
        return self.steps[position - self._count]

    def add(self, step: Step) -> None:
        self.steps = [*self.steps[-_KEPT_STEPS:], step]
        self._count += 1
        self._advance(self._count - 1)

    def finish(self) -> None:
        for position in range(self._count, self._count + _SETTLED_AFTER):
            self._advance(position)

    def _advance(self, position: int) -> None:
        end, newest = position - _FOUND_AFTER, self._count - 1
        for span in (span for span in SPANS if span < end < newest):
            before, after = self._at(max(span, end - span - 1)), self._at(min(newest, end + span + 1))
            found = find_candidates(before, self._at(end), after, end, span)
            least = _MIN_SLOW_STRENGTH if self._slow else _MIN_QUICK_STRENGTH
            self._candidates += [candidate for candidate in found if candidate.strength > least]
        end = position - _SETTLED_AFTER
        self._candidates = [candidate for candidate in self._candidates if candidate.end > end - max(SPANS)]
        for candidate in self._candidates:
            if candidate.end == end and not is_outdone(candidate, self._candidates):
                start = max(0, end - candidate.span - CONTEXT)
                steps = [self._at(at) for at in range(start, min(newest, end + CONTEXT) + 1)]
                self._look_at(candidate, steps, end - start)

    def _look_at(self, candidate: Candidate, steps: list[Step], last: int) -> None:
        seen = glance_at(candidate, steps, last, self._slow)
        if self._is_promising(seen):
            seen = describe(candidate, seen, cut_tube(steps, last, candidate))
            if self._slow and not seen.is_gradual_and_lasting:
                return  # What is sudden or brief is the quick timeline's to judge: between samples, anything can pass.
        self._found.append(Suspect(candidate.box, candidate.area, self._slow, seen))


class SuspectFinder:
    def __init__(self, is_promising: Callable[[Glance], bool]) -> None:
        self._is_promising = is_promising
        self.found: list[Suspect] = []
        """The caller may take from this as it fills."""
        self.cuts: list[int] = []
        self._frame = 0
        self._recent_unrest: deque[float] = deque(maxlen=5)
        self._start_shot()

    def _start_shot(self) -> None:
        self._quick, self._slow = (_Timeline(slow, self.found, self._is_promising) for slow in (False, True))

    def _is_cut(self, step: Step) -> bool:
        if not self._recent_unrest:
            return False
        usual = median(self._recent_unrest)
        is_sudden = step.unrest > _CUT_LEVELS + _CUT_FACTOR * usual
        return is_sudden and bool((step.residual[1] > _CUT_LEVELS + usual).mean() > _CUT_SHARE)

    def add(self, image: Array, flow: Array) -> None:
        step = next_step(self._quick.steps, self._frame, image, flow)
        is_cut = self._is_cut(step)
        if self._frame:
            self._recent_unrest.append(step.unrest)
        if is_cut:
            self.finish()
            self._start_shot()
            self.cuts.append(self._frame)
            step = Step(self._frame, image, step.flow * 0)
        self._quick.add(step)
        if not self._slow.steps:
            self._slow.add(Step(self._frame, image, step.flow))
        elif self._frame - self._slow.steps[-1].frame == STRIDE:
            flow = step.origins[STRIDE - 1] - pixel_grid(*image.shape[:2])
            self._slow.add(next_step(self._slow.steps, self._frame, image, flow))
        self._frame += 1

    def finish(self) -> None:
        self._quick.finish()
        self._slow.finish()
