"""Picks which settings to look at. It reads only the screen's seeds, and what it sees is never evidence."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

Line = Sequence[str]
"""These are arms that differ in one numeric factor alone, in its order."""
_FIRST_LOOKS, _LOOKS, _LOOKS_A_FURTHER_LINE = 5, 10, 3


def _number(text: str) -> float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None


def lines_of(settings: Mapping[str, tuple[str, Mapping[str, str]]]) -> list[Line]:
    """Takes each arm's plain name and setting. The lines run along the numeric factor with the most levels."""
    levels = defaultdict(set)
    for name, value in (factor for _, setting in settings.values() for factor in setting.items()):
        levels[name].add(_number(value))
    axis = max((name for name in levels if None not in levels[name]), key=lambda name: len(levels[name]), default="")
    lines = defaultdict(list)
    for arm, (plain, setting) in settings.items():
        lines[plain, *(factor for factor in setting.items() if factor[0] != axis)].append(arm)
    return [sorted(line, key=lambda arm: float(settings[arm][1].get(axis, 0))) for line in lines.values()]


def most_looks(lines: Sequence[Line]) -> int:
    return min(sum(map(len, lines)), _LOOKS + _LOOKS_A_FURTHER_LINE * (len(lines) - 1))


def first_looks(lines: Sequence[Line]) -> list[str]:
    """A single line is looked at all along, since harm need not rise with its factor. Of several, the ends are."""
    count = _FIRST_LOOKS if len(lines) == 1 else 2
    places = ((line, round(n * (len(line) - 1) / (count - 1))) for line in lines for n in range(count))
    return list(dict.fromkeys(line[place] for line, place in places))


@dataclass(frozen=True)
class Glimpse:
    is_safe: bool
    cost: float | None
    """Lower is better. A setting that ran out of memory has none."""
    is_out_of_memory: bool = False


def best_of(seen: Mapping[str, Glimpse]) -> str | None:
    costs = {arm: each.cost for arm, each in seen.items() if each.is_safe and each.cost is not None}
    return min(costs, key=costs.__getitem__, default=None)


@dataclass(frozen=True)
class _Gap:
    middle: str
    hope: float
    """This is the lower cost of its two ends."""
    has_edge: bool
    """One end is safe and the other is not."""
    width: int


def _gaps(line: Line, seen: Mapping[str, Glimpse], best: str | None) -> Iterator[_Gap]:
    """Yields the stretches of unseen settings that may hold a better one."""
    places = [place for place, arm in enumerate(line) if arm in seen]
    costs = {place: -math.inf if (cost := seen[line[place]].cost) is None else cost for place in places}
    to_beat = math.inf if best is None else seen[best].cost or 0
    is_peak = best in line[1:-1] and min(costs.values()) >= to_beat
    for low, high in pairwise(places):
        hope, ends = min(costs[low], costs[high]), (seen[line[low]], seen[line[high]])
        if all(end.is_out_of_memory for end in ends):
            continue
        if high - low > 1 and (hope < to_beat or (is_peak and hope == to_beat)):
            yield _Gap(line[(low + high) // 2], hope, ends[0].is_safe != ends[1].is_safe, high - low)


def next_looks(lines: Sequence[Line], seen: Mapping[str, Glimpse]) -> list[str]:
    """Bisects towards each edge of the safe settings first. Then it looks for safe ones among the unsafe."""
    gaps = [gap for line in lines for gap in _gaps(line, seen, best_of(seen))]
    edges = sorted((gap for gap in gaps if gap.has_edge), key=lambda gap: gap.hope)[:2]
    widest = sorted(gaps, key=lambda gap: (-gap.width, gap.hope))[:2]
    return [gap.middle for gap in edges or widest[: max(0, most_looks(lines) - len(seen))]]
