"""All that is concluded about an experiment. Reports, the review, the archive and the JSON only read it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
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
from screentest.analysis.records import PairResult, Records
from screentest.experiment.claims import claim_id
from screentest.experiment.diff import Change
from screentest.experiment.experiment import Experiment
from screentest.experiment.front_matter import FrontMatter
from screentest.measure.metric import Metric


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
    objections: Sequence[str]
    """These are the reasons for which `check` would now refuse the experiment."""
    metrics: Mapping[str, Metric]
    lines: Sequence[Line]
    breaches: Sequence[Breach]
    claims: Sequence[Judged] = ()
    harms: Sequence[ArmHarm] = ()
    depths: Sequence[Depth] = ()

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
        return list(dict.fromkeys([*self.objections, *(mark.text for each in self.claims for mark in each.marks)]))

    @property
    def look(self) -> dict[str, list[str]]:
        """The history keeps this: what each comparison was judged on."""
        judged = (each for each in self.claims if each.pairs)
        return {f"{claim_id(each.comparison.claim)} {each.comparison.arm}": list(each.keys) for each in judged}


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
        objections=objections,
        metrics=MappingProxyType(metrics),
        lines=lines_of(records, metrics),
        breaches=tuple(record_breaches(records, experiment.pins)),
    )


def _objected_to(judged: Judged, analysis: Analysis) -> Judged:
    return replace(judged, marks=(*judged.marks, *(Mark("refused", text) for text in analysis.objections)))


def analyse(experiment: Experiment, records: Records, metrics: Mapping[str, Metric]) -> Analysis:
    found, comparisons = describe(experiment, records, metrics), experiment.comparisons
    depths, unmatched, depth_notes = depths_of(records.pairs if experiment.settings.references else ())
    unapplied = unapplied_breaches({} if experiment.variants else experiment.settings.gates, metrics)
    breaches = (*found.breaches, *unapplied, *measured_breaches(records, experiment.settings), *unmatched)
    harms = harms_of(records.pairs)
    claims = tuple(
        _objected_to(judge_claim(each, metrics[each.claim.metric], len(comparisons), records, breaches, harms), found)
        for each in comparisons
    )
    notes = (
        *found.notes,
        *depth_notes,
        *excused_notes(records, experiment.settings.gates, breaches),
        *_own_metric_notes(found),
        *_withdrawn_notes(found),
    )
    return replace(found, breaches=breaches, claims=claims, harms=harms, depths=tuple(depths), notes=notes)
