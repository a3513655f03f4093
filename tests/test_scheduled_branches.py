"""A schedule through a branch, whose every task starts from a fresh store."""

import json
from pathlib import Path

import pytest

from tests.support.commands import wait_until
from tests.support.dial import dialled

UNTIL_DECIDED = "seeds: {up_to: 20}\nclaims: [{metric: look.sharpness, variant: lower}]"
ANY_GPU = [["rtx3090"]]


@pytest.fixture
def push(forge, lab, host):
    lab("pipeline", "add-gpu", "rtx3090", host.url)
    forge.branch("exp/dial")

    def push(page, **workflows):
        lab.experiment(page, name="experiments/trial", **workflows)
        forge.push()
        return forge.build("exp/dial")

    return push


def row(lab):
    [found] = lab("status", "--json").json["experiments"]
    return found


def pulled(lab):
    lab("results", "pull", "exp/dial")
    return lab("report", "trial", "--json").json


@pytest.mark.slow
def test_a_decided_branch_takes_no_lock_again(lab, host, push):
    build = push(UNTIL_DECIDED, baseline=dialled(), soft=dialled(soft="1"))
    assert build.plan() == ANY_GPU
    build.render(host.url)
    assert build.plan() == []
    build.compare()
    assert row(lab)["state"] == "confirmed"
    assert (build.plan(), len(host.posted)) == ([], 12)


@pytest.mark.slow
def test_a_killed_render_task_resumes_to_the_same_verdict(lab, host, push):
    build = push(UNTIL_DECIDED, baseline=dialled(wait_s=0.2), soft=dialled(soft="1", wait_s=0.2))
    build.plan()
    build.lock(host.url)
    task = build.task("render", background=True)
    wait_until(lambda: len(host.posted) == 4)
    task.kill()
    task.communicate()
    build.publish()
    assert build.plan() == ANY_GPU
    build.render(host.url)
    build.compare()
    [claim] = pulled(lab)["claims"]
    assert (claim["verdict"], claim["n"], claim["marks"]) == ("supported", 6, [])
    assert len(host.posted) <= 13


@pytest.mark.slow
def test_a_spent_budget_takes_no_lock_until_it_is_raised(lab, host, push):
    build = push(f"{UNTIL_DECIDED}\nbudget: 7", baseline=dialled(), soft=dialled(soft="1"))
    build.plan()
    build.render(host.url)
    build.compare()
    assert (build.plan(), len(host.posted)) == ([], 6)
    build.compare()
    assert row(lab)["state"] == "undecided"
    build = push(f"{UNTIL_DECIDED}\nbudget: 30")
    assert build.plan() == ANY_GPU
    build.render(host.url)
    build.compare()
    assert (row(lab)["state"], len(host.posted)) == ("confirmed", 12)


@pytest.mark.slow
def test_a_search_passes_over_bad_settings_and_its_choice_is_pulled(forge, lab, host, push):
    page = "sweep: {Dial.level: [1, 2, 3, 4]}\nfind: {highest: capture.level}\ncapture: {level: 'level (\\d+)'}"
    build = push(page, baseline=dialled(ruin="level > 2"))
    build.plan()
    build.render(host.url)
    assert build.plan() == []
    build.compare()
    assert row(lab)["state"] == "confirmed"
    assert row(lab)["figures"][0].startswith("level 2: ")
    assert "confirmed on 7 fresh seeds" in forge.show("results:experiments/trial/report.md")
    assert json.loads(Path(pulled(lab)["choice"]["workflow"]).read_text())["6"]["inputs"]["level"] == 2
