"""How a variant's sound differs from its baseline's, in figures and in words."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from screentest.measure.meters.sound.track import SoundMeasurement, decibels
from screentest.store.records import Record

_NOTABLE_RMS_RATIO, _NOTABLE_BAND_DB, _NOTABLE_SPECTRUM_DB = 1.1, 3, 3
_SPECTRUM_RANGE_DB, _BAND_RANGE_DB = 45, 30  # under the whole sound's level; what is quieter is masked


class SoundChange(Record):
    audio_identical: bool | None = None
    audio_rms_ratio: float | None = None
    loudness_change_lu: float | None = None
    band_changes_db: dict[str, float] | None = None
    spectral_distance_db: float | None = None
    absent: dict[str, str] = {}


def _shape_db(levels_db: Sequence[float], sound: SoundMeasurement, range_db: float) -> Any:
    """Levels are taken against the whole sound's, so that a change of volume is no change of shape."""
    return np.maximum(np.array(levels_db) - decibels(sound.rms**2), -range_db)


def _sound_figures(a: SoundMeasurement | None, b: SoundMeasurement | None) -> tuple[dict[str, Any], str]:
    """Returns the figures that can be had, and why the rest cannot."""
    if not (a and b):
        return {}, f"the {'variant' if a else 'baseline'} has no sound" if a or b else "neither clip has sound"
    if not a.audible_s:
        return {}, "the baseline is silent"
    figures: dict[str, Any] = {"audio_rms_ratio": round(b.rms / a.rms, 4)}
    if not b.audible_s:
        return figures, "the variant is silent"
    ours, theirs = (_shape_db(sound.spectrum_db, sound, _SPECTRUM_RANGE_DB) for sound in (a, b))
    figures["spectral_distance_db"] = round(float(np.sqrt(np.mean((theirs - ours) ** 2))), 2)
    figures["band_changes_db"] = {name: round(b.bands_db[name] - a.bands_db[name], 2) for name in a.bands_db}
    if a.loudness_lufs is not None and b.loudness_lufs is not None:
        figures["loudness_change_lu"] = round(b.loudness_lufs - a.loudness_lufs, 2)
    return figures, "a soundtrack is too short or too quiet to have a loudness"


def sound_change(a: SoundMeasurement | None, b: SoundMeasurement | None) -> SoundChange:
    figures, why_not = _sound_figures(a, b)
    if a or b:
        figures["audio_identical"] = a == b
    lacking = (name for name in SoundChange.model_fields if name not in (*figures, "absent"))
    return SoundChange(**figures, absent=dict.fromkeys(lacking, why_not))


def sound_findings(a: SoundMeasurement | None, b: SoundMeasurement | None, change: SoundChange) -> Iterator[str]:
    if not (a and b):
        if a or b:
            yield "has no soundtrack" if a else "has a soundtrack, which the baseline lacks"
        return
    if (ratio := change.audio_rms_ratio) is not None and not 1 / _NOTABLE_RMS_RATIO < ratio < _NOTABLE_RMS_RATIO:
        yield f"is {'louder' if ratio > 1 else 'quieter'}: {ratio:.1%} of the baseline's RMS"
    if change.band_changes_db and change.spectral_distance_db is not None:
        ours, theirs = (_shape_db(list(sound.bands_db.values()), sound, _BAND_RANGE_DB) for sound in (a, b))
        for (name, moved), shaped in zip(change.band_changes_db.items(), theirs - ours, strict=True):
            if min(abs(moved), abs(shaped)) >= _NOTABLE_BAND_DB:
                yield f"has {abs(moved):.1f} dB {'more' if moved > 0 else 'less'} in its {name} band"
        if change.spectral_distance_db >= _NOTABLE_SPECTRUM_DB:
            yield f"sounds different: the spectra are {change.spectral_distance_db:.1f} dB apart"
    for gap in b.dropouts:
        if not any(abs(other.start_s - gap.start_s) < 0.1 for other in a.dropouts):
            yield f"loses its sound for {gap.seconds:.2f} s at {gap.start_s:.2f} s"
