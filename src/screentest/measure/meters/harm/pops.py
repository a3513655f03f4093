"""Pops as harm: more of them than another take would have, or a sure one where the baseline has nothing."""

from collections.abc import Iterator

from screentest.measure.harm import Sign
from screentest.measure.meter import MeasuredPair, Meter
from screentest.measure.meters.harm.scales import frames_of, shows_the_same
from screentest.measure.meters.popping import PopMeter
from screentest.measure.meters.popping.candidates import shared_area
from screentest.measure.meters.popping.record import Pop

_MORE_POPS = 3  # the detector's false alarms seldom differ by as many
_SURE, _NEAR_FRAMES = 0.95, 4


def _is_echoed(pop: Pop, other: Pop) -> bool:
    is_near = abs(pop.frame - other.frame) <= _NEAR_FRAMES and shared_area(pop.box, other.box) > 0
    return is_near and other.score > pop.score / 5


class PopHarmMeter(Meter[None]):
    name = "pop harm"

    def signs(self, pair: MeasuredPair) -> Iterator[Sign]:
        ours, theirs = pair.baseline[PopMeter].popping, pair.variant[PopMeter].popping
        if ours.count is None or theirs.count is None:
            return
        score = (theirs.count - ours.count) / (_MORE_POPS + min(ours.count, theirs.count))
        new = [
            pop for pop in theirs.events if not any(_is_echoed(pop, each) for each in (*ours.events, *ours.suspects))
        ]
        if (sure := sum(pop.score >= _SURE for pop in new)) and shows_the_same(pair):
            score = max(score, (1 + sure) / 2)
        at = [pop.frame for pop in theirs.events] or frames_of(pair.variant)
        pops = "1 pop" if theirs.count == 1 else f"{theirs.count} pops"
        text = f"The variant has {pops} in frames {min(at)} to {max(at)}, and the baseline {ours.count}."
        yield Sign(kind="popping", score=score, frames=(min(at), max(at)), text=text)
