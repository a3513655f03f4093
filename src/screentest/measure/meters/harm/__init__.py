"""A pair's harm as metrics: the score of each kind, and the worst of them all."""

from screentest.measure.harm import KINDS, harm_of
from screentest.measure.meter import NO_PICTURE, Figures, MeasuredPair, Meter
from screentest.measure.meters.harm.colour import ColourMeter
from screentest.measure.meters.harm.hearing import HearingMeter
from screentest.measure.meters.harm.length import LengthMeter
from screentest.measure.meters.harm.motion import MotionMeter
from screentest.measure.meters.harm.pops import PopHarmMeter
from screentest.measure.meters.harm.seams import SeamMeter
from screentest.measure.meters.harm.texture import TextureMeter
from screentest.measure.metric import Metric, Value

__all__ = [
    "ColourMeter",
    "HarmMeter",
    "HearingMeter",
    "LengthMeter",
    "MotionMeter",
    "PopHarmMeter",
    "SeamMeter",
    "TextureMeter",
]
_WHY_NOT = {
    "sound_level": "the baseline has no sound",
    "sound_offset": "the two do not have the same sound, which the offset is told from",
    "clicks": "a clip has no sound",
}


class HarmMeter(Meter[None]):
    name = "harm"
    metrics = (
        Metric("harm", "harm", "score", of_twins=0, kind="harm"),
        *(
            Metric(f"harm.{kind}", f"harm by {words}", "score", of_twins=0, kind="harm")
            for kind, words in KINDS.items()
        ),
    )

    def of_pair(self, pair: MeasuredPair) -> Figures:
        if not pair.signs:
            return {}
        harm = harm_of(pair.signs)
        unseen = (
            "a clip is too short" if pair.baseline.clip.has_picture and pair.variant.clip.has_picture else NO_PICTURE
        )
        by_kind = {f"harm.{kind}": Value(harm.kinds.get(kind), _WHY_NOT.get(kind, unseen)) for kind in KINDS}
        return {"harm": harm.score, **by_kind}
