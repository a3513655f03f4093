"""Judges an experiment's claims, and keeps the history that shows whether they were fixed beforehand."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from statistics import fmean

from screentest.experiment.claims import Comparison, id_of
from screentest.report.results import Judged, RenderResult, Results
from screentest.report.values import difference, fit_to_time
from screentest.store.records import Entry
from screentest.store.store import Store
from screentest.verdict.metrics import metric_named
from screentest.verdict.statistics import Region, judge, region_of


def _region(comparison: Comparison) -> Region:
    claim, metric = comparison.claim, metric_named(comparison.claim.metric)
    margin = claim.margin or 0
    return region_of(claim.variant, math.log1p(margin) if metric.is_ratio else margin, metric.worse)


def _seeds(results: Results, comparison: Comparison) -> list[list[RenderResult]]:
    """The variant's renders, by seed. Scenes at one seed may share its luck, so together they count once."""
    about = {(variant.scene, variant.arm) for variant in comparison.variants}
    seeds: dict[object, list[RenderResult]] = defaultdict(list)
    for render in results.renders:
        if (render.scene, render.arm) in about:
            seeds[render.unit].append(render)
    return list(seeds.values())


def _judged(results: Results, comparison: Comparison, among: int, history: Sequence[Entry], entry: Entry) -> Judged:
    name, seeds = comparison.claim.metric, _seeds(results, comparison)
    renders = {render for seed in seeds for render in seed}
    pairs = {pair.variant: pair for pair in results.pairs if pair.variant in renders and pair.is_done}
    by_scene = ([p for p in pairs.values() if p.variant.scene == each.scene] for each in comparison.variants)
    # Why a time is unfit has nothing to do with how it came out, so only such seeds can be left out fairly.
    fit = {p for scene in by_scene for p in (fit_to_time(name, scene) if name.startswith("time.") else scene)}
    found: list[tuple[float, int | None]] = []
    failed = unmeasured = left_out = 0
    for seed in seeds:
        if not all(render in pairs for render in seed):
            failed += 1
        elif not all(pairs[render] in fit for render in seed):
            left_out += 1
        elif len(known := [d for r in seed if (d := difference(name, pairs[r])) is not None]) < len(seed):
            unmeasured += 1
        else:
            found.append((fmean(known), seed[0].seed))
    judgement = judge([value for value, _ in found], _region(comparison), failed + unmeasured, among)
    sign = {"higher": 1, "lower": -1}.get(metric_named(name).worse)
    worst = max(found, key=lambda each: sign * each[0] if sign else abs(each[0]), default=None)

    claim_id = id_of(comparison.claim)
    made_at = min((each.at for each in history if claim_id in each.made), default=entry.at)
    begun = [datetime.fromisoformat(render.record.submitted_at) for render in pairs if render.record]
    # The planned renders, not the finished ones: a run that is resumed is no second look.
    look, planned = f"{claim_id} {comparison.arm}", sorted(render.key or render.stem for render in renders)
    earlier = [each.judged[look] for each in history if look in each.judged]
    if found and planned not in earlier:
        entry.judged[look] = planned
    is_second_look = any(keys != planned and not set(keys).isdisjoint(planned) for keys in earlier)
    is_late = any(at < made_at for at in begun)
    return Judged(comparison, judgement, len(seeds), failed, unmeasured, left_out, worst, is_late, is_second_look)


def judge_claims(results: Results, comparisons: Sequence[Comparison], store: Store) -> list[Judged]:
    history, entry = store.history(results.name), Entry()
    judged = [_judged(results, comparison, len(comparisons), history, entry) for comparison in comparisons]
    if entry.judged:
        store.add_history(results.name, entry)
    keys = {render.key or render.stem for render in results.renders}
    looked_at = {look.split()[0] for each in history for look, on in each.judged.items() if keys.intersection(on)}
    if withdrawn := looked_at - {id_of(comparison.claim) for comparison in comparisons}:
        results.notes.append(
            f"Claims that were judged on these renders, and then changed or removed: {len(withdrawn)}."
        )
    return judged
