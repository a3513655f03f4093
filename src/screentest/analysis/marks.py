"""Reasons to doubt a verdict. They go wherever the verdict goes."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import combinations
from typing import Literal

from screentest.analysis.gates import Breach
from screentest.analysis.harm import ArmHarm
from screentest.analysis.records import PairResult, Records, RenderResult
from screentest.analysis.schedule.trials import Sample
from screentest.measure.metric import Metric
from screentest.store.records import Entry

MarkKind = Literal[
    "refused",
    "harmed",
    "voted_worse",
    "ruined_seeds",
    "gated",
    "untreated",
    "equal_seeds",
    "timed_apart",
    "mixed_models",
    "changed_after_renders",
    "judged_before",
    "was_one_of_more",
    "refuted_before",
]
AMENDMENTS: tuple[MarkKind, ...] = ("changed_after_renders", "judged_before", "was_one_of_more")
_AS_LONG = 0.97
_FEWEST_VOTES = 3
_BEYOND_CHANCE = 3  # about one harmless pair in twelve is flagged
# Takes are 15 to 25 dB apart. Those that are made from one loaded video are close by design.
_ONE_TAKE_DB = {False: 35, True: 39}


@dataclass(frozen=True)
class Mark:
    kind: MarkKind
    text: str


def pair_marks(
    metric: Metric, pairs: Sequence[PairResult], records: Records, breaches: Sequence[Breach]
) -> Iterator[Mark]:
    of, breaching = f"of its {len(pairs)} pairs", {breach.subject for breach in breaches}
    if gated := sum(pair.baseline in breaching or pair.variant in breaching for pair in pairs):
        yield Mark("gated", f"{gated} {of} failed a gate. A ruined clip can be fast, and free of pops.")
    if idle := sum(pair.may_be_untreated for pair in pairs):
        text = f"In {idle} {of} the output is identical to the baseline's, so the treatment may not have run."
        yield Mark("untreated", text)
    if metric.kind == "time" and (apart := sum(pair.variant.name in records.timed_apart for pair in pairs)):
        text = f"In {apart} {of} the baseline was timed by another run. To time them together, pass --retry."
        yield Mark("timed_apart", text)
    environments = [r.record.environment for pair in pairs for r in (pair.baseline, pair.variant) if r.record]
    states = {(each.host, *each.models.items()): each for each in environments}.values()
    if replaced := {name for a, b in combinations(states, 2) for name in a.models_replaced_in(b)}:
        text = f"{', '.join(sorted(replaced))} was replaced between its renders. Run it again with a host."
        yield Mark("mixed_models", text)


def _is_one_take(spread: PairResult, metric: Metric) -> bool:
    if not (found := spread.measurement):
        return False
    if metric.is_heard or found.video_identical is None:
        return found.audio_identical is not False
    return found.video_identical or (found.psnr_db or 0) >= _ONE_TAKE_DB[spread.baseline.loads_video]


def scenes_of_one_take(metric: Metric, pairs: Sequence[PairResult], records: Records) -> set[str]:
    """There the seeds are no independent trials. Times vary by themselves, whatever the seed."""
    baselines = {pair.baseline for pair in pairs if not metric.is_cost}
    spreads = (each for each in records.spreads if each.baseline in baselines)
    # Only a few neighbours are compared, but a take that comes again later has the very same figures.
    seen = {(r.scene, r.unit): r.measurement for r in baselines if not metric.is_heard}
    figures = Counter((scene, repr(clip.look)) for (scene, _), clip in seen.items() if clip and clip.look)
    repeated = {scene for (scene, _), count in figures.items() if count > 1}
    return repeated | {each.baseline.scene for each in spreads if _is_one_take(each, metric)}


def one_take_marks(scenes: Collection[str]) -> Iterator[Mark]:
    if scenes:
        where = ", ".join(sorted(scenes))
        text = f"In {where} the baseline is the same take at different seeds, so together they are worth one."
        yield Mark("equal_seeds", text)


def harm_marks(pairs: Sequence[PairResult], harms: Sequence[ArmHarm]) -> Iterator[Mark]:
    """These are for a verdict that speaks well of the variant."""
    clips = ((pair.baseline.measurement, pair.variant.measurement) for pair in pairs)
    words = [harm.words for harm in harms if not set(harm.pairs).isdisjoint(pairs)]
    if not words and any(ours and theirs and theirs.seconds < _AS_LONG * ours.seconds for ours, theirs in clips):
        words = ["it is shorter than its baseline"]
    flagged = sum(pair.harm_score >= 1 for pair in pairs)
    if not words and flagged >= max(_BEYOND_CHANCE, len(pairs) / 4):
        words = [f"in {flagged} of its {len(pairs)} pairs"]
    if words:
        found = "; ".join(dict.fromkeys(words))
        yield Mark("harmed", f"The variant is harmed ({found}). A harmed clip can be fast, and free of pops.")


def vote_marks(pairs: Sequence[PairResult]) -> Iterator[Mark]:
    """People see what no meter does, so their dislike casts doubt well before it would be significant."""
    cast = [pair.preference for pair in pairs if pair.preference is not None]
    worse, better = sum(each < 0 for each in cast), sum(each > 0 for each in cast)
    if worse >= _FEWEST_VOTES and worse > 2 * better:
        yield Mark("voted_worse", f"Blind votes prefer the baseline in {worse} of the {len(cast)} pairs that have any.")


def ruin_marks(sample: Sample, metric: Metric, is_by_scene: bool) -> Iterator[Mark]:
    """A median says nothing of a variant that ruins a few seeds and leaves the rest alone."""
    region, units = sample.question.region, "scenes" if is_by_scene else "seeds"

    def is_beyond(value: float) -> bool:
        return not metric.is_cost and (region.above(value) or region.below(value))

    if count := sum(is_beyond(o.value) or any(t.is_ruined for t in o.trials) for o in sample.known):
        yield Mark(
            "ruined_seeds",
            f"{count} of its {len(sample.known)} {units} {'is' if count == 1 else 'are'} ruined: harmed, or beyond the "
            f"margin. The verdict is about the typical one; to ask for most {units}, give the claim a `share`.",
        )


def history_marks(
    claim_id: str, planned: list[str], done: Collection[RenderResult], among: int, history: Sequence[Entry]
) -> Iterator[Mark]:
    """`planned` are the keys of the claim's variants, finished or not: a run that is resumed is no second look."""
    made_at = min((each.at for each in history if claim_id in each.made), default=None)
    submitted = (datetime.fromisoformat(render.record.submitted_at) for render in done if render.record)
    if any(made_at is None or at < made_at for at in submitted):
        text = "This claim was made or changed after its renders existed. Confirm it on fresh seeds."
        yield Mark("changed_after_renders", text)
    earlier = [
        (keys, len(each.judged))
        for each in history
        for look, keys in each.judged.items()
        if look.startswith(claim_id) and not set(keys).isdisjoint(planned)  # whatever the arm was called then
    ]
    if any(keys != planned for keys, _ in earlier):
        text = "Its seeds were changed after a verdict. Looking again inflates errors: confirm it on fresh seeds."
        yield Mark("judged_before", text)
    if any(count > among for _, count in earlier):
        text = (
            "Other comparisons were dropped after a verdict, which loosens its correction. Confirm it on fresh seeds."
        )
        yield Mark("was_one_of_more", text)
