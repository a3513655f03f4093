"""Makes an Analysis from an experiment and its measured records."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

from screentest.analysis.analysis import Analysis
from screentest.analysis.choice import Search, choice_of, leading
from screentest.analysis.claims import Grounds, Judged, judge_claim
from screentest.analysis.depth import depths_of
from screentest.analysis.gates import Breach, excused_notes, measured_breaches, record_breaches, unapplied_breaches
from screentest.analysis.harm import harms_of, shows_harm
from screentest.analysis.lines import lines_of
from screentest.analysis.marks import Mark, scenes_of_one_take
from screentest.analysis.notes import own_metric_notes, untreated_notes, withdrawn_notes
from screentest.analysis.other_clips import other_clip_findings, other_clip_harms
from screentest.analysis.outcomes import collapsed_renders, trials_in
from screentest.analysis.records import PairResult, Records, RenderResult
from screentest.analysis.refutations import (
    about,
    earlier_refutations,
    refutation_text,
    refutations_in,
    subjects_of,
)
from screentest.analysis.schedule.agenda import Agenda
from screentest.analysis.schedule.choose import agenda_of, question_of
from screentest.analysis.schedule.trials import Question, Trial
from screentest.experiment.claims import Comparison, compared_metrics
from screentest.experiment.experiment import Experiment
from screentest.experiment.pairing import BASELINE
from screentest.experiment.secrets import MASK
from screentest.measure.metric import Metric
from screentest.store.records import SkipReason

_SHORTEST_KEY = 8  # A placeholder such as "none" is also a word.


def _without_keys(text: str, secrets: Iterable[str]) -> str:
    """A page may quote its workflow's key, which a copy made later, from masked records, could not find."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK) if len(secret) >= _SHORTEST_KEY else text
    return text


def _described(
    experiment: Experiment, records: Records, metrics: Mapping[str, Metric], breaches: Sequence[Breach]
) -> Analysis:
    shown = {(render.scene, render.arm) for render in records.renders}
    arms = (((scene.name, arm.name), arm) for scene in experiment.scenes for arm in scene.variants)
    objections = tuple(f"`check` refuses this experiment: {text}" for text in dict.fromkeys(experiment.objections))
    notes = (*objections, *experiment.warnings, *records.notes, *untreated_notes(records.pairs))
    collapsed = collapsed_renders(breaches)
    secrets = experiment.secrets.found
    return Analysis(
        **vars(replace(records, notes=notes)),
        name=experiment.name,
        title=_without_keys(experiment.title, secrets),
        prose=_without_keys(experiment.prose, secrets),
        settings=experiment.settings,
        changes=MappingProxyType({names: tuple(arm.changes) for names, arm in arms if names in shown}),
        planned_at=experiment.source.at if experiment.source else None,
        commit=experiment.commit(),
        objections=objections,
        metrics=MappingProxyType(metrics),
        lines=lines_of(records, metrics, collapsed),
        breaches=tuple(breaches),
        collapsed=collapsed,
    )


def describe(experiment: Experiment, records: Records, metrics: Mapping[str, Metric]) -> Analysis:
    """Applies no gate on a metric and judges no claim: it is for renders that are not measured, and for bare clips."""
    records = records.without({r: records.skips[r.key] for r in records.renders if r.key in records.skips})
    found = _described(experiment, records, metrics, list(record_breaches(records, experiment.pins)))
    return _excusing(found, has_choice=True) if experiment.settings.find else found


def _excusing(analysis: Analysis, has_choice: bool, chosen: str | None = None) -> Analysis:
    """A search is meant to meet bad settings. Once it has a good one, they are what it found, and fail nothing."""
    rejected = frozenset(
        r for r in analysis.renders if r.plain_arm != BASELINE and not r.is_control and r.arm != chosen
    )
    if not has_choice:
        return replace(analysis, rejected=rejected)
    return replace(
        analysis,
        rejected=rejected,
        breaches=tuple(breach for breach in analysis.breaches if breach.subject not in rejected),
        excused=tuple(breach for breach in analysis.breaches if breach.subject in rejected),
        harms=tuple(harm for harm in analysis.harms if harm.arm == chosen),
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


def _question(comparison: Comparison, metric: Metric, records: Records) -> Question:
    about = {(variant.scene, variant.arm) for variant in comparison.variants}
    pairs = [pair for pair in records.pairs if (pair.variant.scene, pair.variant.arm) in about]
    return question_of(comparison, metric, len(scenes_of_one_take(metric, pairs, records)) == len(about))


def _skips(records: Records, agenda: Agenda) -> Iterator[tuple[RenderResult, SkipReason]]:
    for render in records.renders:
        if reason := agenda.skip_of((render.scene, render.arm, render.seed), render.group):
            yield render, reason
        elif records.skips.get(render.key) == "budget":
            yield render, "budget"


def _searched(analysis: Analysis, experiment: Experiment, pairs: Mapping[Trial, PairResult | None]) -> Analysis:
    agenda, find = analysis.agenda, experiment.settings.find
    assert agenda
    assert find
    choice, metric = None, analysis.metrics[find.metric]
    if fate := leading(agenda.fates):
        trials = dict.fromkeys(trial for sample in fate.samples for each in sample.known for trial in each.trials)
        choice = choice_of(experiment, fate, metric, analysis.claims, list(filter(None, map(pairs.get, trials))))
    search = Search(metric, bool(find.highest), agenda.fates, not agenda.open, choice)
    return _excusing(replace(analysis, search=search), bool(choice or agenda.open), choice.arm if choice else None)


def analyse(experiment: Experiment, records: Records, metrics: Mapping[str, Metric]) -> Analysis:
    settings = experiment.settings
    depths, unmatched, depth_notes = depths_of(records.pairs if settings.references else ())
    other_breaches, other_notes = other_clip_findings(records, settings)
    breaches = (
        *record_breaches(records, experiment.pins),
        *unapplied_breaches({} if experiment.variants else settings.gates, metrics),
        *measured_breaches(records, settings),
        *other_breaches,
        *unmatched,
    )
    pairs = trials_in(records, [metrics[name] for name in compared_metrics(settings)], breaches, settings.stops_early)
    asked = {_question(each, metrics[each.claim.metric], records): each for each in experiment.comparisons}
    agenda = agenda_of(
        experiment, list(pairs), list(asked), lambda some: shows_harm(list(filter(None, map(pairs.get, some))))
    )
    found = _described(experiment, records.without(dict(_skips(records, agenda))), metrics, breaches)

    lead = leading(agenda.fates)
    samples = (
        lead.samples if lead else [each for each in agenda.samples.values() if each.observations or not settings.find]
    )
    grounds = Grounds(found, pairs, breaches, harms_of(records.pairs), settings.unit == "scene", len(samples))
    judged = (judge_claim(asked[each.question], metrics[each.question.metric], each, grounds) for each in samples)
    notes = (*depth_notes, *other_notes, *excused_notes(records, settings.gates, breaches))
    found = replace(
        found,
        agenda=agenda,
        claims=tuple(_with_marks(each, (Mark("refused", text) for text in found.objections)) for each in judged),
        harms=grounds.harms,
        depths=tuple(depths),
        notes=(*found.notes, *notes, *own_metric_notes(found), *withdrawn_notes(found)),
    )
    found = _with_refutations(_with_other_clips(found), experiment)
    return _searched(found, experiment, pairs) if settings.find else found
