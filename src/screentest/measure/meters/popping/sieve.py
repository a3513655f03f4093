"""Judges suspects, and keeps one for each change: the pops, and the best of the rest."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from screentest.measure.meters.popping.candidates import Box, overlap, shared_area
from screentest.measure.meters.popping.cues import Description
from screentest.measure.meters.popping.glance import log
from screentest.measure.meters.popping.judge import Judge, Role
from screentest.measure.meters.popping.record import Pop, Popping
from screentest.measure.meters.popping.suspects import Suspect

Size = tuple[int, int]
MOST_SUSPECTS = 10
# The slow timeline needs more: much in a real scene changes over half a second.
QUICK_THRESHOLD, SLOW_THRESHOLD = 0.6, 0.75
MOVING_THRESHOLD = 0.35  # benchmarks/popping/fit_moving.py chooses it.
_WEIGHTY_SCORE = 0.1
_RELIT = log(0.1, 0.02)  # A change of exposure by a tenth changes the amount of every colour.
_LONGEST_DISSOLVE = 16  # frames
_NEAR_FRAMES = 4
_KEPT_DOUBTFUL = 6 * MOST_SUSPECTS  # Several often show one change.


@dataclass(frozen=True, eq=False)
class _Judged:
    suspect: Suspect
    score: float
    is_a_piece: bool = False
    """It is a part of a longer change."""

    def as_pop(self, small: Size, size: Size) -> Pop:
        (x, y, w, h), seen = self.suspect.box, self.suspect.seen
        left, right = (round(at * size[0] / small[0]) for at in (x, x + w))
        top, bottom = (round(at * size[1] / small[1]) for at in (y, y + h))
        return Pop(
            frame=seen.frame,
            box=(left, top, right - left, bottom - top),
            kind="appear" if seen.appears else "vanish",
            score=round(self.score, 4),
            before_frame=seen.first_frame,
            after_frame=seen.last_frame,
            severity=round(100 * self.suspect.area / (small[0] * small[1]) * seen.contrast / 255, 3),
        )


def _share_a_place(a: Suspect, b: Suspect) -> bool:
    return shared_area(a.box, b.box) >= 0.3 * min(box[2] * box[3] for box in (a.box, b.box))


def _is_same_plain_pop(kept: _Judged, other: _Judged) -> bool:
    if not _share_a_place(kept.suspect, other.suspect):
        return False
    a, b = kept.suspect.seen, other.suspect.seen
    if kept.suspect.slow or other.suspect.slow:
        return a.first_frame <= b.last_frame and b.first_frame <= a.last_frame
    if kept.is_a_piece and other.is_a_piece and a.appears == b.appears:
        return abs(a.frame - b.frame) <= _LONGEST_DISSOLVE
    return abs(a.frame - b.frame) <= (3 if a.appears == b.appears else 1)  # a blink is two events


def _is_near(kept: _Judged, other: _Judged) -> bool:
    """A thing that moves has no steady states, so its frame and kind are too rough to tell two changes apart."""
    a, b = kept.suspect.seen, other.suspect.seen
    in_time = abs(a.frame - b.frame) <= _NEAR_FRAMES or (
        a.first_frame <= b.last_frame and b.first_frame <= a.last_frame
    )
    return (in_time and _share_a_place(kept.suspect, other.suspect)) or _is_same_plain_pop(kept, other)


def _may_have_flown_in(suspect: Suspect, small: Size) -> bool:
    """Whether it starts or stops at a pace that would take it over the nearest edge in one frame."""
    x, y, w, h = suspect.box
    return log(min(x, y, small[0] - x - w, small[1] - y - h), 0.1) < suspect.seen.cues["swerve"]


def _distinct(
    judged: Iterable[_Judged], is_same: Callable[[_Judged, _Judged], bool], known: Sequence[_Judged] = ()
) -> list[_Judged]:
    kept = list(known)
    for each in judged:
        if not any(is_same(other, each) for other in kept):
            kept.append(each)
    return kept[len(known) :]


def _best_first(judged: Iterable[_Judged]) -> list[_Judged]:
    return sorted(judged, key=lambda each: -each.score)


def _precedence(each: _Judged) -> tuple[int, float]:
    """The quick timeline knows the frame better, unless it saw only a piece of a dissolve."""
    return 1 if each.suspect.slow else 2 if each.is_a_piece else 0, -each.score


class Sieve:
    """Takes suspects in the order in which they were found."""

    def __init__(self, judge: Callable[[Role], Judge], moving_threshold: float = MOVING_THRESHOLD) -> None:
        self._judge, self._moving_threshold = judge, moving_threshold
        self._plain: list[_Judged] = []
        self._moving: list[_Judged] = []
        self._doubtful: list[_Judged] = []
        self._sudden: deque[tuple[int, Box]] = deque(maxlen=64)

    def add(self, suspect: Suspect) -> None:
        if suspect.slow:
            self._add_slow(suspect)
        elif isinstance(seen := suspect.seen, Description):
            self._add_quick(suspect, seen)
        else:
            self._doubt(_Judged(suspect, self._judge("screen").score(seen.cues)))

    def _add_quick(self, suspect: Suspect, seen: Description) -> None:
        if seen.is_complete:
            self._sudden.append((seen.frame, suspect.box))
        plain, moving = (
            _Judged(suspect, judge.score(seen.cues), seen.is_part_of_a_longer_change)
            for judge in (self._judge("plain"), self._judge("moving"))
        )
        is_relit = seen.cues["exposure_change"] > _RELIT
        if plain.score >= QUICK_THRESHOLD and not seen.crosses_the_edge:
            self._plain.append(plain)
        elif moving.score >= self._moving_threshold and not seen.crosses_the_edge and not is_relit:
            self._moving.append(moving)
        else:
            self._doubt(moving)

    def _add_slow(self, suspect: Suspect) -> None:
        """A doubtful dissolve is dropped: in real clips, such ones crowd out the true pops."""
        if not isinstance(seen := suspect.seen, Description) or seen.crosses_the_edge:
            return
        within = (box for frame, box in self._sudden if seen.first_frame < frame <= seen.last_frame)
        if any(overlap(box, suspect.box) > 0.5 for box in within):
            return  # It was no dissolve, and the quick timeline has judged it with a better view.
        if (score := self._judge("plain").score(seen.cues)) >= SLOW_THRESHOLD:
            self._plain.append(_Judged(suspect, score, seen.is_part_of_a_longer_change))

    def _doubt(self, judged: _Judged) -> None:
        self._doubtful = _best_first([*self._doubtful, self._short_of_sure(judged)])[:_KEPT_DOUBTFUL]

    def _short_of_sure(self, judged: _Judged) -> _Judged:
        """One that a rule has set aside must not outscore the events."""
        return replace(judged, score=min(judged.score, self._moving_threshold - 0.01))

    def popping(self, small: Size, size: Size) -> Popping:
        """Gives boxes in the pixels of a clip of this size."""
        sure = _distinct(sorted(self._plain, key=_precedence), _is_same_plain_pop)
        flown = [each for each in self._moving if _may_have_flown_in(each.suspect, small)]
        sure += _distinct(_best_first(each for each in self._moving if each not in flown), _is_near, sure)
        events = sorted((each.as_pop(small, size) for each in sure), key=lambda pop: (-pop.score, -pop.severity))
        doubtful = _distinct(_best_first([*map(self._short_of_sure, flown), *self._doubtful]), _is_near, sure)
        others = [each.as_pop(small, size) for each in doubtful[:MOST_SUSPECTS]]
        # Most real pops fall short of the threshold, and together they still tell a clip with pops from a clean one.
        weighty = (pop.score * pop.severity for pop in others if pop.score >= _WEIGHTY_SCORE)
        severity = sum(pop.severity for pop in events) + sum(weighty)
        suspects = [*events, *others][:MOST_SUSPECTS]
        return Popping(count=len(events), severity=round(severity, 3), events=events, suspects=suspects)
