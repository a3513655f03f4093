import math
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.verdicts import NOISES, power, wrong_shares
from screentest.verdict.statistics import SignTest, _chance_of_at_most, fewest_seeds, interval, judgement_of, region_of

HIGHER, NO_WORSE, EQUIVALENT = (region_of(claim, 1, "higher") for claim in ("higher", "no_worse", "equivalent"))
differences = st.lists(st.integers(-3, 3).map(float), min_size=1, max_size=30)


def judge(values, region, missing=0, comparisons=1):
    return judgement_of(SignTest(region, comparisons), values, missing)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("seeds", [5, 8])
def test_at_most_one_verdict_in_twenty_is_wrong_at_a_claims_edge(noise, seeds):
    assert max(wrong_shares(noise, seeds, 1500)) <= 0.05


def test_eight_seeds_find_five_pops_against_one():
    assert power(8, 1000) >= 0.8


@pytest.mark.parametrize("among", [1, 2, 7])
def test_verdicts_and_intervals_agree_with_counting_every_outcome(among):
    for n in range(1, 14):
        outcomes = [sum(signs) for signs in product((0, 1), repeat=n)]
        rare = [k for k in range(n + 1) if sum(each <= k for each in outcomes) / 2**n <= 0.05 / among]
        for k in range(n + 1):
            assert (judge([-1] * k + [1] * (n - k), HIGHER, comparisons=among).verdict == "supported") == (k in rare)
        expected = (rare[-1], n - 1 - rare[-1]) if rare else (-math.inf, math.inf)
        assert interval(range(n), alpha=0.05 / among) == expected


@given(st.integers(0, 10), st.integers(1, 8), st.floats(0, 1))
def test_the_chance_of_few_dissenters_agrees_with_counting_every_outcome(most, n, dissent):
    outcomes = (signs for signs in product((False, True), repeat=n) if sum(signs) <= most)
    chance = sum(math.prod(dissent if sign else 1 - dissent for sign in signs) for signs in outcomes)
    assert _chance_of_at_most(most, n, dissent) == pytest.approx(chance)


def test_the_interval_holds_for_more_seeds_than_a_float_can_count_outcomes_of():
    low, high = interval(range(1100))
    ways = [math.comb(1100, k) for k in range(low + 2)]
    assert 20 * sum(ways[:-1]) <= 2**1100 < 20 * sum(ways)
    assert low + high == 1099


@given(differences, st.lists(st.floats(-9, 9), max_size=3), st.sampled_from([HIGHER, NO_WORSE, EQUIVALENT]))
def test_a_verdict_with_missing_seeds_holds_whatever_they_would_have_been(values, lost, region):
    assert judge(values, region, missing=len(lost)).verdict in ("undecided", judge(values + lost, region).verdict)


@pytest.mark.parametrize(
    ("values", "region", "verdict"),
    [
        ([9], HIGHER, "undecided"),
        ([0] * 3, NO_WORSE, "undecided"),
        ([0] * 5, NO_WORSE, "supported"),
        ([0] * 5, HIGHER, "refuted"),
        ([1] * 20, NO_WORSE, "undecided"),
        ([2] * 5, NO_WORSE, "refuted"),
        ([-5] * 5, NO_WORSE, "supported"),
        ([-5] * 6, EQUIVALENT, "refuted"),
        ([-5] * 6, region_of("no_worse", 1, "lower"), "refuted"),
    ],
)
def test_plain_cases(values, region, verdict):
    assert judge(values, region).verdict == verdict


@pytest.mark.parametrize(
    ("ratio", "verdict"), [(0.79, "refuted"), (0.81, "supported"), (1.19, "supported"), (1.21, "refuted")]
)
def test_a_margin_on_a_ratio_is_the_same_share_either_way(ratio, verdict):
    assert judge([math.log(ratio)] * 6, region_of("equivalent", 0.2, "lower", is_ratio=True)).verdict == verdict


def test_undecided_says_how_many_seeds_would_do():
    assert [fewest_seeds(among) for among in (1, 2, 4, 6, 8)] == [5, 6, 7, 7, 8]
    few = judge([0, 0, 0], NO_WORSE)
    assert few.interval == (-math.inf, math.inf)
    assert judge([0] * (3 + few.more_seeds), NO_WORSE).verdict == "supported"
    assert few.more_seeds < judge([0, 0, 0, 0, 2, 2], NO_WORSE).more_seeds
    assert judge([0, 2] * 10, NO_WORSE).more_seeds is None
