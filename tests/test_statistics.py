import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, quantile_test

from benchmarks.verdicts import NOISES, power, wrong_shares
from screentest.verdict.statistics import fewest_seeds, interval, judge, region_of

HIGHER, NO_WORSE, EQUIVALENT = (region_of(claim, 1, "higher") for claim in ("higher", "no_worse", "equivalent"))
differences = st.lists(st.integers(-3, 3).map(float), min_size=1, max_size=30)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("seeds", [5, 8])
def test_at_most_one_verdict_in_twenty_is_wrong_at_a_claims_edge(noise, seeds):
    assert max(wrong_shares(noise, seeds, 1500)) <= 0.05


def test_eight_seeds_find_five_pops_against_one():
    assert power(8, 1000) >= 0.8


@given(differences, st.integers(1, 8))
def test_it_agrees_with_scipys_sign_test(values, among):
    p = binomtest(sum(value > 0 for value in values), len(values), alternative="greater").pvalue
    assert (judge(values, HIGHER, comparisons=among).verdict == "supported") == (p <= 0.05 / among)
    if len(values) >= 5:
        assert interval(values) == tuple(quantile_test(values).confidence_interval(0.9))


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
