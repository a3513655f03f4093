"""Warnings that come of the results, and fail nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence

from screentest.analysis.analysis import Analysis
from screentest.analysis.records import PairResult
from screentest.experiment.claims import claim_id


def untreated_notes(pairs: Sequence[PairResult]) -> Iterator[str]:
    by_arm: dict[tuple[str, str], list[PairResult]] = {}  # a line for each seed would bury the table
    for pair in (pair for pair in pairs if pair.may_be_untreated):
        by_arm.setdefault((pair.variant.scene, pair.variant.arm), []).append(pair)
    for first, *rest in by_arm.values():
        advice = "" if first.variant.evidence else " Add `evidence` to show that it did."
        more = f" So too at {len(rest)} more of its seeds." if rest else ""
        name = first.variant.name
        yield f"{name}: identical output to the baseline, so the treatment may not have run.{advice}{more}"


def own_metric_notes(analysis: Analysis) -> Iterator[str]:
    """A broken command is told of though nothing is gated or claimed on it."""
    clips = [render for render in analysis.renders if render.measurement]
    for name in (name for name, metric in analysis.metrics.items() if metric.kind == "own"):
        if reasons := Counter(filter(None, (render.values[name].absent for render in clips))):
            [(commonest, _)] = reasons.most_common(1)
            yield f"{name} is absent for {reasons.total()} of {len(clips)} clips: {commonest.rstrip('.')}."


def withdrawn_notes(analysis: Analysis) -> Iterator[str]:
    keys = {render.key or render.stem for render in analysis.renders}
    looks = (look for each in analysis.history for look, on in each.judged.items() if keys.intersection(on))
    if withdrawn := {look.split()[0] for look in looks} - set(map(claim_id, analysis.settings.claims)):
        yield f"Claims that were judged on these renders, and then changed or removed: {len(withdrawn)}."
