"""Seeded simulation of the verdicts: how often they are wrong at a claim's edge, and how often they find real harm."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from screentest.verdict.statistics import SignTest, region_of

Draw = Callable[[np.random.Generator, tuple[int, int]], NDArray[np.float64]]
MARGIN, JUST = 1.0, 1e-6
# Each has a median of 0.
NOISES: dict[str, Draw] = {
    "normal": lambda rng, size: rng.normal(size=size),
    "heavy-tailed": lambda rng, size: rng.standard_cauchy(size),
    "skewed": lambda rng, size: rng.lognormal(size=size) - 1,
    "mostly zero": lambda rng, size: (rng.poisson(0.2, size) - rng.poisson(0.2, size)).astype(float),
    "mostly zero, one-sided": lambda rng, size: (rng.random(size) < 0.45) * rng.poisson(5, size).astype(float),
}
# A claim, the median at which it just fails, and the way in from there.
EDGES = [
    ("higher", 0, 1),
    ("lower", 0, -1),
    ("no_worse", MARGIN, -1),
    ("equivalent", MARGIN, -1),
    ("equivalent", -MARGIN, 1),
]


def shares(trials: NDArray[np.float64], claim: str, comparisons: int = 1) -> Counter[str]:
    test = SignTest(region_of(claim, MARGIN, "higher"), comparisons)
    counts = Counter(test.verdict(test.tally(row)) for row in trials.tolist())
    return Counter({verdict: count / len(trials) for verdict, count in counts.items()})


def wrong_shares(noise: str, seeds: int, trials: int) -> Iterator[float]:
    """On the edge `supported` is wrong; just inside it, `refuted` is."""
    drawn = NOISES[noise](np.random.default_rng([seeds, *noise.encode()]), (trials, seeds))
    for claim, edge, inwards in EDGES:
        yield shares(drawn + edge, claim)["supported"]
        yield shares(drawn + edge + inwards * JUST, claim)["refuted"]


def power(seeds: int, trials: int, comparisons: int = 1) -> float:
    rng = np.random.default_rng(seeds)
    pops = rng.poisson(5, (trials, seeds)) - rng.poisson(1, (trials, seeds))
    return shares(pops.astype(float), "higher", comparisons)["supported"]


if __name__ == "__main__":
    for name in NOISES:
        worst = {seeds: max(wrong_shares(name, seeds, 10_000)) for seeds in (5, 8, 12, 20)}
        print(f"{name}: most wrong verdicts, " + ", ".join(f"{share:.1%} at {n} seeds" for n, share in worst.items()))
    for seeds, among in ((8, 1), (8, 2), (12, 3)):
        print(
            f"power, 1 against 5 pops a clip, {seeds} seeds, one of {among} claims: {power(seeds, 10_000, among):.1%}"
        )
