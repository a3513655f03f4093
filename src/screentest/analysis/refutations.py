"""A claim that was refuted stays on record, whatever becomes of the page."""

from collections.abc import Iterator, Sequence

from screentest.analysis.claims import Judged
from screentest.experiment.claims import Comparison, claim_id
from screentest.experiment.experiment import Experiment
from screentest.experiment.graph import digest
from screentest.experiment.plan import render_key
from screentest.store.records import Entry, Refutation


def look_of(comparison: Comparison) -> str:
    return f"{claim_id(comparison.claim)} {comparison.arm}"


def subjects_of(experiment: Experiment) -> dict[tuple[str, str], str]:
    """For each scene and variant, this is a name that outlasts a change of seeds or of file names."""
    subjects = {(each.scene, each.arm): f"{each.scene} {each.arm}" for each in experiment.variants}
    for scene in experiment.scenes:
        for arm in scene.variants:
            graphs = [render_key(scene.graph_at(each, 0), {}) for each in (scene.arms[0], arm)]
            subjects[scene.name, arm.name] = digest([graphs, arm.environment.facts])[:16]
    return subjects


def about(judged: Judged, subjects: dict[tuple[str, str], str]) -> list[str]:
    return [subjects[variant.scene, variant.arm] for variant in judged.comparison.variants]


def claim_words(metric: str, variant: str, margin: float | None, arm: str, scene: str | None) -> str:
    where, by = f" in {scene}" if scene else "", f", by a margin of {margin:g}" if margin else ""
    return f"{metric} is {variant} with {arm}{where}{by}"


def refutations_in(claims: Sequence[Judged], subjects: dict[tuple[str, str], str]) -> Iterator[Refutation]:
    for judged in (each for each in claims if each.judgement.verdict == "refuted"):
        claim = judged.comparison.claim
        words = claim_words(claim.metric, claim.variant, claim.margin, judged.comparison.arm, claim.scene)
        look, seeds = look_of(judged.comparison), judged.judgement.n
        yield Refutation(look=look, claim=words, seeds=seeds, about=about(judged, subjects))


def earlier_refutations(history: Sequence[Entry], present: Sequence[Refutation]) -> list[Refutation]:
    """Returns the newest of each that the present verdicts do not repeat."""
    earlier = (each for entry in sorted(history, key=lambda entry: entry.at) for each in entry.refuted)
    newest = {(each.look, *each.about): each for each in earlier}
    return [each for each in newest.values() if all(each.look != other.look for other in present)]


def refutation_text(refutation: Refutation) -> str:
    return f"An earlier claim, that {refutation.claim}, was refuted on {refutation.seeds} seeds."
