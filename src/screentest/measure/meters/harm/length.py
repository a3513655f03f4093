"""Harm by what a variant leaves out: some of its length, or its whole picture."""

import math
from collections.abc import Iterator

from screentest.measure.harm import Sign
from screentest.measure.meter import MeasuredPair, MeasuredRender, Meter
from screentest.measure.meters.harm.scales import frames_of
from screentest.measure.meters.shape import ShapeMeter
from screentest.measure.meters.sound import SoundMeter

_SHORTER = 0.2  # a logarithm: 82% of the length
_NO_PICTURE = 10


def length_ratio(pair: MeasuredPair) -> float:
    def seconds(render: MeasuredRender) -> float:
        shape, audio = render[ShapeMeter], render[SoundMeter].audio
        return audio.seconds if audio and not shape.has_picture else shape.seconds

    return max(seconds(pair.variant), 1e-4) / max(seconds(pair.baseline), 1e-4)


class LengthMeter(Meter[None]):
    name = "length harm"

    def signs(self, pair: MeasuredPair) -> Iterator[Sign]:
        length, whole = length_ratio(pair), frames_of(pair.variant)
        text = f"The variant is shortened, to {length:.0%} of the baseline's length."
        yield Sign(kind="shortened", score=math.log(1 / length) / _SHORTER, frames=(whole[1], whole[1]), text=text)
        if pair.baseline[ShapeMeter].has_picture and not pair.variant[ShapeMeter].has_picture:
            text = "The variant has no picture, and the baseline has one."
            yield Sign(kind="lost_picture", score=_NO_PICTURE, frames=whole, text=text)
