"""How a metric differs within a pair, and which pairs are fit to be compared."""

import math
from collections.abc import Sequence

from screentest.analysis.records import PairResult
from screentest.measure.metric import Metric


def both_arms(metric: Metric, pair: PairResult) -> tuple[float, float] | None:
    """Returns the baseline's number and the variant's, if they were measured by one method."""
    ours, theirs = pair.baseline.values[metric.name], pair.variant.values[metric.name]
    if ours.finite is None or theirs.finite is None or ours.method != theirs.method:
        return None
    return ours.finite, theirs.finite


def difference(metric: Metric, pair: PairResult) -> float | None:
    """Returns the variant's figure against the baseline's. Rounding keeps one of just the margin from tipping over."""
    if metric.of_twins is not None:
        value = pair.values[metric.name]
        if value.number is None or not value.is_comparable:
            return None
        return round((min(value.number, metric.of_twins) if metric.is_capped else value.number) - metric.of_twins, 9)
    is_comparable = all(render.values[metric.name].is_comparable for render in (pair.baseline, pair.variant))
    if not (is_comparable and (arms := both_arms(metric, pair))):
        return None
    if metric.is_ratio:
        return math.log(arms[1] / arms[0]) if min(arms) > 0 else None
    return round(arms[1] - arms[0], 9)


def is_fit_alone(metric: Metric, pair: PairResult) -> bool:
    """A time is, if both renders had the host to themselves, and were both warm or both cold."""
    ours, theirs = pair.baseline.timing, pair.variant.timing
    is_alike = ours.cold == theirs.cold or not metric.includes_loading
    return is_alike and not (ours.shared or theirs.shared) and difference(metric, pair) is not None


def fit_to_compare(metric: Metric, pairs: Sequence[PairResult]) -> list[PairResult]:
    """For a time, these are the warm pairs that had the host to themselves, or failing that the cold ones."""
    if metric.kind != "time":
        return list(pairs)
    fit = [pair for pair in pairs if is_fit_alone(metric, pair)]
    return [pair for pair in fit if not (metric.includes_loading and pair.variant.timing.cold)] or fit
