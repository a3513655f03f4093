"""The conditions that fail a run. A figure that could not be measured passes none of them."""

import math
from collections.abc import Iterator, Mapping

from screentest.experiment.front_matter import PAIR_GATES, Bounds
from screentest.measure.faults import COLLAPSED_CONTRAST
from screentest.measure.records import ClipMeasurement, PairMeasurement
from screentest.report.results import Results
from screentest.verdict.metrics import FAULTS

_RUINS = ("black", "frozen", "collapsed")
_MOST = 0.5
_LOST_SOUND = Bounds(max=0.25)  # two takes differ a little in how long they are silent
_WASHED_OUT = 0.3  # of the baseline's contrast


def _breach(name: str, value: float | None, bounds: Bounds, absent: str | None = None) -> Iterator[str]:
    if value is None:
        if bounds != Bounds():
            yield f"{name} could not be measured: {absent}"
    elif bounds.max is not None and value > bounds.max:
        yield f"{name} is {value:.4g}, over the gate of {bounds.max:g}"
    elif bounds.min is not None and value < bounds.min:
        yield f"{name} is {value:.4g}, under the gate of {bounds.min:g}"


def _clip_breaches(clip: ClipMeasurement, gates: Mapping[str, Bounds]) -> Iterator[str]:
    ruins = [fault for fault in clip.faults if fault.kind in _RUINS and fault.kind not in gates]
    if (share := sum(fault.frames for fault in ruins) / clip.frames) > _MOST:
        kinds = " or ".join(dict.fromkeys(fault.kind for fault in ruins))
        yield f"{share:.0%} of the clip is {kinds}, from frame {min(fault.frame for fault in ruins)}"
    values: dict[str, float | None] = {kind: clip.share_of(kind) for kind in FAULTS}
    values |= {"popping.count": clip.popping.count, "popping.severity": clip.popping.severity}
    for name in (name for name in values if name in gates):
        yield from _breach(name, values[name], gates[name], clip.popping.absent)


def _lost_sound(baseline: ClipMeasurement, variant: ClipMeasurement) -> float:
    """The share of the baseline's audible time that the variant lacks, allowing for clips of unequal length."""
    ours, theirs = (min(1, c.audio.audible_s * c.fps / c.frames) if c.audio else 0 for c in (baseline, variant))
    return max(0, 1 - theirs / ours) if ours else 0


def _pair_breaches(
    baseline: ClipMeasurement, variant: ClipMeasurement, pair: PairMeasurement, gates: Mapping[str, Bounds]
) -> Iterator[str]:
    lost = _lost_sound(baseline, variant)
    if any(_breach("lost_sound", lost, gates.get("lost_sound", _LOST_SOUND))):
        yield f"it lacks {lost:.0%} of the sound that the baseline has (gate lost_sound)"
    # Mush from the very first frame shows no fall within its own clip.
    is_mush = variant.look.contrast < min(COLLAPSED_CONTRAST, _WASHED_OUT * baseline.look.contrast)
    if is_mush and "collapsed" not in gates and variant.share_of(*_RUINS) <= _MOST:
        yield f"it is collapsed, with {variant.look.contrast / baseline.look.contrast:.0%} of the baseline's contrast"
    yield from _distance_breaches(pair, gates)


def _distance_breaches(pair: PairMeasurement, gates: Mapping[str, Bounds]) -> Iterator[str]:
    for name in (name for name in PAIR_GATES if name in gates):
        is_infinite = name == "psnr_db" and pair.psnr_db is None and pair.mean_abs_diff is not None
        yield from _breach(name, math.inf if is_infinite else getattr(pair, name), gates[name], pair.absent.get(name))


def breaches(results: Results) -> Iterator[str]:
    for render in results.renders:
        if render.measurement:
            yield from (
                f"{render.name}: {text}." for text in _clip_breaches(render.measurement, results.settings.gates)
            )
    for pair in results.pairs:
        baseline, variant = pair.baseline.measurement, pair.variant.measurement
        if baseline and variant and pair.measurement:
            found = _pair_breaches(baseline, variant, pair.measurement, results.settings.gates)
            yield from (f"{pair.variant.name}: {text}." for text in found)
    for replay in results.replays:
        if not (drift := replay.measurement):
            continue
        differing = "picture" if not drift.video_identical else "sound"
        unequal = [f"its {differing} is not identical"] * (not drift.identical)
        bounds = results.settings.golden
        found = _distance_breaches(drift, bounds) if bounds else iter(unequal)
        yield from (f"{replay.variant.name}, against its pinned render: {text}." for text in found)
