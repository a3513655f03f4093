"""How many seeds may disagree with a verdict, so that chance alone gives it at most `alpha` of the time.

`dissent` is the chance that a seed disagrees when the verdict only just fails to be true: a half for a median.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from itertools import accumulate


def ways(n: int) -> Iterator[int]:
    """Yield math.comb(n, k) for each k from 0. Taking each from the last stays quick for thousands of seeds."""
    return accumulate(range(n), lambda before, k: before * (n - k) // (k + 1), initial=1)


@cache
def at_one_look(n: int, alpha: float, dissent: float = 0.5) -> int:
    """It is -1 if n is too few for any verdict."""
    # The sums are whole numbers, so they stay exact where a power of the chance would underflow.
    against, of = Fraction(dissent).limit_denominator(1000).as_integer_ratio()
    terms = (each * against**k * (of - against) ** (n - k) for k, each in enumerate(ways(n)))
    return next(k for k, total in enumerate(accumulate(terms)) if total / of**n > alpha) - 1


@cache
def at_every_look(most: int, alpha: float, dissent: float = 0.5) -> tuple[int, ...]:
    """This has it for each count of seeds from 0 to `most`, where the first crossing ends the trial.

    After n seeds, the chance of having crossed is within alpha * sqrt(n / most).
    """
    undecided, crossed, allowed = [1.0], 0.0, [-1]  # `undecided` has the chance of each count of dissenters
    for n in range(1, most + 1):
        undecided = [a * (1 - dissent) + b * dissent for a, b in zip([*undecided, 0], [0, *undecided], strict=True)]
        k = allowed[-1]
        while crossed + undecided[k + 1] <= alpha * math.sqrt(n / most):
            k += 1
            crossed, undecided[k] = crossed + undecided[k], 0
        allowed.append(k)
    return tuple(allowed)
