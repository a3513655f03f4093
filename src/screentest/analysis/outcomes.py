"""What became of each planned pair, in the terms that a schedule and a verdict share."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from screentest.analysis.differences import difference, fit_to_compare, is_fit_alone
from screentest.analysis.gates import Breach
from screentest.analysis.records import PairResult, Records, RenderResult
from screentest.analysis.schedule.trials import Fatal, Trial
from screentest.experiment.pairing import BASELINE
from screentest.measure.metric import Metric

_FATAL: dict[str, Fatal] = {"out_of_memory": "out_of_memory", "rejected": "evidence", "failed": "failed"}


def collapsed_renders(breaches: Sequence[Breach]) -> frozenset[RenderResult]:
    return frozenset(breach.subject for breach in breaches if breach.subject and breach.is_ruin)


def _unfit(
    metrics: Collection[Metric], pairs: Sequence[PairResult], one_by_one: bool
) -> Iterator[tuple[PairResult, str]]:
    """A schedule cannot wait to see whether the other pairs were warm, so there each pair is fit by itself."""
    by_arm = defaultdict(list)
    for pair in pairs:
        by_arm[pair.variant.scene, pair.variant.arm].append(pair)
    for metric in (metric for metric in metrics if metric.kind == "time"):
        for own in by_arm.values():
            fit = {p for p in own if is_fit_alone(metric, p)} if one_by_one else set(fit_to_compare(metric, own))
            yield from ((pair, metric.name) for pair in own if pair not in fit)


def trials_in(
    records: Records, metrics: Collection[Metric], breaches: Sequence[Breach], stops_early: bool
) -> Mapping[Trial, PairResult | None]:
    """Each has its pair, if both renders are done."""
    pairs = {pair.variant: pair for pair in (*records.pairs, *records.repeats)}
    unfit = defaultdict(list)
    for each, name in _unfit(metrics, [pair for pair in records.pairs if pair.is_done], stops_early):
        unfit[each].append(name)
    gated, collapsed = {breach.subject for breach in breaches}, collapsed_renders(breaches)
    baselines = {render.group: render for render in records.renders if render.plain_arm == BASELINE}
    accompanied = {render.group for render in records.renders if render.plain_arm != BASELINE}
    found: dict[Trial, PairResult | None] = {}
    for render in (r for r in records.renders if r.plain_arm != BASELINE or r.group not in accompanied):
        pair = pairs.get(render)
        both = [render, pair.baseline if pair else baselines.get(render.group, render)]
        trial = Trial(render.scene, render.arm, render.seed, render.unit, render.group, render.is_control)
        # A search may be for a setting that passes a gate which the baseline fails, such as one on memory.
        trial = replace(trial, fails_gate=render in gated or both[1] in collapsed)
        if fatal := next((_FATAL[each.state] for each in both if each.state in _FATAL), None):
            found[replace(trial, state="failed", fatal=fatal)] = None
        elif render.state == "done" and (pair or render.plain_arm == BASELINE):
            done = replace(
                trial,
                state="done",
                fatal=None if collapsed.isdisjoint(both) else "collapsed",
                is_ruined=render in collapsed or bool(pair and pair.harm_score >= 1),
                differences={metric.name: difference(metric, pair) for metric in metrics} if pair else {},
                unfit=unfit[pair] if pair else (),
            )
            found[done] = pair
        else:  # a folder's clip that has no partner will never be rendered
            found[trial if render.key else replace(trial, state="failed")] = None
    return found
