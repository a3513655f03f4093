"""Judges one claim on one variant, over the seeds that its schedule counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf

from screentest.analysis.gates import Breach
from screentest.analysis.harm import ArmHarm
from screentest.analysis.marks import (
    Mark,
    MarkKind,
    harm_marks,
    history_marks,
    one_take_marks,
    pair_marks,
    ruin_marks,
    scenes_of_one_take,
    vote_marks,
)
from screentest.analysis.records import PairResult, Records, RenderResult
from screentest.analysis.schedule.trials import Sample, Trial
from screentest.experiment.claims import Comparison, claim_id
from screentest.measure.metric import Metric
from screentest.store.records import SkipReason
from screentest.verdict.statistics import Judgement, Region, judgement_of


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
    skipped: int
    why_skipped: SkipReason | None
    held: int
    """The claim held for so many of the seeds that were judged."""
    stops_early: bool
    is_by_scene: bool
    pairs: Sequence[tuple[float, PairResult]]
    """Each pair that was judged is here, after its difference."""
    keys: Sequence[str]
    """The history keeps these keys of the planned variants, to tell a second look from the first."""
    marks: Sequence[Mark] = ()

    def has_mark(self, *kinds: MarkKind) -> bool:
        return any(mark.kind in kinds for mark in self.marks)

    @property
    def is_favourable(self) -> bool:
        says_worse = self.comparison.claim.variant == self.metric.worse
        return self.judgement.verdict == ("refuted" if says_worse else "supported")

    @property
    def worst_first(self) -> list[tuple[float, RenderResult]]:
        """They are single pairs', since an average over scenes would thin out the harm."""
        sign = {"higher": 1, "lower": -1}.get(self.metric.worse)
        found = ((value, pair.variant) for value, pair in self.pairs)
        return sorted(found, key=lambda each: -sign * each[0] if sign else -abs(each[0]))

    @property
    def worst(self) -> tuple[float, RenderResult] | None:
        return next(iter(self.worst_first), None)

    @property
    def has_pair_beyond(self) -> bool:
        return any(self.region.above(value) or self.region.below(value) for value, _ in self.pairs)


@dataclass(frozen=True)
class Grounds:
    """All that the claims of one experiment are judged on."""

    records: Records
    pairs: Mapping[Trial, PairResult | None]
    breaches: Sequence[Breach]
    harms: Sequence[ArmHarm]
    is_by_scene: bool
    looks: int
    """So many comparisons are judged. A search corrects each only for those of its own setting."""


def _marks(judged: Judged, sample: Sample, grounds: Grounds) -> list[Mark]:
    claim, metric, records = judged.comparison.claim, judged.metric, grounds.records
    used = [pair for _, pair in judged.pairs]
    done = [pair for each in sample.observations for trial in each.trials if (pair := grounds.pairs[trial])]
    is_for_all = claim.variant in ("no_worse", "equivalent") and not claim.share
    among, variants = grounds.looks, [pair.variant for pair in done]
    return [
        *pair_marks(metric, used, records, grounds.breaches),
        *one_take_marks(scenes_of_one_take(metric, used, records)),
        *(harm_marks(done, grounds.harms) if judged.is_favourable else ()),
        *(vote_marks(done) if judged.is_favourable else ()),
        *(ruin_marks(sample, metric, judged.is_by_scene) if is_for_all and judged.is_favourable else ()),
        *history_marks(claim_id(claim), list(judged.keys), variants, among, records.history),
    ]


def judge_claim(comparison: Comparison, metric: Metric, sample: Sample, grounds: Grounds) -> Judged:
    question, test, records = sample.question, sample.test, grounds.records
    about = {(variant.scene, variant.arm) for variant in comparison.variants}
    renders = [render for render in (*records.renders, *records.skipped) if (render.scene, render.arm) in about]
    judgement = judgement_of(test, [each.value for each in sample.known], sample.missing, sample.tally)
    if question.is_void:
        judgement = replace(judgement, verdict="undecided", interval=(-inf, inf), more_seeds=None)
    known = (trial for each in sample.known for trial in each.trials)
    pairs = [(trial.differences[metric.name] or 0, pair) for trial in known if (pair := grounds.pairs[trial])]
    unmade = [each for each in sample.observations if each.state == "open"]
    skips = {render.unit: render.skip for render in renders if render.skip}
    judged = Judged(
        comparison,
        metric,
        question.region,
        judgement,
        planned=test.most or len(sample.observations),
        failed=sample.count("failed") + sum(each.trials[0].unit not in skips for each in unmade),
        unmeasured=sample.count("unmeasured"),
        left_out=sample.count("left_out"),
        skipped=len(skips),
        why_skipped=next(iter(skips.values()), None),
        held=sample.tally.n - sample.tally.against_support,
        stops_early=test.most is not None,
        is_by_scene=grounds.is_by_scene,
        pairs=pairs,
        keys=sorted(render.key or render.stem for render in renders),
    )
    return replace(judged, marks=_marks(judged, sample, grounds))
