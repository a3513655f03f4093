"""Keys, words and numbers, in the ways that people type them."""

import re
from collections.abc import Callable
from decimal import Decimal

from screentest.experiment.limits import MAX_RENDERS

INVISIBLE = "\u00ad\u200b-\u200f\u2060\ufeff"
_SEEDS = re.compile(r"([0-9]{1,20})(?: *(?:-|–|—|\.\.\.?|…|to) *([0-9]{1,20}))?")
_SEEDS_WANTED = "give a count such as 12, a range such as 1-8, or a list of whole numbers from 0 up such as [1, 2, 3]"


def keyword(text: object) -> object:
    """`No worse` and `no-worse` are both `no_worse`."""
    return re.sub(r"[\s-]+", "_", text.strip().lower()) if isinstance(text, str) else text


def with_plain_spaces(text: str) -> str:
    """Text that is pasted from a web page or a word processor brings other spaces, and characters of no width."""
    return re.sub(r"[^\S\n]", " ", re.sub(f"[{INVISIBLE}]", "", text).expandtabs(4))


class Percentage(float):
    """A share that was written with a per cent sign, which only some metrics can take."""


def number_or_percentage(value: object, validate: Callable[[object], float]) -> float:
    if isinstance(value, str) and (found := re.fullmatch(r"([0-9]*\.?[0-9]+)\s*%", value)):
        # In decimal, so that 7% is the very same claim as 0.07.
        return Percentage(validate(str(Decimal(found[1]) / 100)))
    return validate(value)


def _seed_range(item: object) -> range:
    if not (isinstance(item, str) and (found := _SEEDS.fullmatch(item))):
        raise ValueError(_SEEDS_WANTED)
    first, last = int(found[1]), int(found[2] or found[1])
    if not first <= last < 2**64:
        raise ValueError(_SEEDS_WANTED)
    return range(first, last + 1)


def _within_limit(count: int) -> int:
    if not 1 <= count <= MAX_RENDERS:
        raise ValueError(f"{count:,} seeds; give at least 1, and stay within the limit of {MAX_RENDERS:,} renders")
    return count


def count_or_seeds(value: object) -> int | list[int]:
    if isinstance(value, str):
        if re.fullmatch(r"[0-9]{1,20}", value):
            return _within_limit(int(value))
        if re.fullmatch(r"[0-9]{1,3}(,[0-9]{3})+", value):
            raise ValueError(f"{value} may be a count or a list; write a count with no comma, or a list in [ ]")
        value = [item.strip() for item in value.split(",")]
    ranges = [_seed_range(item) for item in (value if isinstance(value, list) else [value])]
    _within_limit(sum(each.stop - each.start for each in ranges))
    seeds = [seed for each in ranges for seed in each]
    if len(set(seeds)) < len(seeds):
        raise ValueError("a seed is listed twice")
    return seeds
