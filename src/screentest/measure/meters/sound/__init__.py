"""A clip's soundtrack, and a pair's two beside each other."""

from screentest.measure.meter import (
    ClipMeter,
    Figures,
    MeasuredPair,
    MeasuredRender,
)
from screentest.measure.meters.sound.change import sound_change
from screentest.measure.meters.sound.track import SoundMeasurement, measure_sound
from screentest.measure.metric import Metric, Value
from screentest.media.decode import sound
from screentest.store.records import Record


class Soundtrack(Record):
    audio: SoundMeasurement | None


class SoundMeter(ClipMeter[Soundtrack]):
    name, version, result = "sound", 1, Soundtrack
    needs_picture = False
    metrics = (
        Metric("audio_rms_ratio", "audio RMS", "ratio", "either", of_twins=1, is_share=True, is_heard=True),
        Metric("loudness_change_lu", "loudness in LU", "LU", "either", of_twins=0, is_heard=True),
        Metric("spectral_distance_db", "spectral distance in dB", "dB", of_twins=0, kind="distance", is_heard=True),
    )

    def finish(self, render: MeasuredRender) -> Soundtrack:
        return Soundtrack(audio=measure_sound(sound(render.clip)))

    def of_pair(self, pair: MeasuredPair) -> Figures:
        change = sound_change(pair.baseline[self].audio, pair.variant[self].audio)
        return {name: Value(value, change.absent.get(name)) for name, value in change}
