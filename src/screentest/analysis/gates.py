"""The conditions that fail a run. A figure that could not be measured passes none of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from screentest.analysis.records import PairResult, Records, RenderResult
from screentest.analysis.sound_ruin import is_hiss, is_stuck
from screentest.experiment.front_matter import Bounds, FrontMatter
from screentest.experiment.pairing import BASELINE
from screentest.measure.meters.faults import COLLAPSED_CONTRAST
from screentest.measure.metric import Metric, Value
from screentest.store.records import Pin

Gates = Mapping[str, Bounds]
_RUINS = ("black", "frozen", "collapsed")
_MOST, _NEARLY_ALL = 0.5, 0.8
_DEFAULTS = {"lost_sound": Bounds(max=0.25)}  # two takes differ a little in how long they are silent
_WASHED_OUT = 0.3  # of the baseline's contrast
_OTHER_SOUND_DB = 6  # between spectra; rain or wind may be steady noise in one take and not quite in the next


@dataclass(frozen=True)
class Breach:
    gate: str
    """This is a metric's name, or else `ruined`, `evidence`, `golden` or `references`."""
    subject: RenderResult | None
    """For a pair it is the variant. A gate that found nothing to look at has none."""
    text: str
    value: float | None = None
    bound: Bounds | None = None
    against_pin: bool = False

    @property
    def is_ruin(self) -> bool:
        """Nothing more can be learnt from such a clip."""
        return self.gate == "ruined" or (self.gate in (*_RUINS, "pure_noise") and (self.value or 0) > _MOST)


def _out_of_bounds(name: str, value: Value, bounds: Bounds) -> str | None:
    if value.number is None:
        return None if bounds.is_off else f"{name} could not be measured: {(value.absent or '').rstrip('.')}"
    if bounds.max is not None and value.number > bounds.max:
        if name == "lost_sound":
            return f"it lacks {value.number:.0%} of the sound that the baseline has (gate lost_sound)"
        return f"{name} is {value.number:.4g}, over the gate of {bounds.max:g}"
    if bounds.min is not None and value.number < bounds.min:
        return f"{name} is {value.number:.4g}, under the gate of {bounds.min:g}"
    return None


def _gated(render: RenderResult, values: Mapping[str, Value], gates: Gates, pinned: bool = False) -> Iterator[Breach]:
    who = f"{render.name}, against its pinned render" if pinned else render.name
    for name in (name for name in gates if name in values):
        if text := _out_of_bounds(name, values[name], gates[name]):
            yield Breach(name, render, f"{who}: {text}.", values[name].finite, gates[name], pinned)


def _share_of(render: RenderResult, kinds: Sequence[str]) -> float:
    return sum(render.values[kind].number or 0 for kind in kinds)


def _has_stopped(render: RenderResult, records: Records) -> bool:
    """A scene may be meant to stand still, so a still clip fails only against a baseline that moves, or alone."""
    frozen = _share_of(render, ["frozen"])
    if _share_of(render, ["unlit"]) > _NEARLY_ALL:
        return True  # a black picture with a logo on it is no scene
    pairs = [pair for pair in (*records.pairs, *records.repeats) if render in (pair.baseline, pair.variant)]
    if not pairs:
        return frozen > _NEARLY_ALL
    return any(
        frozen - _share_of(pair.baseline, ["frozen"]) > _MOST or (pair.values["harm.lost_motion"].number or 0) >= 1
        for pair in pairs
        if pair.variant is render
    )


def _ruined(render: RenderResult, records: Records, gates: Gates) -> Iterator[Breach]:
    """A kind of ruin that has a gate of its own is left to that."""
    watched = [kind for kind in _RUINS if kind not in gates and render.values[kind].number]
    if "frozen" in watched and not _has_stopped(render, records):
        watched.remove("frozen")
    if render.measurement and (share := _share_of(render, watched)) > _MOST:
        faults = [fault for fault in render.measurement.faults if fault.kind in watched]
        kinds, first = " or ".join(dict.fromkeys(fault.kind for fault in faults)), min(fault.frame for fault in faults)
        text = f"{render.name}: {share:.0%} of the clip is {kinds}, from frame {first}."
        yield Breach("ruined", render, text, share, Bounds(max=_MOST))


def _washed_out(pair: PairResult, gates: Gates) -> Iterator[Breach]:
    """Mush from the very first frame shows no fall within its own clip."""
    ours, theirs = (render.values["look.contrast"].number for render in (pair.baseline, pair.variant))
    if ours is None or theirs is None:
        return
    is_mush = theirs < min(COLLAPSED_CONTRAST, _WASHED_OUT * ours)
    if is_mush and "collapsed" not in gates and _share_of(pair.variant, _RUINS) <= _MOST:
        text = f"{pair.variant.name}: it is collapsed, with {theirs / ours:.0%} of the baseline's contrast."
        yield Breach("ruined", pair.variant, text, theirs / ours, Bounds(min=_WASHED_OUT))


def _turned_to_noise(pair: PairResult, gates: Gates) -> Iterator[Breach]:
    """A workflow may draw noise on purpose, and then both arms have it."""
    ours, theirs = (_share_of(render, ["pure_noise"]) for render in (pair.baseline, pair.variant))
    if theirs > _MOST >= 2 * ours and pair.harm_score >= 1 and "pure_noise" not in gates:
        text = f"{pair.variant.name}: {theirs:.0%} of the clip is pure noise."
        yield Breach("ruined", pair.variant, text, theirs, Bounds(max=_MOST))


