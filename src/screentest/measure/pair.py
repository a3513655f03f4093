"""What two measured clips say about each other, in figures and in words."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from screentest.measure.distance import DistanceMeter
from screentest.measure.records import ClipMeasurement, Drift, PairMeasurement, Reading, Shifts, SoundMeasurement
from screentest.measure.sound import decibels

_PICTURE_FIGURES = ("reading", "psnr_db", "ssim", "mean_abs_diff", "pct_over_8", "drift")
_SOUND_FIGURES = ("audio_rms_ratio", "loudness_change_lu", "band_changes_db", "spectral_distance_db")
_SAME_TAKE = 0.85  # likeness
_NOTABLE_LIGHTNESS, _NOTABLE_TINT, _NOTABLE_RATIO = 3, 2, 1.15
_NOTABLE_RMS_RATIO, _NOTABLE_BAND_DB, _NOTABLE_SPECTRUM_DB = 1.1, 3, 3
_SPECTRUM_RANGE_DB, _BAND_RANGE_DB = 45, 30  # under the whole sound's level; what is quieter is masked


def _mismatch(a: ClipMeasurement, b: ClipMeasurement) -> str | None:
    differences = [
        f"size ({a.width}x{a.height} and {b.width}x{b.height})" * ((a.width, a.height) != (b.width, b.height)),
        f"length ({a.frames} and {b.frames} frames)" * (a.frames != b.frames),
        f"rate ({a.fps:g} and {b.fps:g} frames a second)" * (not math.isclose(a.fps, b.fps, rel_tol=0.002)),
    ]
    return "the clips differ in " + " and ".join(filter(None, differences)) if any(differences) else None


def _drift(likeness: Sequence[float]) -> Drift:
    quarter = max(1, len(likeness) // 4)
    end = fmean(likeness[-quarter:])
    # The frame that best divides alike from apart.
    parting = int(np.argmax(np.cumsum([0, *(np.array(likeness) - _SAME_TAKE)])))
    return Drift(
        start=round(fmean(likeness[:quarter]), 3),
        end=round(end, 3),
        parts_at_frame=parting if end < _SAME_TAKE else None,
    )


def _reading(distance: DistanceMeter, drift: Drift) -> Reading:
    if distance.identical:
        return "identical"
    if min(drift.end, fmean(distance.per_frame.likeness)) >= _SAME_TAKE:
        return "the same take"
    return "drifted" if drift.start >= _SAME_TAKE else "another take"


def _shifts(a: ClipMeasurement, b: ClipMeasurement) -> Shifts:
    ours, theirs, same_size = a.look, b.look, (a.width, a.height) == (b.width, b.height)
    return Shifts(
        lightness=round(theirs.lightness - ours.lightness, 2),
        green_red=round(theirs.green_red - ours.green_red, 2),
        blue_yellow=round(theirs.blue_yellow - ours.blue_yellow, 2),
        contrast_ratio=round(theirs.contrast / ours.contrast, 3) if ours.contrast else None,
        sharpness_ratio=round(theirs.sharpness / ours.sharpness, 3) if ours.sharpness and same_size else None,
    )


def _look_findings(shifts: Shifts) -> Iterator[str]:
    if abs(shifts.lightness) >= _NOTABLE_LIGHTNESS:
        yield f"is {'lighter' if shifts.lightness > 0 else 'darker'} (L* {shifts.lightness:+.1f})"
    if math.hypot(shifts.green_red, shifts.blue_yellow) >= _NOTABLE_TINT:
        quadrant = round(math.atan2(shifts.blue_yellow, shifts.green_red) / (math.pi / 2))
        colour = ("red", "yellow", "green", "blue")[quadrant]
        yield f"has a {colour} cast (a* {shifts.green_red:+.1f}, b* {shifts.blue_yellow:+.1f})"
    for name, ratio in (("contrast", shifts.contrast_ratio), ("sharpness", shifts.sharpness_ratio)):
        if ratio is not None and not 1 / _NOTABLE_RATIO < ratio < _NOTABLE_RATIO:
            yield f"has {ratio:.0%} of the baseline's {name}"


def _shape_db(levels_db: Sequence[float], sound: SoundMeasurement, range_db: float) -> Any:
    """Levels against the whole sound's, so that a change of volume is no change of shape."""
    return np.maximum(np.array(levels_db) - decibels(sound.rms**2), -range_db)


def _sound_figures(a: SoundMeasurement | None, b: SoundMeasurement | None) -> tuple[dict[str, Any], str]:
    """The figures that can be had, and why the rest cannot."""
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


def _sound_findings(a: SoundMeasurement | None, b: SoundMeasurement | None, figures: dict[str, Any]) -> Iterator[str]:
    if not (a and b):
        yield from ["has no soundtrack"] * bool(a) + ["has a soundtrack, which the baseline lacks"] * bool(b)
        return
    if not 1 / _NOTABLE_RMS_RATIO < (ratio := figures.get("audio_rms_ratio", 1)) < _NOTABLE_RMS_RATIO:
        yield f"is {'louder' if ratio > 1 else 'quieter'}: {ratio:.1%} of the baseline's RMS"
    if "spectral_distance_db" in figures:
        ours, theirs = (_shape_db(list(sound.bands_db.values()), sound, _BAND_RANGE_DB) for sound in (a, b))
        for (name, change), shaped in zip(figures["band_changes_db"].items(), theirs - ours, strict=True):
            if min(abs(change), abs(shaped)) >= _NOTABLE_BAND_DB:
                yield f"has {abs(change):.1f} dB {'more' if change > 0 else 'less'} in its {name} band"
        if figures["spectral_distance_db"] >= _NOTABLE_SPECTRUM_DB:
            yield f"sounds different: the spectra are {figures['spectral_distance_db']:.1f} dB apart"
    for gap in b.dropouts:
        if not any(abs(other.start_s - gap.start_s) < 0.1 for other in a.dropouts):
            yield f"loses its sound for {gap.seconds:.2f} s at {gap.start_s:.2f} s"


def compare_measured(a: ClipMeasurement, b: ClipMeasurement, distance: DistanceMeter) -> PairMeasurement:
    figures: dict[str, Any] = {"video_identical": False, "shifts": _shifts(a, b)}
    if mismatch := _mismatch(a, b):
        reasons = dict.fromkeys(_PICTURE_FIGURES, mismatch)
    else:
        drift = _drift(distance.per_frame.likeness)
        figures |= distance.figures()
        figures |= {"video_identical": distance.identical, "per_frame": distance.per_frame}
        figures |= {"drift": drift, "reading": _reading(distance, drift)}
        reasons = {"psnr_db": "the luma is identical, so PSNR is infinite", "ssim": "the picture is too small"}
    heard, why_not = _sound_figures(a.audio, b.audio)
    figures |= {**heard, "audio_identical": a.audio == b.audio if a.audio or b.audio else None}
    reasons |= dict.fromkeys(("audio_identical", *_SOUND_FIGURES), why_not)
    findings = [
        *_look_findings(figures["shifts"]),
        *_sound_findings(a.audio, b.audio, heard),
    ]
    return PairMeasurement(
        **figures,
        findings=[f"The variant {finding}." for finding in findings],
        absent={name: reason for name, reason in reasons.items() if figures.get(name) is None},
    )
