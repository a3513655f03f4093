"""Every seed, unless an arm is hopeless from its first ones."""

from collections.abc import Collection, Sequence
from typing import get_args

from screentest.analysis.schedule.agenda import Agenda, Need
from screentest.analysis.schedule.trials import Fatal, Ledger, Sample, Trial, renders_in
from screentest.store.records import SkipReason
from screentest.verdict.statistics import SignTest

FIRST_SEEDS = 2


def opening(trials: Sequence[Trial], units: int) -> list[Trial]:
    """Returns those of the first units. Two seeds of one prompt say nothing about the other prompts."""
    first = list(dict.fromkeys(trial.unit for trial in trials))[:units]
    return [trial for trial in trials if trial.unit in first]


def hopeless(first: Sequence[Trial], kinds: Collection[Fatal] = get_args(Fatal)) -> Fatal | None:
    """Tells why an arm's trials after these are not worth rendering."""
    return first[0].fatal if all(trial.fatal in kinds for trial in first) else None


def arm_runs(ledger: Ledger) -> list[list[Trial]]:
    """Each is one arm's trials in one scene or, where scenes are the sample, in all."""
    if not ledger.is_by_scene:
        return list(ledger.by_arm.values())
    scenes = dict.fromkeys(scene for scene, _ in ledger.by_arm)
    arms = dict.fromkeys(arm for _, arm in ledger.by_arm)
    return [[trial for unit in ledger.units(arm, scenes) for trial in unit] for arm in arms]


def fixed_seeds(ledger: Ledger, first: int = FIRST_SEEDS) -> Agenda:
    """A failed render may be the host's fault and is tried again, so it stops nothing."""
    wanted, firm = [], set()
    left_out: dict[Trial, SkipReason] = {}
    for trials in arm_runs(ledger):
        early = opening(trials, first)
        fatal = hopeless(early, ("collapsed", "out_of_memory", "evidence"))
        left_out |= {trial: fatal for trial in trials[len(early) :] if fatal and trial.state != "done"}
        wanted += [trial for trial in trials if trial not in left_out]
        has_survived = any(trial.state == "done" and not trial.fatal for trial in early)
        firm |= set(trials if has_survived else early)
    samples = {
        each: Sample(each, SignTest(each.region, len(ledger.questions), each.share), ledger.observations(each))
        for each in ledger.questions
    }
    lacking = ([t for o in sample.observations for t in o.trials if t.state == "open"] for sample in samples.values())
    return Agenda(
        wanted=wanted,
        firm=firm,
        needs=[Need(trials, 1) for trials in lacking if trials and left_out.keys().isdisjoint(trials)],
        left_out=left_out,
        samples=samples,
        likely_renders=renders_in(wanted),
        most_renders=renders_in(wanted),
    )