def _is_only_sound(render: RenderResult) -> bool:
    return bool(render.measurement and not render.measurement.has_picture)


def _lost_picture(pair: PairResult, gates: Gates) -> Iterator[Breach]:
    """No picture is no better than a black one, so the same gate replaces this."""
    if _is_only_sound(pair.variant) and not _is_only_sound(pair.baseline) and "black" not in gates:
        yield Breach("ruined", pair.variant, f"{pair.variant.name}: it has no picture, and its baseline has one.")


def _ruined_sound(pair: PairResult, gates: Gates) -> Iterator[Breach]:
    """Where there is no picture, nothing else would show that the model has diverged."""
    ours, theirs = (
        render.measurement.audio if render.measurement else None for render in (pair.baseline, pair.variant)
    )
    if not (ours and theirs and _is_only_sound(pair.variant)):
        return
    is_other_sound = (pair.values["spectral_distance_db"].number or 0) >= _OTHER_SOUND_DB
    if is_stuck(theirs) and not is_stuck(ours) and "collapsed" not in gates:
        yield Breach("ruined", pair.variant, f"{pair.variant.name}: its sound is collapsed, stuck at one level.")
    elif is_hiss(theirs) and not is_hiss(ours) and is_other_sound and "pure_noise" not in gates:
        yield Breach(
            "ruined", pair.variant, f"{pair.variant.name}: its sound is pure noise, and its baseline's is not."
        )


def _sound_notes(records: Records, gates: Gates) -> Iterator[str]:
    baselines = [render for render in records.renders if render.plain_arm == BASELINE and render.measurement]
    sounds = [
        (r, r.measurement.audio) for r in baselines if _is_only_sound(r) and r.measurement and r.measurement.audio
    ]
    if "silent" not in gates and (count := sum(_share_of(render, ["silent"]) > _MOST for render, _ in sounds)):
        yield f"{count} of {len(baselines)} baselines are silent. To fail that, gate `silent: {_MOST}`."
    if count := sum(is_stuck(sound) for _, sound in sounds):
        yield f"{count} of {len(baselines)} baselines have sound that is stuck at one level."
    if count := sum(_is_only_sound(pair.baseline) and not _is_only_sound(pair.variant) for pair in records.pairs):
        yield f"In {count} of {len(records.pairs)} pairs the baseline has no picture, so only sound was compared."


def excused_notes(records: Records, gates: Gates, breaches: Sequence[Breach]) -> Iterator[str]:
    """Tells what the default gates let pass because the baseline has it too."""
    failed = {breach.subject for breach in breaches}
    baselines = [r for r in records.renders if r.plain_arm == BASELINE and r.measurement and r not in failed]
    sampled = [render for render in baselines if not render.record or render.timing.sampling_s is not None]
    for name, words, renders in ("frozen", "stand still", baselines), ("pure_noise", "are pure noise", sampled):
        if name not in gates and (count := sum(_share_of(render, [name]) > _MOST for render in renders)):
            yield f"{count} of {len(baselines)} baselines {words}. To fail that, gate `{name}: {_MOST}`."
    yield from _sound_notes(records, gates)


def _replayed(replay: PairResult, gates: Gates | None) -> Iterator[Breach]:
    if gates:
        yield from _gated(replay.variant, replay.values, gates, pinned=True)
    elif (drift := replay.measurement) and not drift.identical:
        differing = "picture" if drift.video_identical is False else "sound"
        text = f"{replay.variant.name}, against its pinned render: its {differing} is not identical."
        yield Breach("golden", replay.variant, text, against_pin=True)


def record_breaches(records: Records, pins: Sequence[Pin]) -> Iterator[Breach]:
    """These need no measurement."""
    for render in records.renders:
        if render.state == "rejected":
            yield Breach("evidence", render, f"{render.name}: {render.error}")
    planned = {(render.scene, render.arm, render.seed) for render in (*records.renders, *records.skipped)}
    for pin in pins:
        if (pin.scene, pin.arm, pin.seed) not in planned:
            text = f"{pin.scene} {pin.arm} seed {pin.seed} is pinned, but no longer rendered. Pin again."
            yield Breach("golden", None, text, against_pin=True)


def measured_breaches(records: Records, settings: FrontMatter) -> Iterator[Breach]:
    """A clip that is missing or unreadable is left out, since that fails the run by itself."""
    gates = _DEFAULTS | settings.gates
    for render in (render for render in records.renders if render.measurement):
        yield from _ruined(render, records, gates)
        yield from _gated(render, render.values, gates)
    for pair in (pair for pair in records.pairs if pair.measurement):
        yield from _washed_out(pair, gates)
        yield from _turned_to_noise(pair, gates)
        yield from _lost_picture(pair, gates)
        yield from _ruined_sound(pair, gates)
        yield from _gated(pair.variant, pair.values, gates)
    for replay in (replay for replay in records.replays if replay.measurement):
        yield from _replayed(replay, settings.golden)


def unapplied_breaches(gates: Gates, metrics: Mapping[str, Metric]) -> Iterator[Breach]:
    """These are for an experiment that has no variant."""
    for name in (name for name, bounds in gates.items() if metrics[name].is_of_pair and not bounds.is_off):
        yield Breach(name, None, f"{name} could not be measured: there is no pair.", None, gates[name])
