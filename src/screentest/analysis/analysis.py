"""All that is concluded about an experiment. Reports, the review, the archive and the JSON only read it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from types import MappingProxyType
from typing import Literal

from screentest.analysis.claims import Judged, judge_claim
from screentest.analysis.depth import Depth, depths_of
from screentest.analysis.gates import Breach, excused_notes, measured_breaches, record_breaches, unapplied_breaches
from screentest.analysis.harm import ArmHarm, harms_of
from screentest.analysis.lines import Line, lines_of
from screentest.analysis.marks import Mark
from screentest.analysis.other_clips import other_clip_findings, other_clip_harms
from screentest.analysis.records import PairResult, Records
from screentest.analysis.refutations import (
    about,
    earlier_refutations,
    look_of,
    refutation_text,
    refutations_in,
    subjects_of,
)
from screentest.experiment.claims import claim_id
from screentest.experiment.diff import Change
from screentest.experiment.experiment import Experiment
from screentest.experiment.front_matter import FrontMatter
from screentest.measure.metric import Metric
from screentest.store.records import Refutation


@dataclass(frozen=True, kw_only=True)
class Analysis(Records):
    name: str
    title: str
    prose: str
    settings: FrontMatter
    changes: Mapping[tuple[str, str], Sequence[Change]]
    """They are by scene and arm."""
    planned_at: datetime | None
    """This is when a branch last changed the experiment."""
    commit: str | None
    """This is the commit of the files that were judged, which may be later than that of the renders."""
    objections: Sequence[str]
    """These are the reasons for which `check` would now refuse the experiment."""
    metrics: Mapping[str, Metric]
    lines: Sequence[Line]
    breaches: Sequence[Breach]
    claims: Sequence[Judged] = ()
    harms: Sequence[ArmHarm] = ()
    depths: Sequence[Depth] = ()
    refutations: Sequence[Refutation] = ()
    """The history keeps these, of the present verdicts."""
    refuted_before: Sequence[str] = ()
    """These tell of earlier ones on the same workflows."""

    @property
    def rehearsal(self) -> bool:
        return any(render.rehearsal for render in self.renders)

    @property
    def captures(self) -> list[str]:
        """These name the figures that were taken from logs and manifests."""
        return list(dict.fromkeys([*self.settings.capture, *(name for r in self.renders for name in r.captured)]))

    @property
    def named_metrics(self) -> list[Metric]:
        """These are the ones that the experiment claims or gates, and the lab's own."""
        gated = (name for name, bounds in self.settings.gates.items() if not bounds.is_off)
        own = (name for name, metric in self.metrics.items() if metric.kind == "own")
        names = dict.fromkeys([*(claim.metric for claim in self.settings.claims), *gated, *own])
        return [self.metrics[name] for name in names]

    @property
    def failed_gates(self) -> list[str]:
        return [breach.text for breach in self.breaches]

    @property
    def verdict(self) -> Literal["confirmed", "refuted", "mixed", "undecided"] | None:
        found = {judged.judgement.verdict for judged in self.claims}
        if "refuted" in found:
            return "mixed" if "supported" in found else "refuted"
        return None if not found else "confirmed" if found == {"supported"} else "undecided"

    @property
    def doubts(self) -> list[str]:
        """These are all the reasons not to take its result as it stands."""
        marks = (mark.text for each in self.claims for mark in each.marks)
        return list(dict.fromkeys([*self.objections, *self.refuted_before, *marks]))

    @property
    def look(self) -> dict[str, list[str]]:
        """The history keeps this: what each comparison was judged on."""
        judged = (each for each in self.claims if each.pairs)
        return {look_of(each.comparison): list(each.keys) for each in judged}


def _untreated_notes(pairs: Sequence[PairResult]) -> Iterator[str]:
    by_arm: dict[tuple[str, str], list[PairResult]] = {}  # a line for each seed would bury the table
    for pair in (pair for pair in pairs if pair.may_be_untreated):
        by_arm.setdefault((pair.variant.scene, pair.variant.arm), []).append(pair)
    for first, *rest in by_arm.values():
        advice = "" if first.variant.evidence else " Add `evidence` to show that it did."
        more = f" So too at {len(rest)} more of its seeds." if rest else ""
        name = first.variant.name
        yield f"{name}: identical output to the baseline, so the treatment may not have run.{advice}{more}"


def _own_metric_notes(analysis: Analysis) -> Iterator[str]:
    """A broken command is told of though nothing is gated or claimed on it."""
    clips = [render for render in analysis.renders if render.measurement]
    for name in (name for name, metric in analysis.metrics.items() if metric.kind == "own"):
        if reasons := Counter(filter(None, (render.values[name].absent for render in clips))):
            [(commonest, _)] = reasons.most_common(1)
            yield f"{name} is absent for {reasons.total()} of {len(clips)} clips: {commonest.rstrip('.')}."


