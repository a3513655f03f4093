"""What a design cannot decide, told before any render."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from statistics import fmean, quantiles

from screentest.analysis.differences import difference, is_fit_alone
from screentest.analysis.records import PairResult, RenderResult
from screentest.analysis.schedule.choose import question_of
from screentest.analysis.schedule.search import confirming_test
from screentest.experiment.claims import Comparison, compared_metrics
from screentest.experiment.experiment import Experiment
from screentest.experiment.front_matter import SCREEN_UNITS
from screentest.measure.metric import Metric
from screentest.verdict.statistics import MAX_SEEDS, SignTest, Tally

Metrics = Mapping[str, Metric]
_FEWEST_BASELINES = 3
_DECIDABLE = 0.75  # if fewer seeds than this agree, a verdict takes dozens


def _units(experiment: Experiment, comparison: Comparison) -> int:
    is_by_scene = experiment.settings.unit == "scene"
    return len(comparison.variants) if is_by_scene else min(variant.seeds for variant in comparison.variants)


def _test(experiment: Experiment, comparison: Comparison, metrics: Metrics, units: int) -> SignTest:
    question, every = question_of(comparison, metrics[comparison.claim.metric]), experiment.comparisons
    if experiment.settings.find:
        return confirming_test(question, sum(each.arm == comparison.arm for each in every), max(units, SCREEN_UNITS))
    return SignTest(question.region, len(every), question.share, units if experiment.settings.stops_early else None)


def _shortfall(experiment: Experiment, metrics: Metrics) -> tuple[int, int] | None:
    """Returns the units that some comparison needs if all agree, and the fewer that it has."""
    screen = SCREEN_UNITS if experiment.settings.find else 0
    for comparison in {(each.claim.share, _units(experiment, each)): each for each in experiment.comparisons}.values():
        units = _units(experiment, comparison)
        totals = (n for n in range(max(units, screen), MAX_SEEDS + 1))
        tests = ((n, _test(experiment, comparison, metrics, n)) for n in totals)
        needed = next((n for n, test in tests if test.verdict(Tally(n - screen, 0, n)) == "supported"), None)
        if units < (needed or MAX_SEEDS):
            return (needed or MAX_SEEDS) - screen, max(0, units - screen)
    return None


def schedule_problems(experiment: Experiment, metrics: Metrics) -> Iterator[tuple[str, str]]:
    """Yields each with the key that it is about."""
    settings = experiment.settings
    if settings.stops_early:
        for name in compared_metrics(settings):
            if metrics[name].kind == "votes":
                yield "seeds", f"{name} comes from votes, which are cast after the run. Give a fixed number of seeds."
    if not settings.find:
        return
    if unclaimed := {each.arm for each in experiment.variants} - {each.arm for each in experiment.comparisons}:
        yield "find", f"no claim is about {min(unclaimed)}. Remove `arm` and `at`, so that each holds for all settings."
    elif short := _shortfall(experiment, metrics):
        fix = "Add prompts" if settings.unit == "scene" else f"Write `seeds: {{up_to: {max(short[0], 20)}}}`"
        yield "find", f"confirming a setting takes at least {short[0]} {settings.unit}s, and it has {short[1]}. {fix}."


def reach_warnings(experiment: Experiment, metrics: Metrics) -> Iterator[str]:
    settings, comparisons = experiment.settings, experiment.comparisons
    claimed = {(variant.scene, variant.arm) for each in comparisons for variant in each.variants}
    idle = [f"{each.scene} {each.arm}" for each in experiment.variants if (each.scene, each.arm) not in claimed]
    if settings.stops_early and (idle or not comparisons):
        yield f"Seeds go on only for a claim, so {', '.join(idle[:3]) or 'the baseline'} gets just one."
    if short := _shortfall(experiment, metrics):
        among = f"with {len(comparisons)} comparisons, " if comparisons[1:] else ""
        fewer, units = ", or make fewer comparisons" if comparisons[1:] else "", f"{settings.unit}s"
        yield (
            f"This design cannot reach a verdict: {among}a claim needs at least {short[0]} {units} that all agree, and "
            f"it has {short[1]}. Add {units}{fewer}; as it is, it can only be undecided."
        )


def _between_seeds(metric: Metric, baselines: Sequence[RenderResult]) -> list[float]:
    """A harmless variant that gives another take differs from its baseline as two seeds do."""
    by_arm = defaultdict(list)
    for render in baselines:
        by_arm[render.scene, render.arm].append(render)
    pairs = (
        PairResult(*two) for own in by_arm.values() if len(own) >= _FEWEST_BASELINES for two in permutations(own, 2)
    )
    fit = (pair for pair in pairs if metric.kind != "time" or is_fit_alone(metric, pair))
    return [found for pair in fit if (found := difference(metric, pair)) is not None]


def margin_warnings(experiment: Experiment, metrics: Metrics, baselines: Sequence[RenderResult]) -> Iterator[str]:
    for comparison in {id(each.claim): each for each in experiment.comparisons if each.claim.margin}.values():
        metric, margin = metrics[comparison.claim.metric], comparison.claim.margin or 0
        scenes, region = {each.scene for each in comparison.variants}, question_of(comparison, metric).region
        found = [] if metric.is_of_pair else _between_seeds(metric, [r for r in baselines if r.scene in scenes])
        about = f"A margin of {margin:g} on {metric.name}"
        if found and (share := fmean(map(region.holds, found))) < _DECIDABLE:
            yield (
                f"{about} is unlikely to be decided if the variant gives other takes: between the baseline's own "
                f"seeds it holds only {share:.0%} of the time. Most differ by up to "
                f"{quantiles(found, n=10)[-1]:.2g}, so widen it beyond that, or claim harm."
            )
        elif not found and metric.is_count and margin <= 1:
            yield (
                f"{about} is hard to decide: one false alarm more than the baseline's counts against it, and counts "
                "vary by more. Write 1.5 to allow for one."
            )
