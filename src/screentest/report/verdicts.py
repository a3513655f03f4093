"""Verdicts in plain sentences."""

import math
from collections.abc import Iterator

from screentest.report.results import Judged
from screentest.verdict.metrics import metric_named
from screentest.verdict.statistics import MAX_SEEDS

_FINDINGS = {
    "higher": ("is higher than", "is not higher than"),
    "lower": ("is lower than", "is not lower than"),
    "no_worse": ("is no worse than", "is worse than"),
    "equivalent": ("is equivalent to", "differs from"),
}


def _seeds(count: int) -> str:
    return f"{count} seed{'s' * (count != 1)}"


def amount(metric: str, value: float) -> str:
    return f"{math.expm1(value):+.1%}" if metric_named(metric).is_ratio else f"{value:+.3g}" if value else "0"


def sentence(judged: Judged) -> str:
    claim, verdict = judged.comparison.claim, judged.judgement.verdict
    metric, scenes = metric_named(claim.metric), [variant.scene for variant in judged.comparison.variants]
    where = f"in {scenes[0]}" if len(scenes) == 1 else f"over {len(scenes)} scenes"
    finding = _FINDINGS[claim.variant][verdict == "refuted"]
    margin = ""
    if claim.margin:
        size = f"{claim.margin * 100:g}%" if metric.is_ratio else f"{claim.margin:g}"
        margin = f", by more than the margin of {size}" if verdict == "refuted" else f", within a margin of {size}"
    doubt = "it is not known whether " * (verdict == "undecided")
    arm = judged.comparison.arm
    return f"{verdict.capitalize()}: {where}, {doubt}the {metric.words} with {arm} {finding} the baseline's{margin}."


def details(judged: Judged) -> Iterator[str]:
    claim, found = judged.comparison.claim, judged.judgement
    if found.effect is not None and found.mean is not None and judged.worst:
        (worst, seed), ends = judged.worst, found.interval
        median, mean, low, high, harm = (amount(claim.metric, v) for v in (found.effect, found.mean, *ends, worst))
        span = (
            f"{found.confidence * 100:.3g}% interval {low} to {high}" if math.isfinite(ends[0]) else "no interval yet"
        )
        at = "" if seed is None else f" (seed {seed})"
        yield f"Median difference {median} ({span}) over {_seeds(found.n)}; mean {mean}, worst {harm}{at}."
        metric = metric_named(claim.metric)
        size = {"higher": worst, "lower": -worst}.get(metric.worse, abs(worst))
        if (
            claim.margin
            and found.verdict == "supported"
            and (math.expm1(size) if metric.is_ratio else size) > claim.margin
        ):
            yield "That is the typical seed: the worst is beyond the margin, so watch it."
    lacking = {"failed or are not rendered": judged.failed, "lack this metric": judged.unmeasured}
    for what, count in lacking.items():
        if count:
            yield f"{count} of {_seeds(judged.planned)} {what}, and count against either verdict."
    if judged.left_out:
        yield f"{judged.left_out} of {_seeds(judged.planned)} are left out: cold, untimed, or sharing the host."
    if found.verdict == "undecided":
        if judged.failed or judged.unmeasured:
            yield "Mend those before adding any."
        elif found.more_seeds:
            yield f"It needs about {found.more_seeds} more seed{'s' * (found.more_seeds > 1)}."
        else:
            yield f"The effect lies so near the claim's edge that {MAX_SEEDS} seeds may not decide it."


def marks(judged: Judged) -> Iterator[str]:
    if judged.changed_after_renders:
        yield "This claim was made or changed after its renders existed. Confirm it on fresh seeds."
    if judged.judged_before:
        yield "Its seeds were changed after a verdict. Looking again inflates errors: confirm it on fresh seeds."
