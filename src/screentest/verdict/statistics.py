"""Verdicts on a median paired difference, by the sign test and its interval of order statistics.

They assume only that seeds are independent. Tests that use the sizes of the differences also need symmetry, which
pop counts lack.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from statistics import fmean, median
from typing import Literal, NamedTuple

from screentest.verdict.boundaries import at_every_look, at_one_look, ways

ALPHA = 0.05
MAX_SEEDS = 200
"""This bounds `up_to`, and what an undecided verdict may ask for."""
_WANTED_POWER = 0.8
Verdict = Literal["supported", "refuted", "undecided"]


@dataclass(frozen=True)
class Region:
    """What a claim says: that the median lies strictly between these."""

    low: float = -math.inf
    high: float = math.inf
    edge_refutes: bool = False
    """No difference at all refutes `higher`. One of exactly the margin is left undecided."""

    def holds(self, value: float) -> bool:
        return self.low < value < self.high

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


def _chance_of_at_most(dissenters: int, n: int, dissent: float) -> float:
    terms = (each * dissent**k * (1 - dissent) ** (n - k) for k, each in enumerate(ways(n)))
    return sum(islice(terms, dissenters + 1))


def _ends(values: Sequence[float], rank: int) -> tuple[float, float]:
    ordered = sorted(values)
    return (ordered[rank], ordered[-1 - rank]) if rank >= 0 else (-math.inf, math.inf)


def interval(values: Sequence[float], missing: int = 0, alpha: float = ALPHA) -> tuple[float, float]:
    """Each end is wrong with a chance of at most `alpha`. A missing seed is taken to be as bad as can be, for both."""
    return _ends(values, at_one_look(len(values) + missing, alpha) - missing)


class Tally(NamedTuple):
    """Of n seeds, so many disagree with each verdict. A missing one disagrees with both."""

    n: int = 0
    against_support: int = 0
    against_refutation: int = 0


@dataclass(frozen=True)
class SignTest:
    region: Region
    comparisons: int = 1
    """They share `alpha` equally."""
    share: float | None = None
    """The claim must hold for this share of seeds, and not for their median."""
    most: int | None = None
    """With this, it is looked at after every seed up to so many. Without, it is looked at once."""
    alpha: float = ALPHA

    def _allowed(self, n: int, part: float = 1, dissent: float = 0.5) -> int:
        alpha = part * self.alpha / self.comparisons
        return at_one_look(n, alpha, dissent) if self.most is None else at_every_look(self.most, alpha, dissent)[n]

    def may_dissent(self, n: int, verdict: Verdict) -> int:
        if self.share:
            return self._allowed(n, dissent=1 - self.share if verdict == "supported" else self.share)
        # A claim with two ends can be refuted at either, so each gets half.
        has_two_ends = math.isfinite(self.region.low) and math.isfinite(self.region.high)
        return self._allowed(n, 0.5 if has_two_ends and verdict == "refuted" else 1)

    def tally(self, differences: Sequence[float], missing: int = 0) -> Tally:
        region, n = self.region, len(differences) + missing
        above, below = sum(map(region.above, differences)), sum(map(region.below, differences))
        if self.share:
            return Tally(n, n - sum(map(region.holds, differences)), n - above - below)
        inside = min(sum(d > region.low for d in differences), sum(d < region.high for d in differences))
        return Tally(n, n - inside, n - max(above, below))

    def verdict(self, tally: Tally) -> Verdict:
        if tally.against_support <= self.may_dissent(tally.n, "supported"):
            return "supported"
        return "refuted" if tally.against_refutation <= self.may_dissent(tally.n, "refuted") else "undecided"

    def soonest(self, tally: Tally, verdict: Verdict, within: int) -> int | None:
        """So many more seeds give that verdict if they all agree with it."""
        dissenters = tally.against_support if verdict == "supported" else tally.against_refutation
        return next((m for m in range(within + 1) if dissenters <= self.may_dissent(tally.n + m, verdict)), None)

    def interval(self, differences: Sequence[float], missing: int = 0) -> tuple[float, float]:
        """It is of the median, whatever the share."""
        return _ends(differences, self._allowed(len(differences) + missing) - missing)


@cache
def _seeds_for(test: SignTest, verdict: Verdict, agreeing: int, seen: int, missing: int) -> int | None:
    """The first total at which a verdict is likely, if seeds go on agreeing about as often as they have."""
    dissent = (seen - agreeing + 0.25) / (seen + 0.5) if seen else 0
    for n in range(seen + missing + 1, MAX_SEEDS + 1):
        spare = test.may_dissent(n, verdict) - missing - (seen - agreeing)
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
    confidence: float
    more_seeds: int | None = None
    """If undecided. None there means that no affordable number is likely to do."""


def judgement_of(
    test: SignTest, differences: Sequence[float], missing: int = 0, tally: Tally | None = None
) -> Judgement:
    tally, n = tally or test.tally(differences, missing), len(differences)
    verdict, more = test.verdict(tally), None
    if verdict == "undecided":
        fixed = replace(test, most=None)
        totals = (
            _seeds_for(fixed, "supported", tally.n - tally.against_support, n, missing),
            _seeds_for(fixed, "refuted", tally.n - tally.against_refutation, n, missing),
        )
        more = min((total - tally.n for total in totals if total), default=None)
    effect, mean = (median(differences), fmean(differences)) if n else (None, None)
    confidence = 1 - 2 * test.alpha / test.comparisons
    return Judgement(verdict, n, effect, mean, test.interval(differences, missing), test.comparisons, confidence, more)
