"""Verdicts in plain sentences."""

import math
from collections.abc import Iterator
from typing import get_args

from screentest.analysis.analysis import Analysis
from screentest.analysis.claims import Judged
from screentest.analysis.harm import ArmHarm
from screentest.analysis.schedule.trials import Fatal
from screentest.measure.meters.popping import REAL_RECALL
from screentest.measure.metric import Metric
from screentest.store.records import SkipReason
from screentest.verdict.statistics import MAX_SEEDS

_FINDINGS = {
    "higher": ("is higher than", "is not higher than"),
    "lower": ("is lower than", "is not lower than"),
    "no_worse": ("is no worse than", "is worse than"),
    "equivalent": ("is equivalent to", "differs from"),
}


SKIPS: dict[SkipReason, str] = {
    "decided": "its claims were decided",
    "futile": "no verdict was within reach",
    "searched": "the search did not need it",
    "later": "it is not known yet to be needed",
    "collapsed": "it collapsed",
    "out_of_memory": "it ran out of memory",
    "evidence": "its evidence failed",
    "failed": "its renders failed",
    "budget": "the budget was spent",
}
_WORST_SCENES = 3


def _units(count: int, judged: Judged) -> str:
    return f"{count} {'prompt' if judged.is_by_scene else 'seed'}{'' if count == 1 else 's'}"


def amount(metric: Metric, value: float) -> str:
    return f"{math.expm1(value):+.1%}" if metric.is_ratio else f"{value:+.3g}" if value else "0"


def sentence(judged: Judged) -> str:
    claim, verdict, arm = judged.comparison.claim, judged.judgement.verdict, judged.comparison.arm
    metric, scenes = judged.metric, [variant.scene for variant in judged.comparison.variants]
    where = f"in {scenes[0]}" if len(scenes) == 1 else f"averaged over {len(scenes)} scenes"
    if judged.is_by_scene:
        where = f"for prompts like these {len(scenes)}"
    # Neither being far from the baseline, nor a change in a figure that has no good end, is being worse.
    is_neutral = claim.variant == "no_worse" and (metric.kind == "distance" or metric.worse == "either")
    holds, fails = _FINDINGS["equivalent" if is_neutral else claim.variant]
    finding = fails if verdict == "refuted" else holds
    said = f"with {arm} {finding} the baseline's"
    if metric.kind == "distance":
        said = f"between {arm} and the baseline {finding} that of equal clips"
    if claim.margin:
        size = f"{claim.margin * 100:g}%" if metric.is_ratio else f"{claim.margin:g}"
        said += f", by more than the margin of {size}" if verdict == "refuted" else f", within a margin of {size}"
    if claim.share:
        extent = f"more than {1 - claim.share:.0%}" if verdict == "refuted" else f"at least {claim.share:.0%}"
        said += f", for {extent} of {'them' if judged.is_by_scene else 'seeds'}"
    doubt = "it is not known whether " if verdict == "undecided" else ""
    return f"{verdict.capitalize()}: {where}, {doubt}the {metric.words} {said}."


def _way_on(judged: Judged) -> str:
    kind, found = judged.metric.kind, judged.judgement
    if judged.unmeasured and kind == "votes":
        return "Vote on those with `screentest review`."
    if judged.has_mark("equal_seeds") and not found.more_seeds:
        return "More seeds will not help: let the seed that decides the clip move."
    if judged.failed or judged.unmeasured:
        return "Mend those before adding any."
    if judged.why_skipped == "budget":
        return "The budget was spent first. A run with a larger one goes on from here."
    if judged.why_skipped == "later":
        return "Run it again to go on."
    if judged.why_skipped in get_args(Fatal):
        return "Mend that before adding any."
    if judged.stops_early and judged.left_out <= 1:
        return "The effect lies too near the claim's edge for so few. Change the margin, and judge it on fresh seeds."
    if kind == "time" and judged.left_out > max(1, found.n):
        return "More seeds would fare alike: the table of times says why."
    if found.more_seeds:
        return f"It needs about {_units(found.more_seeds, judged).replace(' ', ' more ')}."
    return f"The effect lies so near the claim's edge that {MAX_SEEDS} seeds may not decide it."


