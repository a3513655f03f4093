"""Verdicts in plain sentences."""

import math
from collections.abc import Iterator

from screentest.report.results import Judged, RenderResult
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


def worst_of(judged: Judged) -> tuple[float, RenderResult] | None:
    """The worst single pair, since an average over scenes would thin out its harm."""
    sign = {"higher": 1, "lower": -1}.get(metric_named(judged.comparison.claim.metric).worse)
    found = ((value, pair.variant) for value, pair in judged.pairs)
    return max(found, key=lambda each: sign * each[0] if sign else abs(each[0]), default=None)


def sentence(judged: Judged) -> str:
    claim, verdict, arm = judged.comparison.claim, judged.judgement.verdict, judged.comparison.arm
    metric, scenes = metric_named(claim.metric), [variant.scene for variant in judged.comparison.variants]
    where = f"in {scenes[0]}" if len(scenes) == 1 else f"averaged over {len(scenes)} scenes"
    # Neither being far from the baseline, nor a change in a figure that has no good end, is being worse.
    is_neutral = claim.variant == "no_worse" and (metric.is_distance or metric.worse == "either")
    finding = _FINDINGS["equivalent" if is_neutral else claim.variant][verdict == "refuted"]
    said = f"with {arm} {finding} the baseline's"
    if metric.is_distance:
        said = f"between {arm} and the baseline {finding} that of equal clips"
    if claim.margin:
        size = f"{claim.margin * 100:g}%" if metric.is_ratio else f"{claim.margin:g}"
        said += f", by more than the margin of {size}" if verdict == "refuted" else f", within a margin of {size}"
    doubt = "it is not known whether " * (verdict == "undecided")
    return f"{verdict.capitalize()}: {where}, {doubt}the {metric.words} {said}."


def _way_on(judged: Judged) -> str:
    name, found = judged.comparison.claim.metric, judged.judgement
    if judged.unmeasured and name.startswith("votes."):
        return "Vote on those with `screentest review`."
    if judged.failed or judged.unmeasured:
        return "Mend those before adding any."
    if name.startswith("time.") and judged.left_out > max(1, found.n):
        return "More seeds would fare alike: the table of times says why."
    if found.more_seeds:
        return f"It needs about {found.more_seeds} more seed{'s' * (found.more_seeds > 1)}."
    return f"The effect lies so near the claim's edge that {MAX_SEEDS} seeds may not decide it."


def details(judged: Judged) -> Iterator[str]:
    name, found, region = judged.comparison.claim.metric, judged.judgement, judged.comparison.region
    if found.effect is not None and found.mean is not None and (worst := worst_of(judged)):
        median, mean, low, high, harm = (amount(name, v) for v in (found.effect, found.mean, *found.interval, worst[0]))
        span = f"{found.confidence * 100:.4g}% interval {low} to {high}"
        span += f", corrected for {found.comparisons} comparisons" * (found.comparisons > 1)
        span = span if math.isfinite(found.interval[0]) else "no interval yet"
        at = worst[1].scene + worst[1].name.removeprefix(f"{worst[1].scene} {worst[1].arm}")
        beside = f"mean {mean}, worst {harm} ({at})"
        yield f"Median difference {median} ({span}) over {_seeds(found.n)}; {beside}."
        is_beyond = any(region.above(value) or region.below(value) for value, _ in judged.pairs)
        if judged.comparison.claim.margin and found.verdict == "supported" and is_beyond:
            yield "That is the typical seed: the worst is beyond the margin, so watch it."
    lacking = {"failed or are not rendered": judged.failed, "lack this metric": judged.unmeasured}
    for what, count in lacking.items():
        if count:
            yield f"{count} of {_seeds(judged.planned)} {what}, and count against either verdict."
    if judged.left_out:
        why = "cold, untimed, or sharing the host" if name.startswith("time.") else "not every scene has them"
        yield f"{judged.left_out} of {_seeds(judged.planned)} are left out: {why}."
    if name in ("time.total_s", "time.sampling_s") and any(pair.variant.timing.cold for _, pair in judged.pairs):
        yield "These are the times of cold renders."
    if metric_named(name).is_distance:
        yield "This is closeness to the baseline, not quality."
    if found.verdict == "undecided":
        yield _way_on(judged)


def marks(judged: Judged) -> Iterator[str]:
    """Why the verdict should not be taken at its word."""
    of = f"of its {len(judged.pairs)} pairs"
    if judged.gated:
        yield f"{judged.gated} {of} failed a gate. A ruined clip can be fast, and free of pops."
    if idle := sum(bool(pair.warning) for _, pair in judged.pairs):
        yield f"In {idle} {of} the output is identical to the baseline's, so the treatment may not have run."
    if judged.has_equal_seeds and not judged.comparison.claim.metric.startswith(("time.", "vram.")):
        yield "The baseline is the same clip at different seeds, so together they are worth one."
    if judged.changed_after_renders:
        yield "This claim was made or changed after its renders existed. Confirm it on fresh seeds."
    if judged.judged_before:
        yield "Its seeds were changed after a verdict. Looking again inflates errors: confirm it on fresh seeds."
    if judged.was_one_of_more:
        yield "Other comparisons were dropped after a verdict, which loosens its correction. Confirm it on fresh seeds."


def in_full(judged: Judged) -> list[str]:
    return [sentence(judged), " ".join(details(judged)), *marks(judged)]
