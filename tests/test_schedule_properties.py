"""The schedules' error rates, and that nothing but the results in their order decides anything."""

from dataclasses import replace
from itertools import product
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.schedules import NO_HARM, experiment_19, play, searches, verdicts_of
from screentest.analysis.schedule.screen import lines_of
from screentest.analysis.schedule.search import ATTEMPTS, Aim, search
from screentest.analysis.schedule.trials import Ledger, Question, Trial
from screentest.analysis.schedule.until_decided import until_decided
from screentest.experiment.budget import Budget, parse_budget
from screentest.verdict.boundaries import at_every_look, at_one_look


@pytest.mark.parametrize(("alpha", "dissent"), [(0.05, 0.5), (0.05 / 3, 0.5), (0.05, 0.3), (0.05, 0.8)])
def test_the_chance_of_ever_crossing_agrees_with_counting_every_outcome(alpha, dissent):
    allowed, crossing = at_every_look(13, alpha, dissent), 0
    for signs in product((0, 1), repeat=13):
        if any(sum(signs[:n]) <= allowed[n] for n in range(14)):
            crossing += dissent ** sum(signs) * (1 - dissent) ** (13 - sum(signs))
    assert alpha / 2 < crossing <= alpha


def test_the_boundaries_that_the_docs_quote():
    assert [at_every_look(20, 0.05).index(k) for k in range(5)] == [6, 9, 12, 15, 18]
    assert at_every_look(200, 0.05).index(0) <= 8
    assert [next(n for n in range(99) if at_one_look(n, 0.05, 1 - share) == 0) for share in (0.8, 0.9)] == [14, 29]
    assert sum(ATTEMPTS) == pytest.approx(1)


def test_experiment_19_takes_few_renders_and_has_power():
    figures = experiment_19(until_decided, 24, 100)
    assert figures.renders <= 38
    assert figures.share >= 0.9


@pytest.mark.parametrize("harm", ["cliff", "island"])
def test_a_search_keeps_most_of_the_gain_within_its_renders(harm):
    found = searches(harm, (16,), 30)
    assert found.kept >= 0.8
    assert found.most <= 41


def conclusion(agenda):
    return verdicts_of(agenda), [each.tally for each in agenda.samples.values()], [f.state for f in agenda.fates]


@given(st.integers(), st.floats(0.5, 1), st.booleans())
def test_spare_pairs_change_no_conclusion(seed, chance, is_search):
    random = Random(seed)
    arms = [f"v{n}" for n in range(6 if is_search else 2)]
    asked = [Question("harm", NO_HARM, arm, ["s"]) for arm in arms]
    aim = Aim("time", False, lines_of({arm: ("v", {"n": arm[1:]}) for arm in arms}))
    schedule = (lambda ledger: search(ledger, aim)) if is_search else until_decided
    drawn = {
        (arm, unit): {"harm": 2.0 * (random.random() > chance), "time": random.random()}
        for arm, unit in product(arms, range(14))
    }
    sparing, _ = play(schedule, asked, 14, lambda trial: drawn[trial.arm, trial.unit])
    every = [replace(Trial("s", arm, n, n, f"s {n}"), state="done", differences=drawn[arm, n]) for arm, n in drawn]
    assert conclusion(schedule(Ledger(every, asked))) == conclusion(sparing)


@pytest.mark.parametrize(
    ("text", "budget"),
    [
        *((text, Budget(seconds=5400)) for text in ("1.5h", "1,5 hours", "90 min", "1h30m", "1 H 30 mins")),
        *((text, Budget(renders=120)) for text in ("120", "120 renders", 120)),
    ],
)
def test_a_budget_reads_as_people_type_it(text, budget):
    assert parse_budget(text) == budget


@given(st.text("0123456789hms.,- x", max_size=12))
def test_any_other_budget_is_refused_or_positive(text):
    try:
        budget = parse_budget(text)
    except ValueError:
        return
    assert (budget.renders or budget.seconds) > 0
