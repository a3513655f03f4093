"""Speed against harm: a point for each variant of a sweep, with the choice marked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median

from screentest.analysis.analysis import Analysis
from screentest.analysis.differences import difference
from screentest.analysis.records import PairResult
from screentest.analysis.standing import Standing, standings
from screentest.measure.metric import Metric
from screentest.report.charts import Axis
from screentest.report.headline import chosen_arm
from screentest.report.morning import SPEED_UPS

_MANY_VARIANTS = 4
# These are in percent of the narrowest plot, which is a phone's.
_LETTER, _LINE, _DOT = 2.2, 7.5, 2.5


@dataclass(frozen=True)
class Point:
    arm: str
    label: str
    speed: float
    centre: float
    extreme: float
    worst: PairResult
    pairs: int
    is_chosen: bool


@dataclass(frozen=True)
class TradeOff:
    """Its axes are in percent, from the left and from the bottom."""

    metric: Metric
    time: str
    points: Sequence[Point]
    unplotted: Sequence[Standing]

    @property
    def is_harm(self) -> bool:
        return self.metric.name == "harm"

    @property
    def across(self) -> str:
        return f"{SPEED_UPS[self.time]} speed-up"

    @property
    def up(self) -> str:
        figure = "mean log ratio" if self.metric.is_ratio else "mean change"
        return "harm: its median" if self.is_harm else f"{self.metric.name}: its {figure}"

    @cached_property
    def x(self) -> Axis:
        return Axis([1, *(point.speed for point in self.points)], 0, 100)

    @cached_property
    def y(self) -> Axis:
        ends = [0, 1.2] if self.is_harm else [0]
        return Axis([*ends, *(value for point in self.points for value in (point.centre, point.extreme))], 0, 100)

    @cached_property
    def sides(self) -> dict[str, str]:
        """Says for each arm where its label fits. The choice has one in any case, and the rest give way."""
        places = {point.arm: (self.x.at(point.speed), self.y.at(point.centre)) for point in self.points}
        taken = [(x - _DOT, x + _DOT, y) for x, y in places.values()]
        sides = {}
        for point in sorted(self.points, key=lambda point: not point.is_chosen):
            (x, y), width = places[point.arm], _LETTER * len(point.label)
            boxes = {
                "right": (x + _DOT, x + _DOT + width, y),
                "left": (x - _DOT - width, x - _DOT, y),
                "above": (x - width / 2, x + width / 2, y + _LINE + 0.1),
            }
            inside = [side for side, (start, end, _) in boxes.items() if start >= 0 and end <= 100]
            free = [side for side in inside if not any(_overlap(boxes[side], other) for other in taken)]
            if side := next(iter([*free, *inside[::-1], "above"] if point.is_chosen else free), None):
                sides[point.arm] = side
                taken.append(boxes[side])
        return sides


def _overlap(one: tuple[float, float, float], other: tuple[float, float, float]) -> bool:
    return one[0] < other[1] and other[0] < one[1] and abs(one[2] - other[2]) < _LINE


def _label(standing: Standing, has_one_arm: bool) -> str:
    first = standing.lines[0].first
    return standing.arm.removeprefix(first.plain_arm).strip() if has_one_arm and first.setting else standing.arm


def _points(metric: Metric, time: str, variants: Sequence[Standing], chosen: str | None) -> Iterator[Point]:
    has_one_arm = len({standing.lines[0].first.plain_arm for standing in variants}) == 1
    sign = -1 if metric.worse == "lower" else 1
    for standing in variants:
        found = {pair: value for pair in standing.pairs if (value := difference(metric, pair)) is not None}
        if found and (speed := standing.speed_up(time)):
            worst = max(found, key=lambda pair: sign * found[pair])
            centre = (median if metric.name == "harm" else fmean)(list(found.values()))
            arm, label = standing.arm, _label(standing, has_one_arm)
            yield Point(arm, label, speed.ratio, centre, found[worst], worst, len(found), arm == chosen)


def trade_offs_of(analysis: Analysis) -> list[TradeOff]:
    """The one for harm is first. A variant that collapsed or was given up has no speed, and so no point."""
    variants = standings(analysis)
    if len(variants) < _MANY_VARIANTS and not any(line.first.setting for line in analysis.lines):
        return []
    searched = [analysis.search.metric.name] if analysis.search and analysis.search.metric.name in SPEED_UPS else []
    times = (name for name in (*searched, *reversed(SPEED_UPS)) if any(each.speed_up(name) for each in variants))
    if not (time := next(times, None)):
        return []
    claimed = (claim.metric for claim in analysis.settings.claims if not analysis.metrics[claim.metric].is_cost)
    found, chosen = [], chosen_arm(analysis)
    for name in dict.fromkeys(["harm", *claimed, "popping.count", "mean_abs_diff"]):
        if points := list(_points(analysis.metrics[name], time, variants, chosen)):
            unplotted = [each for each in variants if each.arm not in {point.arm for point in points}]
            found.append(TradeOff(analysis.metrics[name], time, points, unplotted))
    return found
