"""From frames to ranked pops."""

from screentest.measure.meters.popping.glance import Glance
from screentest.measure.meters.popping.judge import fitted_judge
from screentest.measure.meters.popping.record import Popping
from screentest.measure.meters.popping.sieve import Sieve, Size
from screentest.measure.meters.popping.suspects import MIN_FRAMES, SuspectFinder
from screentest.measure.picture import Array

# It spares about two close looks in three, and costs about one planted pop in a hundred.
SCREEN_THRESHOLD = 0.015


def is_promising(glance: Glance) -> bool:
    return fitted_judge("screen").score(glance.cues) >= SCREEN_THRESHOLD


class PopDetector:
    def __init__(self) -> None:
        self._finder = SuspectFinder(is_promising)
        self._sieve = Sieve(fitted_judge)
        self._small: Size = (0, 0)
        self._frames = 0

    @property
    def cuts(self) -> list[int]:
        return self._finder.cuts

    def add(self, small: Array, flow: Array) -> None:
        self._small, self._frames = (small.shape[1], small.shape[0]), self._frames + 1
        self._finder.add(small, flow)
        self._sift()

    def _sift(self) -> None:
        for suspect in self._finder.found:
            self._sieve.add(suspect)
        self._finder.found.clear()

    def finish(self, size: Size) -> Popping:
        if self._frames < MIN_FRAMES:
            return Popping(absent=f"a pop takes at least {MIN_FRAMES} frames to see")
        self._finder.finish()
        self._sift()
        return self._sieve.popping(self._small, size)
