"""Which of many figures lean one way across seeds, by more than chance lets any of them."""

import numpy as np
from numpy.typing import NDArray

from screentest.verdict.statistics import ALPHA

_MOST_ENUMERATED, _DRAWS = 12, 4096


def _swaps(units: int) -> NDArray[np.float64]:
    """Each row swaps the arms of some units. The first swaps none."""
    if units <= _MOST_ENUMERATED:
        return 1.0 - 2 * (np.arange(2**units)[:, None] >> np.arange(units) & 1)
    drawn = np.random.default_rng(0).choice([1.0, -1.0], (_DRAWS, units))
    drawn[0] = 1
    return drawn


def consistent(leans: NDArray[np.float64], least_sums: NDArray[np.float64]) -> NDArray[np.bool_]:
    """`leans` has a row for each independent unit and a column for each figure, whose sum must reach `least_sums`.

    Swapping a harmless variant with its baseline only turns the signs of that row. Each figure is held against the
    strongest of all under every such swap, so the chance of calling any consistent is at most ALPHA.
    """
    swaps = _swaps(len(leans))
    sizes, signs = swaps @ leans / least_sums, np.sign(leans)
    agreement = swaps @ signs / np.sqrt(np.maximum(1, np.abs(signs).sum(axis=0)))
    # Size only breaks ties, so that one wild seed decides nothing.
    strengths = np.where(sizes >= 1, agreement + 1e-3 * np.log(np.maximum(1, sizes)), 0).round(9)
    by_chance = (strengths.max(axis=1, initial=0)[:, None] >= strengths[0]).mean(axis=0)
    found: NDArray[np.bool_] = by_chance <= ALPHA
    return found
