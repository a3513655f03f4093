"""What is wrong in the clips that a job saved beside the measured one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from screentest.analysis.gates import Breach, measured_breaches
from screentest.analysis.harm import ArmHarm, harms_of
from screentest.analysis.records import PairResult, Records, RenderResult
from screentest.experiment.front_matter import FrontMatter
from screentest.measure.meters.faults import FaultMeter


def _job(render: RenderResult) -> str | None:
    return render.record.prompt_id if render.record else None


def other_clip_findings(records: Records, settings: FrontMatter) -> tuple[list[Breach], list[str]]:
    """Returns breaches, each against the job's measured render, and notes.

    A graph may save a mask or a still on purpose, so what the baseline's clip has too is only noted.
    """
    others = records.others or Records()
    of_faults = {"lost_sound", "harm", *(metric.name for metric in FaultMeter.metrics)}
    gates = {name: bounds for name, bounds in settings.gates.items() if name in of_faults}
    found = list(measured_breaches(others, settings.model_copy(update={"gates": gates})))
    failed = {(breach.subject, breach.gate) for breach in found}
    baselines = {pair.variant: pair.baseline for pair in others.pairs}
    measured = {_job(render): render for render in records.renders}
    variant_jobs = {_job(pair.variant) for pair in records.pairs}
    breaches = []
    notes: dict[object, str] = {}
    for breach in found:
        subject = breach.subject
        assert subject
        if _job(subject) in variant_jobs and (baselines.get(subject), breach.gate) not in failed:
            breaches.append(replace(breach, subject=measured[_job(subject)]))
        else:
            notes.setdefault((subject.scene, subject.saver, breach.gate), f"{breach.text} It is not the measured clip.")
    return breaches, list(notes.values())


def other_clip_harms(records: Records) -> Iterator[tuple[str, ArmHarm, Sequence[PairResult]]]:
    """Yields each with its saver, and the measured pairs of the same jobs."""
    pairs = records.others.pairs if records.others else ()
    for saver in dict.fromkeys(pair.variant.saver for pair in pairs):
        for harm in harms_of([pair for pair in pairs if pair.variant.saver == saver]):
            jobs = {_job(pair.variant) for pair in harm.pairs}
            yield saver, harm, [pair for pair in records.pairs if _job(pair.variant) in jobs]
