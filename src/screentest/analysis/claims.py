"""Judges one claim on one variant, over its seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from statistics import fmean

from screentest.analysis.differences import difference, fit_to_compare
from screentest.analysis.gates import Breach
from screentest.analysis.harm import ArmHarm
from screentest.analysis.marks import (
    Mark,
    MarkKind,
    harm_marks,
    history_marks,
    one_take_marks,
    pair_marks,
    scenes_of_one_take,
)
from screentest.analysis.records import PairResult, Records, RenderResult
from screentest.experiment.claims import Comparison, claim_id
from screentest.experiment.front_matter import Claim
from screentest.measure.metric import Metric
from screentest.verdict.statistics import Judgement, Region, Verdict, judge, region_of


@dataclass(frozen=True, eq=False)
class Judged:
    comparison: Comparison
    metric: Metric
    region: Region
    judgement: Judgement
    planned: int
    failed: int
    """These seeds have a render that failed or is missing."""
    unmeasured: int
    left_out: int
    """These seeds have times that are not fit to compare, or some scene does not have them."""
    pairs: Sequence[tuple[float, PairResult]]
    """Each pair that was judged is here, after its difference."""
    keys: Sequence[str]
    """The history keeps these keys of the planned variants, to tell a second look from the first."""
    marks: Sequence[Mark]

    def has_mark(self, *kinds: MarkKind) -> bool:
        return any(mark.kind in kinds for mark in self.marks)

    @property
    def is_favourable(self) -> bool:
        return _is_favourable(self.comparison.claim, self.metric, self.judgement.verdict)

    @property
    def worst(self) -> tuple[float, RenderResult] | None:
        """It is a single pair's, since an average over scenes would thin out its harm."""
        sign = {"higher": 1, "lower": -1}.get(self.metric.worse)
        found = ((value, pair.variant) for value, pair in self.pairs)
        return max(found, key=lambda each: sign * each[0] if sign else abs(each[0]), default=None)

    @property
    def has_pair_beyond(self) -> bool:
        return any(self.region.above(value) or self.region.below(value) for value, _ in self.pairs)


def _seeds(records: Records, comparison: Comparison) -> list[list[RenderResult]]:
    """Groups the variant's renders by seed. Scenes at one seed may share its luck, so together they count once."""
    about = {(variant.scene, variant.arm) for variant in comparison.variants}
    seeds: dict[int, list[RenderResult]] = defaultdict(list)
    for render in records.renders:
        if (render.scene, render.arm) in about:
            seeds[render.unit].append(render)
    return list(seeds.values())


def _is_favourable(claim: Claim, metric: Metric, verdict: Verdict) -> bool:
    says_worse = claim.variant == metric.worse
    return verdict == ("refuted" if says_worse else "supported")


def judge_claim(
    comparison: Comparison,
    metric: Metric,
    among: int,
    records: Records,
    breaches: Sequence[Breach],
    harms: Sequence[ArmHarm],
) -> Judged:
    claim, seeds = comparison.claim, _seeds(records, comparison)
    renders = {render for seed in seeds for render in seed}
    pairs = {pair.variant: pair for pair in records.pairs if pair.variant in renders and pair.is_done}
    by_scene = ([p for p in pairs.values() if p.variant.scene == each.scene] for each in comparison.variants)
    # Why a time is unfit has nothing to do with how it came out, so only such seeds can be left out fairly.
    fit = {pair for scene in by_scene for pair in fit_to_compare(metric, scene)}
    found: list[list[tuple[float, PairResult]]] = []
    failed = unmeasured = left_out = 0
    for seed in seeds:
        if not all(render in pairs for render in seed):
            failed += 1
        elif len(seed) < len(comparison.variants) or not all(pairs[render] in fit for render in seed):
            left_out += 1
        elif len(known := [(d, pairs[r]) for r in seed if (d := difference(metric, pairs[r])) is not None]) < len(seed):
            unmeasured += 1
        else:
            found.append(known)
    judged = tuple(each for seed in found for each in seed)
    keys = sorted(render.key or render.stem for render in renders)
    region = region_of(claim.variant, claim.margin or 0, metric.worse, metric.is_ratio)
    judgement = judge([fmean(d for d, _ in seed) for seed in found], region, failed + unmeasured, among)
    one_take = scenes_of_one_take(metric, [pair for _, pair in judged], records)
    if len(one_take) == len(comparison.variants):
        judgement = replace(judgement, verdict="undecided", interval=(-inf, inf), more_seeds=None)
    marks = (
        *pair_marks(metric, [pair for _, pair in judged], records, breaches),
        *one_take_marks(one_take),
        *(harm_marks(list(pairs.values()), harms) if _is_favourable(claim, metric, judgement.verdict) else ()),
        *history_marks(claim_id(claim), keys, pairs, among, records.history),
    )
    return Judged(
        comparison, metric, region, judgement, len(seeds), failed, unmeasured, left_out, judged, tuple(keys), marks
    )
