"""A search among gates, lack of memory and figures that are absent."""

import pytest

from tests.support.dial import dialled

HIGHEST = "find: {highest: capture.level}\ncapture: {level: 'level (\\d+)'}"


def search(lab, host, levels, page=HIGHEST, status=0, **dial):
    lab.experiment(f"sweep: {{Dial.level: {levels}}}\n{page}", baseline=dialled(**dial))
    return lab("run", "trial", "--host", host.url, "--json", status=status).json


@pytest.mark.slow
def test_a_gate_that_only_the_baseline_fails_rules_out_no_setting(lab, host):
    results = search(lab, host, [1, 2], f"{HIGHEST}\ngates: {{capture.level: {{min: 1}}}}", status=1)
    assert (results["choice"]["setting"], results["choice"]["confirmed"]) == ({"level": "2"}, True)


@pytest.mark.slow
def test_no_setting_is_tried_between_two_that_ran_out_of_memory(lab, host):
    results = search(lab, host, list(range(1, 17)), soft="level < 9 and level", full="level >= 9")
    assert [r["setting"]["level"] for r in results["renders"] if r["state"] == "out_of_memory"] == ["9", "12", "16"]


def test_a_baseline_that_runs_out_of_memory_is_named_as_the_cause(lab, host):
    results = search(lab, host, list(range(1, 17)), status=3, full="level == 0")
    assert "but main baseline seed 1 is out of memory" in results["answer"]
    assert len(host.posted) <= 6


def test_a_figure_that_is_absent_is_named_as_the_cause(lab, host):
    results = search(lab, host, [1, 2], HIGHEST.replace("'level", "'never said"))
    assert "capture.level could not be compared" in results["answer"]


@pytest.mark.slow
def test_a_gain_that_some_fresh_seeds_lack_is_doubted(lab, host):
    lab.experiment(
        "sweep: {Dial.level: [3, 4]}\nfind: {lowest: time.total_s}",
        baseline=dialled(wait_s=0.4, late="level and seed in (4, 5)"),
    )
    answer = lab("run", "trial", "--host", host.url, "--json").json["answer"]
    assert "confirmed on 7 fresh seeds, but faster in only" in answer
