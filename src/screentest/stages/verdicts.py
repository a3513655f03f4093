"""Judges an experiment's claims, and keeps the history that shows whether they were fixed beforehand."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from statistics import fmean

from screentest.experiment.claims import Comparison, id_of
from screentest.report.results import Judged, PairResult, RenderResult, Results
from screentest.report.values import difference, fit_to_time
from screentest.store.records import Entry
from screentest.store.store import Store
from screentest.verdict.statistics import judge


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
    found: list[list[tuple[float, PairResult]]] = []
    failed = unmeasured = left_out = 0
    for seed in seeds:
        if not all(render in pairs for render in seed):
            failed += 1
        elif len(seed) < len(comparison.variants) or not all(pairs[render] in fit for render in seed):
            left_out += 1
        elif len(known := [(d, pairs[r]) for r in seed if (d := difference(name, pairs[r])) is not None]) < len(seed):
            unmeasured += 1
        else:
            found.append(known)
    judged = [each for seed in found for each in seed]
    baselines, breaches = {pair.baseline for _, pair in judged}, "\n".join(["", *results.breaches])
    spreads = [p.measurement.identical for p in results.spreads if p.measurement and p.baseline in baselines]
    gated = {r for _, p in judged for r in (p.baseline, p.variant) if f"\n{r.name}: " in breaches}

    claim_id = id_of(comparison.claim)
    made_at = min((each.at for each in history if claim_id in each.made), default=entry.at)
    # The planned renders, not the finished ones: a run that is resumed is no second look.
    planned = sorted(render.key or render.stem for render in renders)
    if found:
        entry.judged[f"{claim_id} {comparison.arm}"] = planned
    earlier = [
        (keys, len(each.judged))
        for each in history
        for look, keys in each.judged.items()
        if look.startswith(claim_id) and not set(keys).isdisjoint(planned)  # whatever the arm was called then
    ]
    return Judged(
        comparison,
        judge([fmean(d for d, _ in seed) for seed in found], comparison.region, failed + unmeasured, among),
        len(seeds),
        failed,
        unmeasured,
        left_out,
        judged,
        gated=sum(pair.baseline in gated or pair.variant in gated for _, pair in judged),
        has_equal_seeds=bool(spreads) and all(spreads),
        changed_after_renders=any(datetime.fromisoformat(r.record.submitted_at) < made_at for r in pairs if r.record),
        judged_before=any(keys != planned for keys, _ in earlier),
        was_one_of_more=any(count > among for _, count in earlier),
    )


def judge_claims(results: Results, comparisons: Sequence[Comparison], store: Store) -> list[Judged]:
    history, entry = store.history(results.name), Entry()
    judged = [_judged(results, comparison, len(comparisons), history, entry) for comparison in comparisons]
    if entry.judged and all(each.judged != entry.judged for each in history):
        store.add_history(results.name, entry)
    keys = {render.key or render.stem for render in results.renders}
    looked_at = {look.split()[0] for each in history for look, on in each.judged.items() if keys.intersection(on)}
    if withdrawn := looked_at - {id_of(comparison.claim) for comparison in comparisons}:
        results.notes.append(
            f"Claims that were judged on these renders, and then changed or removed: {len(withdrawn)}."
        )
    return judged
