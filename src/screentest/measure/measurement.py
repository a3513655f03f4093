"""A clip's and a pair's measurements in full, as the JSON and the report show them."""

from screentest.measure.harm import Harm, harm_of
from screentest.measure.meter import NO_PICTURE, MeasuredPair, MeasuredRender, Numbers
from screentest.measure.meters.distance import Distance, distance_of
from screentest.measure.meters.faults import Fault, FaultMeter
from screentest.measure.meters.look import Look, LookMeter, Shifts, look_findings, shifts_of
from screentest.measure.meters.popping import PopMeter, PopsAndCuts
from screentest.measure.meters.popping.record import Popping
from screentest.measure.meters.shape import Shape, ShapeMeter
from screentest.measure.meters.sound import SoundMeter
from screentest.measure.meters.sound.change import SoundChange, sound_change, sound_findings
from screentest.measure.meters.sound.track import SoundMeasurement


class ClipMeasurement(Shape):
    popping: Popping
    faults: list[Fault]
    cuts: list[int]
    look: Look | None
    audio: SoundMeasurement | None
    metrics: Numbers

    @property
    def seconds(self) -> float:
        return self.audio.seconds if self.audio and not self.has_picture else self.frames / self.fps


class PairMeasurement(SoundChange, Distance):
    """A figure that could not be measured is None, and `absent` says why."""

    shifts: Shifts | None
    harm: Harm
    findings: list[str]
    metrics: Numbers

    @property
    def identical(self) -> bool:
        return self.video_identical is not False and self.audio_identical is not False


def clip_measurement(render: MeasuredRender, metrics: Numbers) -> ClipMeasurement:
    shape = render[ShapeMeter]
    pops = render[PopMeter] if shape.has_picture else PopsAndCuts(popping=Popping(absent=NO_PICTURE), cuts=[])
    look = render[LookMeter].look if shape.has_picture else None
    parts = shape, pops, render[FaultMeter], render[SoundMeter]
    return ClipMeasurement(**dict(field for part in parts for field in part), look=look, metrics=metrics)


def pair_measurement(pair: MeasuredPair, metrics: Numbers) -> PairMeasurement:
    sounds = pair.baseline[SoundMeter].audio, pair.variant[SoundMeter].audio
    distance, heard = distance_of(pair), sound_change(*sounds)
    shifts = None if "shifts" in distance.absent else shifts_of(pair)
    seen = look_findings(shifts) if shifts else ()
    findings = [f"The variant {finding}." for finding in (*seen, *sound_findings(*sounds, heard))]
    fields = {**dict(distance), **dict(heard), "absent": distance.absent | heard.absent}
    return PairMeasurement(**fields, shifts=shifts, harm=harm_of(pair.signs), findings=findings, metrics=metrics)
