"""Gives an experiment the schedule that its page asks for."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from screentest.analysis.schedule.agenda import Agenda
from screentest.analysis.schedule.fixed import FIRST_SEEDS, fixed_seeds
from screentest.analysis.schedule.screen import lines_of
from screentest.analysis.schedule.search import Aim, search
from screentest.analysis.schedule.trials import Ledger, Question, Trial
from screentest.analysis.schedule.until_decided import until_decided
from screentest.experiment.claims import Comparison, NoHarm
from screentest.experiment.experiment import Experiment
from screentest.experiment.plan import Group
from screentest.measure.metric import Metric
from screentest.verdict.statistics import region_of


def question_of(comparison: Comparison, metric: Metric, is_void: bool = False) -> Question:
    claim, scenes = comparison.claim, [variant.scene for variant in comparison.variants]
    region = region_of(claim.variant, claim.margin or 0, metric.worse, metric.is_ratio)
    ruin_disagrees = bool(claim.share) and claim.variant != metric.worse
    return Question(metric.name, region, comparison.arm, scenes, claim.share, ruin_disagrees, is_void)


def agenda_of(
    experiment: Experiment,
    trials: Sequence[Trial],
    questions: Sequence[Question],
    is_harmed: Callable[[Sequence[Trial]], bool] = lambda _: False,
) -> Agenda:
    settings = experiment.settings
    ledger = Ledger(trials, questions, settings.unit == "scene")
    if settings.find:
        lines = lines_of({each.arm: (each.plain_arm, each.setting) for each in experiment.variants})
        aim = Aim(settings.find.metric, bool(settings.find.highest), lines)
        wants_no_harm = any(isinstance(claim, NoHarm) for claim in settings.claims)
        return search(ledger, replace(aim, objects_to=is_harmed) if wants_no_harm else aim)
    # A sweep is a screen, in which one collapse is enough. A claim with a share allows for some.
    is_screen = settings.sweep and not ledger.is_by_scene and not any(question.share for question in questions)
    first = 1 if is_screen else FIRST_SEEDS
    return until_decided(ledger, first) if settings.stops_early else fixed_seeds(ledger, first)


def first_agenda(experiment: Experiment, groups: Collection[Group], metrics: Mapping[str, Metric]) -> Agenda:
    """It is the one before any result is known."""
    trials = [
        Trial(cell.scene.name, cell.arm.name, cell.seed, cell.unit, cell.planned_with, bool(cell.arm.repeats))
        for group in groups
        for cell in group[1:] or group
    ]
    questions = [question_of(each, metrics[each.claim.metric]) for each in experiment.comparisons]
    return agenda_of(experiment, trials, questions)
