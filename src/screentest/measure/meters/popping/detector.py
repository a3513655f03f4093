"""From frames to ranked pops."""

from collections import deque
from collections.abc import Iterable

from screentest.measure.meters.popping.candidates import Box, overlap, shared_area
from screentest.measure.meters.popping.judge import fitted_judge
from screentest.measure.meters.popping.record import Pop, Popping
from screentest.measure.meters.popping.suspects import MIN_FRAMES, Suspect, SuspectFinder
from screentest.measure.picture import Array

Size = tuple[int, int]
_LONGEST_DISSOLVE = 16  # frames
# The slow timeline needs more: much in a real scene changes over half a second.
QUICK_THRESHOLD, SLOW_THRESHOLD = 0.6, 0.75


class Sieve:
    """Takes scored suspects in the order in which they were found, and keeps the pops."""

    def __init__(self) -> None:
        self.kept: list[tuple[Suspect, float]] = []
        self._sudden: deque[tuple[int, Box]] = deque(maxlen=64)

    def add(self, suspect: Suspect, score: float) -> None:
        seen = suspect.description
        if not suspect.slow and seen.is_complete:
            self._sudden.append((seen.frame, suspect.box))
        if suspect.slow and any(
            seen.first_frame < frame <= seen.last_frame and overlap(box, suspect.box) > 0.5
            for frame, box in self._sudden
        ):
            return  # it was no dissolve, and the quick timeline has judged it with a better view
        if score >= (SLOW_THRESHOLD if suspect.slow else QUICK_THRESHOLD) and not seen.crosses_the_edge:
            self.kept.append((suspect, score))


def _is_same_event(kept: Suspect, other: Suspect) -> bool:
    if shared_area(kept.box, other.box) < 0.3 * min(box[2] * box[3] for box in (kept.box, other.box)):
        return False
    a, b = kept.description, other.description
    if kept.slow or other.slow:
        return a.first_frame <= b.last_frame and b.first_frame <= a.last_frame
    if a.is_part_of_a_longer_change and b.is_part_of_a_longer_change and a.appears == b.appears:
        return abs(a.frame - b.frame) <= _LONGEST_DISSOLVE
    return abs(a.frame - b.frame) <= (3 if a.appears == b.appears else 1)  # a blink is two events


def ranked_pops(scored: Iterable[tuple[Suspect, float]], small: Size, size: Size) -> list[Pop]:
    """One pop for each change, in the clip's own pixels, the surest first."""
    kept: list[tuple[Suspect, float]] = []

    def precedence(suspect: Suspect, score: float) -> tuple[int, float]:
        """The quick timeline knows the frame better, unless it saw only a piece of a dissolve."""
        return 1 if suspect.slow else 2 * suspect.description.is_part_of_a_longer_change, -score

    for suspect, score in sorted(scored, key=lambda each: precedence(*each)):
        if not any(_is_same_event(other, suspect) for other, _ in kept):
            kept.append((suspect, score))

    def pop(suspect: Suspect, score: float) -> Pop:
        (x, y, w, h), seen = suspect.box, suspect.description
        left, right = (round(at * size[0] / small[0]) for at in (x, x + w))
        top, bottom = (round(at * size[1] / small[1]) for at in (y, y + h))
        return Pop(
            frame=seen.frame,
            box=(left, top, right - left, bottom - top),
            kind="appear" if seen.appears else "vanish",
            score=round(score, 4),
            before_frame=seen.first_frame,
            after_frame=seen.last_frame,
            severity=round(100 * suspect.area / (small[0] * small[1]) * seen.contrast / 255, 3),
        )

    return sorted((pop(*each) for each in kept), key=lambda each: (-each.score, -each.severity))


class PopDetector:
    def __init__(self) -> None:
        self._finder = SuspectFinder()
        self._sieve = Sieve()
        self._small: Size = (0, 0)
        self._frames = 0

    @property
    def cuts(self) -> list[int]:
        return self._finder.cuts

    def add(self, small: Array, flow: Array) -> None:
        self._small, self._frames = (small.shape[1], small.shape[0]), self._frames + 1
        self._finder.add(small, flow)
        self._judge()

    def _judge(self) -> None:
        if suspects := self._finder.found:
            for suspect, score in zip(suspects, fitted_judge().scores(suspects), strict=True):
                self._sieve.add(suspect, score)
            suspects.clear()

    def finish(self, size: Size) -> Popping:
        if self._frames < MIN_FRAMES:
            return Popping(absent=f"a pop takes at least {MIN_FRAMES} frames to see")
        self._finder.finish()
        self._judge()
        events = ranked_pops(self._sieve.kept, self._small, size)
        return Popping(count=len(events), severity=round(sum(event.severity for event in events), 3), events=events)
