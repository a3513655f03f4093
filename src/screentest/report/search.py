"""A search in words: its answer, and what became of each setting."""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from screentest.analysis.analysis import Analysis
from screentest.analysis.choice import Choice, Search
from screentest.analysis.schedule.agenda import Fate
from screentest.analysis.standing import NOTABLE_SPEED_UP
from screentest.experiment.claims import NO_HARM
from screentest.experiment.pairing import BASELINE
from screentest.report.tables import ABSENT, Table, worst_of
from screentest.report.verdicts import amount
from screentest.store.files import safe_name

_NOTABLE_HARM = 0.3
_STEADY_SHARE = 0.75
_STATES = {
    "seems_safe": "seemed safe on the screen",
    "unsafe": "failed the screen",
    "confirming": "being confirmed",
    "unconfirmed": "not confirmed",
    "confirmed": "confirmed",
}


def workflow_paths(folder: Path, choice: Choice) -> dict[str, Path]:
    """They are by scene. The first has the plain name."""
    tails = ["", *(f"_{safe_name(scene)}" for scene in list(choice.graphs)[1:])]
    return {scene: folder / f"choice{tail}.api.json" for scene, tail in zip(choice.graphs, tails, strict=True)}


def _gain(search: Search, effect: float | None) -> str:
    if effect is None:
        return f"its {search.metric.words} is not known"
    if search.metric.kind == "time":
        ratio = math.exp(-effect)
        if ratio >= NOTABLE_SPEED_UP:
            return f"{ratio:.1f} times as fast"
        return f"{ratio:.2f} times as fast, which is little or no gain"
    return f"{search.metric.words} {amount(search.metric, effect)}"


def _unsteady_gain(search: Search, choice: Choice) -> Iterator[str]:
    """What is confirmed is the claims. On a noisy host, the speed-up beside them may be luck."""
    faster, timed = sum(each < 0 for each in choice.differences), len(choice.differences)
    is_shown = search.metric.kind == "time" and math.exp(-(choice.effect or 0)) >= NOTABLE_SPEED_UP
    if is_shown and faster < _STEADY_SHARE * timed:
        yield f"but faster in only {faster} of {timed} pairs, so the gain may be noise"


def _findings(analysis: Analysis, choice: Choice) -> Iterator[str]:
    pairs = [pair for pair in analysis.pairs if pair.variant.arm == choice.arm and pair.measurement]
    if analysis.harms:
        extent = "harmed" if any(harm.flagged for harm in analysis.harms) else "with faint, steady harm"
        yield f"but {extent} ({'; '.join(harm.words for harm in analysis.harms)})"
    elif flagged := sum(pair.harm_score >= 1 for pair in pairs):
        yield f"harm in {flagged} of {len(pairs)} pairs"
    else:
        yield "no harm found"
    if choice.confirmed and any(judged.comparison.claim != NO_HARM for judged in choice.claims):
        yield "all claims hold"
    if any(pair.may_be_untreated for pair in pairs):
        yield "perhaps with no effect on the clip"


def _obstacle(analysis: Analysis, search: Search) -> str | None:
    """Tells what kept a search from a choice, where that is no fault of the settings."""
    baselines = (render for render in analysis.renders if render.plain_arm == BASELINE)
    if lost := next((each for each in baselines if each.state != "done" or each in analysis.collapsed), None):
        return f"{lost.name} is {'collapsed' if lost.state == 'done' else lost.state.replace('_', ' ')}"
    safe = [fate for fate in search.fates if fate.state == "seems_safe"]
    if safe and all(fate.objective is None for fate in safe):
        return f"{search.metric.name} could not be compared for those that seemed safe"
    return None


def choice_name(analysis: Analysis, choice: Choice) -> str:
    has_one_arm = len({render.plain_arm for render in analysis.rejected} | {choice.plain_arm}) == 1
    setting = ", ".join(f"{name} {value}" for name, value in choice.setting.items())
    return setting if has_one_arm and setting else f"{choice.plain_arm} {setting}".strip()


def answer(analysis: Analysis) -> str:
    search = analysis.search
    assert search
    if not (choice := search.choice):
        counts = Counter(fate.state for fate in search.fates)
        tried = f"{len(search.fates) - counts['untried']} of {len(search.fates)} settings were screened"
        if not search.is_finished:
            return f"No setting is chosen yet: {tried} when the run ended."
        if obstacle := _obstacle(analysis, search):
            return f"No setting qualifies: {tried}, but {obstacle}. Mend that, and search again."
        failed = (
            f", and {counts['unconfirmed']} that seemed safe could not be confirmed" if counts["unconfirmed"] else ""
        )
        return f"No setting qualifies: {tried}{failed}. Keep the baseline."
    units = f"{choice.units} fresh {'prompts' if analysis.settings.unit == 'scene' else 'seeds'}"
    sure = f"confirmed on {units}" if choice.confirmed else f"not confirmed yet, after {units}"
    parts = [_gain(search, choice.effect), *_findings(analysis, choice), sure, *_unsteady_gain(search, choice)]
    return f"{choice_name(analysis, choice)}: {', '.join(parts)}."


def _harm(analysis: Analysis, fate: Fate) -> str | None:
    scores = [pair.harm_score for pair in analysis.pairs if pair.variant.arm == fate.arm and pair.measurement]
    return f"harm up to {max(scores):.2f}" if scores and max(scores) >= _NOTABLE_HARM else None


def _reason(analysis: Analysis, fate: Fate) -> str:
    own = [render for render in analysis.renders if render.arm == fate.arm]
    if any(render.state == "out_of_memory" for render in own):
        return "out of memory"
    if any(render in analysis.collapsed for render in own):
        return "collapsed"
    if gates := dict.fromkeys(each.gate for each in (*analysis.breaches, *analysis.excused) if each.subject in own):
        return f"failed the gate {', '.join(gates)}"
    if fate.state in ("unsafe", "unconfirmed") and (harm := _harm(analysis, fate)):
        return harm
    tallies = ((sample.question.metric, sample.tally) for sample in fate.samples)
    return "; ".join(f"the claim on {name} held at {t.n - t.against_support} of {t.n}" for name, t in tallies if t.n)


def table(analysis: Analysis) -> Table:
    if not (search := analysis.search):
        return Table([], [])
    rows, subjects = [], []
    for fate in (fate for fate in search.fates if fate.state != "untried"):
        reason = _reason(analysis, fate)
        is_shown = fate.objective is not None and reason != "collapsed"
        figure = amount(search.metric, fate.objective or 0) if is_shown else ABSENT
        rows.append([fate.arm, _STATES[fate.state], figure, reason])
        subjects.append(worst_of(pair for pair in analysis.pairs if pair.variant.arm == fate.arm))
    notes = ["The screen is one or two seeds, and is no evidence. Only a setting that is confirmed has an error rate."]
    if untried := len(search.fates) - len(rows):
        notes.append(f"{untried} {'setting was' if untried == 1 else 'settings were'} skipped.")
    return Table(
        ["Setting", "Result", f"{search.metric.name} on the screen", "Why"], rows, notes, subjects
    ).without_empty_columns()
