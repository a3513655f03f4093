"""Verdicts on a median paired difference, by the sign test and its interval of order statistics.

They assume only that seeds are independent. Tests that use the sizes of the differences also need symmetry, which
pop counts lack.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, islice
from statistics import fmean, median
from typing import Literal

ALPHA = 0.05
MAX_SEEDS = 200
_WANTED_POWER = 0.8
Verdict = Literal["supported", "refuted", "undecided"]


@dataclass(frozen=True)
class Region:
    """What a claim says: that the median lies strictly between these."""

    low: float = -math.inf
    high: float = math.inf
    edge_refutes: bool = False
    """No difference at all refutes `higher`. One of exactly the margin is left undecided."""

    def above(self, value: float) -> bool:
        return value > self.high or (self.edge_refutes and value == self.high)

    def below(self, value: float) -> bool:
        return value < self.low or (self.edge_refutes and value == self.low)


def region_of(claim: str, margin: float, worse: str, is_ratio: bool = False) -> Region:
    if claim in ("higher", "lower"):
        return Region(low=0, edge_refutes=True) if claim == "higher" else Region(high=0, edge_refutes=True)
    worse = "either" if claim == "equivalent" else worse
    low, high = -margin, margin
    if is_ratio:  # 20% less is further from 0 than 20% more
        low, high = math.log1p(-margin) if margin < 1 else -math.inf, math.log1p(margin)
    return Region(-math.inf if worse == "higher" else low, math.inf if worse == "lower" else high)


def fewest_seeds(comparisons: int) -> int:
    """With fewer, not even a unanimous result is rare enough by chance."""
    return math.ceil(math.log2(comparisons / ALPHA))


def _ways(n: int) -> Iterator[int]:
    """Yield math.comb(n, k) for each k from 0. Taking each from the last stays quick for thousands of seeds."""
    return accumulate(range(n), lambda ways, k: ways * (n - k) // (k + 1), initial=1)


def _chance_of_at_most(dissenters: int, n: int, dissent: float) -> float:
    terms = (ways * dissent**k * (1 - dissent) ** (n - k) for k, ways in enumerate(_ways(n)))
    return sum(islice(terms, dissenters + 1))


@cache
def _dissenters(n: int, alpha: float) -> int:
    """How many of n seeds may disagree with a verdict; -1 if n is too few for any."""
    # The sums are whole numbers, so they stay exact where 0.5**n would underflow.
    return next(k for k, ways in enumerate(accumulate(_ways(n))) if ways / 2**n > alpha) - 1


def interval(values: Sequence[float], missing: int = 0, alpha: float = ALPHA) -> tuple[float, float]:
    """Each end is wrong with a chance of at most `alpha`. A missing seed is taken to be as bad as can be, for both."""
    rank = _dissenters(len(values) + missing, alpha) - missing
    ordered = sorted(values)
    return (ordered[rank], ordered[-1 - rank]) if rank >= 0 else (-math.inf, math.inf)


@cache
def _seeds_for(agreeing: int, seen: int, missing: int, alpha: float) -> int | None:
    """The first total at which a verdict is likely, if seeds go on agreeing about as often as they have."""
    dissent = (seen - agreeing + 0.25) / (seen + 0.5) if seen else 0
    for n in range(seen + missing + 1, MAX_SEEDS + 1):
        spare = _dissenters(n, alpha) - missing - (seen - agreeing)
        if spare >= 0 and _chance_of_at_most(spare, n - seen - missing, dissent) >= _WANTED_POWER:
            return n
    return None


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    n: int
    effect: float | None
    mean: float | None
    interval: tuple[float, float]
    comparisons: int
    more_seeds: int | None = None
    """If undecided. None there means that no affordable number is likely to do."""

    @property
    def confidence(self) -> float:
        return 1 - 2 * ALPHA / self.comparisons


def judge(differences: Sequence[float], region: Region, missing: int = 0, comparisons: int = 1) -> Judgement:
    """The chance that any of `comparisons` such verdicts is wrong is at most ALPHA."""
    alpha, n = ALPHA / comparisons, len(differences)
    low, high = interval(differences, missing, alpha)
    # A claim with two ends can be refuted at either, so each gets half.
    refuting_alpha = alpha / 2 if math.isfinite(region.low) and math.isfinite(region.high) else alpha
    far_low, far_high = interval(differences, missing, refuting_alpha)
    verdict: Verdict = "undecided"
    more = None
    if math.isfinite(low) and region.low < low and high < region.high:
        verdict = "supported"
    elif math.isfinite(far_low) and (region.above(far_low) or region.below(far_high)):
        verdict = "refuted"
    else:
        inside = min(sum(d > region.low for d in differences), sum(d < region.high for d in differences))
        outside = max(sum(map(region.above, differences)), sum(map(region.below, differences)))
        totals = _seeds_for(inside, n, missing, alpha), _seeds_for(outside, n, missing, refuting_alpha)
        more = min((total - n - missing for total in totals if total), default=None)
    effect, mean = (median(differences), fmean(differences)) if n else (None, None)
    return Judgement(verdict, n, effect, mean, (low, high), comparisons, more)
