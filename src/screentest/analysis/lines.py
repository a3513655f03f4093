"""Each variant of each scene, summed up over its seeds."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import get_args

from screentest.analysis.differences import both_arms, difference, fit_to_compare
from screentest.analysis.records import PairResult, Records, RenderResult
from screentest.analysis.schedule.trials import Fatal
from screentest.experiment.pairing import BASELINE
from screentest.measure.meters.capture import number_in
from screentest.measure.metric import Metric
from screentest.store.records import SkipReason
from screentest.verdict.statistics import interval


def median_of(pairs: Sequence[PairResult], name: str) -> float | None:
    """An infinite PSNR counts as the closest of all."""
    numbers = [number for pair in pairs if (number := pair.values[name].number) is not None]
    return median(numbers) if numbers and math.isfinite(median(numbers)) else None


@dataclass(frozen=True)
class SpeedUp:
    ratio: float
    low: float | None
    high: float | None
    n: int
    cold: bool

    @property
    def may_be_none(self) -> bool:
        return self.low is not None and self.high is not None and self.low <= 1 <= self.high

    def __str__(self) -> str:
        span = "" if self.low is None else f"{self.low:.2f}–{self.high:.2f}, "
        return f"{self.ratio:.2f}× ({span}n={self.n}{', cold' if self.cold else ''})"


@dataclass(frozen=True)
class Line:
    metrics: Mapping[str, Metric]
    renders: Sequence[RenderResult]
    pairs: Sequence[PairResult]
    """Only pairs that are done are here."""
    repeats: Sequence[PairResult]
    spreads: Sequence[PairResult]
    skipped: Sequence[RenderResult] = ()
    collapsed: Collection[PairResult] = ()

    @property
    def stopped_for(self) -> SkipReason | None:
        """Tells what was wrong with an arm that its schedule gave up."""
        return next((render.skip for render in self.skipped if render.skip in get_args(Fatal)), None)

    @property
    def first(self) -> RenderResult:
        return self.renders[0]

    def known(self, name: str) -> list[tuple[float, float]]:
        metric = self.metrics[name]
        found = [arms for pair in fit_to_compare(metric, self.pairs) if (arms := both_arms(metric, pair))]
        # The pairs that need no votes have no pops, so a part would flatter.
        return [] if metric.kind == "votes" and len(found) < len(self.pairs) else found

    def count(self, name: str) -> int:
        """So many pairs are behind this metric's figure."""
        if self.metrics[name].is_of_pair:
            return sum(pair.values[name].number is not None for pair in self.pairs)
        return len(self.known(name))

    def why_absent(self, name: str) -> str | None:
        """Tells why some pairs, or all, are not behind this metric's figure."""
        metric = self.metrics[name]
        if not self.pairs:
            return "no pair is finished"
        if self.count(name) == len(self.pairs):
            return "it is infinite" if metric.is_of_pair and median_of(self.pairs, name) is None else None
        subjects = self.pairs if metric.is_of_pair else [r for p in self.pairs for r in (p.baseline, p.variant)]
        values = (subject.values[name] for subject in subjects)
        reasons = dict.fromkeys(each.absent.rstrip(".") for each in values if each.number is None and each.absent)
        unlike = "one render of a pair was cold, or shared the host" if metric.kind == "time" else None
        return "; ".join(reasons) or unlike or "the arms were measured by different methods"

    def why_no_speed_up(self, name: str) -> str | None:
        if self.speed_up(name):
            return None
        if self.stopped_for or self.collapsed:
            return "the variant collapsed or was given up, so its speed is no gain"
        return self.why_absent(name) or "the times cannot be compared"

    def arms(self, name: str) -> tuple[float, float] | None:
        """Returns each arm's median for a cost, and otherwise its mean, so that a rare pop shows."""
        known, centre = self.known(name), median if self.metrics[name].is_cost else fmean
        return (centre([a for a, _ in known]), centre([b for _, b in known])) if known else None

    def speed_up(self, name: str) -> SpeedUp | None:
        """A collapsed clip is quick to make, and that is no gain."""
        metric = self.metrics[name]
        sound = [pair for pair in self.pairs if pair not in self.collapsed]
        if self.stopped_for or 2 * len(sound) <= len(self.pairs) or not (fit := fit_to_compare(metric, sound)):
            return None
        gains = [-(difference(metric, pair) or 0) for pair in fit]
        low, high = (math.exp(end) if math.isfinite(end) else None for end in interval(gains))
        return SpeedUp(
            math.exp(median(gains)), low, high, len(fit), metric.includes_loading and fit[0].variant.timing.cold
        )

    @property
    def votes(self) -> tuple[int, int, int] | None:
        """Counts the pairs in which the variant was preferred, neither was, and the baseline was."""
        cast = [pair.preference for pair in self.pairs if pair.preference is not None]
        return (sum(v > 0 for v in cast), cast.count(0), sum(v < 0 for v in cast)) if cast else None

    def captured(self, name: str) -> str | None:
        texts = {pair.variant.captured[name] for pair in self.pairs if name in pair.variant.captured}
        ordered = sorted(texts, key=lambda text: (number_in(text) or 0, text))
        return " to ".join(dict.fromkeys(ordered[:1] + ordered[-1:])) or None


def lines_of(records: Records, metrics: Mapping[str, Metric], collapsed: Collection[RenderResult]) -> tuple[Line, ...]:
    variants: dict[tuple[str, str], list[RenderResult]] = {}
    for render in records.renders:
        if render.plain_arm != BASELINE and not render.is_control:
            variants.setdefault((render.scene, render.arm), []).append(render)
    skipped = defaultdict(list)
    for render in records.skipped:
        skipped[render.scene, render.arm].append(render)

    def line(renders: list[RenderResult]) -> Line:
        own = set(renders)
        pairs = tuple(pair for pair in records.pairs if pair.variant in own and pair.is_done)
        baselines = {(pair.baseline.scene, pair.baseline.arm) for pair in pairs}
        repeats, spreads = (
            tuple(pair for pair in floors if pair.is_done and (pair.baseline.scene, pair.baseline.arm) in baselines)
            for floors in (records.repeats, records.spreads)
        )
        ruined = [pair for pair in pairs if pair.variant in collapsed]
        return Line(metrics, tuple(renders), pairs, repeats, spreads, skipped[renders[0].scene, renders[0].arm], ruined)

    return tuple(map(line, variants.values()))