def _suffering(judged: Judged) -> str:
    worst = {render.scene: value for value, render in reversed(judged.worst_first)}
    scenes = list(dict.fromkeys(render.scene for _, render in judged.worst_first))[:_WORST_SCENES]
    return (
        "" if judged.metric.is_cost else ", ".join(f"{name} ({amount(judged.metric, worst[name])})" for name in scenes)
    )


def details(judged: Judged) -> Iterator[str]:
    metric, found = judged.metric, judged.judgement
    if found.effect is not None and found.mean is not None and (worst := judged.worst):
        median, mean, low, high, harm = (
            amount(metric, v) for v in (found.effect, found.mean, *found.interval, worst[0])
        )
        span = f"{found.confidence * 100:.4g}% interval {low} to {high}"
        if found.comparisons > 1:
            span += f", corrected for {found.comparisons} comparisons"
        span = span if math.isfinite(found.interval[0]) else "no interval yet"
        at = worst[1].scene + worst[1].name.removeprefix(f"{worst[1].scene} {worst[1].arm}")
        beside = f"mean {mean}, worst {harm} ({at})"
        yield f"Median difference {median} ({span}) over {_units(found.n, judged)}; {beside}."
        if judged.comparison.claim.share:
            yield f"It holds for {judged.held} of them."
        elif judged.comparison.claim.margin and found.verdict == "supported" and judged.has_pair_beyond:
            yield "That is the typical seed: the worst is beyond the margin, so watch it."
    if judged.is_by_scene and (suffering := _suffering(judged)):
        yield f"The prompts that suffer most: {suffering}."
    if judged.why_skipped and judged.why_skipped != "searched":
        yield f"Skipped: {_units(judged.skipped, judged)}, since {SKIPS[judged.why_skipped]}."
    lacking = {"failed or are not rendered": judged.failed, "lack this metric": judged.unmeasured}
    for what, count in lacking.items():
        if count:
            yield f"{count} of {_units(judged.planned, judged)} {what}, and count against either verdict."
    if judged.left_out:
        why = "cold, untimed, or sharing the host" if metric.kind == "time" else "not every scene has them"
        yield f"{judged.left_out} of {_units(judged.planned, judged)} are left out: {why}."
    if metric.includes_loading and any(pair.variant.timing.cold for _, pair in judged.pairs):
        yield "These are the times of cold renders."
    if metric.kind == "distance":
        yield "This is closeness to the baseline, not quality."
    if metric.name.startswith("popping.") and judged.comparison.claim.margin:
        methods = [pair.variant.values[metric.name].method for _, pair in judged.pairs] or [None]
        yield f"The detector finds about {REAL_RECALL[methods[0]]:.0%} of real pops, so most go unseen."
    if metric.is_capped:
        yield f"Equal clips count as {metric.of_twins:g} dB."
    if found.verdict == "undecided":
        yield _way_on(judged)


def in_full(judged: Judged) -> list[str]:
    return [sentence(judged), " ".join(details(judged)), *(mark.text for mark in judged.marks)]


def harm_sentence(harm: ArmHarm) -> str:
    where = harm.scenes[0] if len(harm.scenes) == 1 else f"{len(harm.scenes)} scenes"
    return f"{'Consistent harm' if harm.consistent else 'Harm'} with {harm.arm}, in {where}: {harm.words}."


def harm_details(harm: ArmHarm) -> str:
    pairs = "its one pair" if len(harm.pairs) == 1 else f"{harm.flagged} of its {len(harm.pairs)} pairs"
    extent = (
        f"It flags {pairs}." if harm.flagged else f"It is too small to flag any one of its {len(harm.pairs)} pairs."
    )
    return f"{extent} At its worst, in {harm.worst.variant.name}: {harm.example.text}"


def so_far(analysis: Analysis) -> Iterator[str]:
    """Yields a short line for each claim, for a run that is under way."""
    for judged in analysis.claims:
        claim, found = judged.comparison.claim, judged.judgement
        where = f" in {claim.scene}" if claim.scene else ""
        state = f"holds at {judged.held} of {found.n}" if found.verdict == "undecided" else found.verdict
        yield f"{claim.metric} {claim.variant} with {judged.comparison.arm}{where}: {state}"