def _withdrawn_notes(analysis: Analysis) -> Iterator[str]:
    keys = {render.key or render.stem for render in analysis.renders}
    looks = (look for each in analysis.history for look, on in each.judged.items() if keys.intersection(on))
    if withdrawn := {look.split()[0] for look in looks} - set(map(claim_id, analysis.settings.claims)):
        yield f"Claims that were judged on these renders, and then changed or removed: {len(withdrawn)}."


def describe(experiment: Experiment, records: Records, metrics: Mapping[str, Metric]) -> Analysis:
    """Applies no gate on a metric and judges no claim: it is for renders that are not measured, and for bare clips."""
    changes = {(scene.name, arm.name): tuple(arm.changes) for scene in experiment.scenes for arm in scene.variants}
    objections = tuple(f"`check` refuses this experiment: {text}" for text in dict.fromkeys(experiment.objections))
    notes = (*objections, *experiment.warnings, *records.notes, *_untreated_notes(records.pairs))
    return Analysis(
        **vars(replace(records, notes=notes)),
        name=experiment.name,
        title=experiment.title,
        prose=experiment.prose,
        settings=experiment.settings,
        changes=MappingProxyType(changes),
        planned_at=experiment.source.at if experiment.source else None,
        commit=experiment.commit(),
        objections=objections,
        metrics=MappingProxyType(metrics),
        lines=lines_of(records, metrics),
        breaches=tuple(record_breaches(records, experiment.pins)),
    )


def _with_marks(judged: Judged, marks: Iterable[Mark]) -> Judged:
    return replace(judged, marks=(*judged.marks, *marks))


def _with_other_clips(analysis: Analysis) -> Analysis:
    claims, notes = analysis.claims, list(analysis.notes)
    for saver, harm, pairs in other_clip_harms(analysis):
        text = f"With {harm.arm}, the clip of {saver} is harmed ({harm.words}). It is not the measured one."
        notes.append(text)
        touched = [each for each in claims if each.is_favourable and any(pair in pairs for _, pair in each.pairs)]
        claims = tuple(_with_marks(each, [Mark("harmed", text)] if each in touched else []) for each in claims)
    return replace(analysis, claims=claims, notes=tuple(notes))


def _with_refutations(analysis: Analysis, experiment: Experiment) -> Analysis:
    """One of other workflows is only noted, since mending a variant is what a refutation is for."""
    is_needed = any(entry.refuted for entry in analysis.history) or analysis.verdict in ("refuted", "mixed")
    subjects = subjects_of(experiment) if is_needed else {}
    present = tuple(refutations_in(analysis.claims, subjects))
    claims, notes, standing = analysis.claims, list(analysis.notes), []
    for earlier in earlier_refutations(analysis.history, present):
        text = refutation_text(earlier)
        if set(subjects.values()).isdisjoint(earlier.about):
            notes.append(f"{text} The workflows have changed since.")
            continue
        notes.append(text)
        standing.append(text)
        touched = [each for each in claims if not set(about(each, subjects)).isdisjoint(earlier.about)]
        claims = tuple(_with_marks(each, [Mark("refuted_before", text)] if each in touched else []) for each in claims)
    return replace(analysis, claims=claims, notes=tuple(notes), refutations=present, refuted_before=tuple(standing))


def analyse(experiment: Experiment, records: Records, metrics: Mapping[str, Metric]) -> Analysis:
    found, comparisons, settings = describe(experiment, records, metrics), experiment.comparisons, experiment.settings
    depths, unmatched, depth_notes = depths_of(records.pairs if settings.references else ())
    unapplied = unapplied_breaches({} if experiment.variants else settings.gates, metrics)
    other_breaches, other_notes = other_clip_findings(records, settings)
    breaches = (*found.breaches, *unapplied, *measured_breaches(records, settings), *other_breaches, *unmatched)
    harms = harms_of(records.pairs)
    judged = (judge_claim(c, metrics[c.claim.metric], len(comparisons), records, breaches, harms) for c in comparisons)
    claims = tuple(_with_marks(each, (Mark("refused", text) for text in found.objections)) for each in judged)
    notes = (
        *found.notes,
        *depth_notes,
        *other_notes,
        *excused_notes(records, settings.gates, breaches),
        *_own_metric_notes(found),
        *_withdrawn_notes(found),
    )
    found = replace(found, breaches=breaches, claims=claims, harms=harms, depths=tuple(depths), notes=notes)
    return _with_refutations(_with_other_clips(found), experiment)
