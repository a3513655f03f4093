"""Sound that is loud enough, but has nothing in it. It is what a model that has diverged decodes to."""

from statistics import quantiles

from screentest.measure.meters.sound.track import SoundMeasurement

_STEADY_LU, _BROAD_DB, _BROAD_SHARE = 1.5, 30, 0.75
_FIRST_FULL_WINDOW = 3  # momentary loudness takes 0.4 s
_STUCK = 0.9  # of the peak; the RMS of a sine is 0.71


def is_hiss(sound: SoundMeasurement) -> bool:
    """Such noise fills the spectrum, and its level never moves."""
    levels = [level for level in sound.momentary_lufs[_FIRST_FULL_WINDOW:] if level is not None]
    if len(levels) < 2:
        return False
    low, *_, high = quantiles(levels, n=10, method="inclusive")
    filled = sum(level > max(sound.spectrum_db) - _BROAD_DB for level in sound.spectrum_db)
    return high - low < _STEADY_LU and filled >= _BROAD_SHARE * len(sound.spectrum_db)


def is_stuck(sound: SoundMeasurement) -> bool:
    """Samples that overflowed, or were not numbers, are all saved at one level."""
    return bool(sound.audible_s) and sound.rms > _STUCK * sound.peak
