"""What the page shows around its sentence: a score for each variant, the doubts, and each claim as dots."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from screentest.analysis.analysis import Analysis
from screentest.analysis.claims import Judged
from screentest.analysis.records import PairResult, RenderResult
from screentest.analysis.standing import Standing, has_good_end, standings
from screentest.report.verdicts import amount

Lead = tuple[str, PairResult | RenderResult | None]
"""It is a line of text, and what it leads to."""
_MOST_SCORED = 4
_MARGIN = 0.06


def scored(analysis: Analysis) -> list[Standing]:
    """More would not fit the first screen. The summary has them all."""
    variants = standings(analysis)
    return variants if analysis.name and len(variants) <= _MOST_SCORED else []


def failed_gates(analysis: Analysis) -> list[Lead]:
    return [(breach.text, breach.subject) for breach in analysis.breaches]


def doubts(analysis: Analysis) -> list[Lead]:
    """A mark speaks of "its" pairs, so away from its claim it needs the name of the arm."""
    found: dict[str, RenderResult | None] = dict.fromkeys([*analysis.objections, *analysis.refuted_before])
    for judged in analysis.claims:
        for mark in (mark for mark in judged.marks if mark.text not in found):
            found.setdefault(f"{judged.comparison.arm}: {mark.text}", judged.worst[1] if judged.worst else None)
    return list(found.items())


def claim_tone(judged: Judged) -> str:
    """A supported claim may be bad news, so the colour follows what it means for the variant."""
    if judged.judgement.verdict == "undecided":
        return "unsure"
    if has_good_end(judged) and not judged.is_favourable:
        return "bad"
    return "unsure" if judged.marks else "good" if has_good_end(judged) else "plain"


@dataclass(frozen=True)
class Strip:
    """Its places are in percent."""

    holds: tuple[float, float]
    interval: tuple[float, float] | None
    ticks: Sequence[tuple[float, str]]
    dots: Sequence[tuple[float, str, PairResult]]


def strip_of(judged: Judged) -> Strip | None:
    """Shows each pair's difference against the range in which the claim holds."""
    pairs = [(value, pair) for value, pair in judged.pairs if math.isfinite(value)]
    if not pairs:
        return None
    region, interval = judged.region, judged.judgement.interval
    marked = [0, *filter(math.isfinite, (region.low, region.high))]
    values = [*marked, *(value for value, _ in pairs)]
    low, high = (min(values), max(values)) if len(set(values)) > 1 else (-1, 1)

    def at(value: float) -> float:
        return round(100 * min(max(_MARGIN + (1 - 2 * _MARGIN) * (value - low) / (high - low), 0), 1), 1)

    ticks: dict[float, str] = {}
    for value in (*marked, min(values), max(values)):
        if all(abs(at(value) - other) > 12 for other in ticks):
            ticks[at(value)] = amount(judged.metric, value) if value else "0"
    return Strip(
        (at(region.low), at(region.high)),
        (at(interval[0]), at(interval[1])) if all(map(math.isfinite, interval)) else None,
        list(ticks.items()),
        [(at(value), amount(judged.metric, value), pair) for value, pair in pairs],
    )
