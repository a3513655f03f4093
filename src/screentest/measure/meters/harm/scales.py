"""How a figure that each clip has by itself becomes a sign of harm in a pair.

A variant is often another good take, so harm is what goes beyond the usual difference between takes. That is fitted
by benchmarks/harm/fit.py. Where the variant shows the baseline's very picture, far less is needed.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean

from screentest.measure.harm import Sign
from screentest.measure.meter import ClipMeter, MeasuredPair, MeasuredRender
from screentest.measure.meters.distance import distance_of
from screentest.measure.meters.shape import ShapeMeter
from screentest.measure.picture import Picture

PARTS = 8
Parts = dict[str, list[float]]
"""Each figure has a value for each eighth of the clip."""
SPREADS_FILE = Path(__file__).with_name("spreads.json")
_SAME_PICTURE = 0.9  # likeness
_PART_ALLOWANCE = 1.5  # a quarter of a clip varies more than the whole


@cache
def usual_spreads() -> Mapping[str, Sequence[float]]:
    """Each scale has the change that harms another take: over the whole clip, and between the worst quarters."""
    spreads: dict[str, list[float]] = json.loads(SPREADS_FILE.read_text())
    return spreads


def shows_the_same(pair: MeasuredPair) -> bool:
    likeness = distance_of(pair).per_frame.likeness
    return bool(likeness) and fmean(likeness) >= _SAME_PICTURE


def frames_of(render: MeasuredRender, first_part: int = 0, parts: int = PARTS) -> tuple[int, int]:
    length = render[ShapeMeter].frames
    first = first_part * length // PARTS
    return first, max(first, math.ceil((first_part + parts) * length / PARTS) - 1)


def span(frames: tuple[int, int], render: MeasuredRender) -> str:
    shape, (first, last) = render[ShapeMeter], frames
    if shape.has_picture:
        return f"in frames {first} to {last}"
    return f"from {first / shape.fps:.1f} to {(last + 1) / shape.fps:.1f} s"


def where(frames: tuple[int, int], render: MeasuredRender) -> str:
    return "throughout" if frames == frames_of(render) else span(frames, render)


@dataclass(frozen=True)
class Scale:
    kind: str
    figure: str
    worse: int
    """It is 1 where more is worse, and -1 where less is."""
    harms_at: float
    """This change harms a variant that shows the baseline's picture."""
    words: str
    """They are filled with `ratio` for a figure that is a logarithm, and otherwise with `change`."""
    is_brief: bool = False
    """Such harm is judged by its worst eighth alone."""
    other_take_allowance: float = 2
    """Another take is allowed at least this many times as much, since the spreads are fitted on few pairs."""
    needs_same_picture: bool = False
    """In another take, such a figure says more about what is in view than about harm."""

    @property
    def name(self) -> str:
        return f"{self.figure} {'up' if self.worse > 0 else 'down'}"

    def changes(self, ours: Parts, theirs: Parts, in_step: bool) -> tuple[float, float, int]:
        """Returns the change for the worse over the whole clip and at its worst, and the part where that begins."""
        a, b = ([self.worse * value for value in parts[self.figure]] for parts in (ours, theirs))
        whole = (sum(b) - sum(a)) / PARTS
        if not self.is_brief:
            a, b = ([(x + y) / 2 for x, y in zip(each, each[1:], strict=False)] for each in (a, b))
        # Two takes do different things at different times, so each is taken at its own worst.
        rises = [y - x for x, y in zip(a if in_step else [max(a)] * len(a), b, strict=True)]
        return whole, max(rises), rises.index(max(rises))

    def sign(self, ours: Parts, theirs: Parts, in_step: bool, variant: MeasuredRender) -> Sign:
        whole, worst, part = self.changes(ours, theirs, in_step)
        limits = [self.harms_at, self.harms_at * (1 if self.is_brief else _PART_ALLOWANCE)]
        if not in_step:
            limits = [
                max(self.other_take_allowance * each, usual)
                for each, usual in zip(limits, usual_spreads()[self.name], strict=True)
            ]
        whole_limit, part_limit = limits
        if self.is_brief or worst / part_limit > whole / whole_limit:
            change, score, frames = worst, worst / part_limit, frames_of(variant, part, 1 if self.is_brief else 2)
        else:
            change, score, frames = whole, whole / whole_limit, frames_of(variant)
        words = self.words.format(change=change, ratio=math.exp(min(10, self.worse * change)))
        text = f"The variant {words} {where(frames, variant)}."
        return Sign(kind=self.kind, score=score, frames=frames, text=text, measure=self.name)


class PartsMeter(ClipMeter[Parts]):
    """It looks at each sampled picture with the one before it, and averages what it sees over the clip's eighths."""

    result = Parts
    scales: Sequence[Scale] = ()

    def __init__(self) -> None:
        self._frames = 0
        self._last: Picture | None = None
        self._seen: dict[str, list[tuple[int, float]]] = defaultdict(list)

    def look(self, last: Picture, picture: Picture) -> Mapping[str, float]:
        raise NotImplementedError

    def add(self, picture: Picture) -> None:
        if self._last and picture.is_sampled:
            self.note(self._frames, self.look(self._last, picture))
        self._last, self._frames = picture, self._frames + 1

    def note(self, frame: int, figures: Mapping[str, float]) -> None:
        for name, value in figures.items():
            self._seen[name].append((frame, float(value)))

    def finish(self, render: MeasuredRender) -> Parts:
        if self._last and self._frames == 1:  # a still is a picture that does not change
            self.note(0, self.look(self._last, self._last))
        peaks = {scale.figure for scale in self.scales if scale.is_brief}

        def over(name: str, part: int) -> float:
            inside = [value for frame, value in self._seen[name] if frame * PARTS // self._frames == part]
            middle = (part + 0.5) * self._frames / PARTS
            values = inside or [min(self._seen[name], key=lambda seen: abs(seen[0] - middle))[1]]
            return round(max(values) if name in peaks else fmean(values), 4)

        return {name: [over(name, part) for part in range(PARTS)] for name in self._seen}

    def signs(self, pair: MeasuredPair) -> Iterator[Sign]:
        ours, theirs, in_step = pair.baseline[self], pair.variant[self], shows_the_same(pair)
        scales = (scale for scale in self.scales if scale.figure in ours and scale.figure in theirs)
        for scale in scales:
            if in_step or not scale.needs_same_picture:
                yield scale.sign(ours, theirs, in_step, pair.variant)
