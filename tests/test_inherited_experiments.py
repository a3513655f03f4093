"""Branches that start from one another, and experiments at a branch's root."""

import pytest

from tests.support.graphs import edited, scene


@pytest.fixture
def start(forge, lab, host):
    lab("pipeline", "add-gpu", "rtx3090", host.url)

    def start(branch, origin, folder=None, seed=1):
        forge.branch(branch, origin)
        if folder:
            lab.experiment(name=folder, prose=f"Seed {seed}.", baseline=edited(scene(), {"3.seed": seed}))
        else:
            lab.write("notes.md", branch)
        forge.push()

    return start


def rows(lab):
    return {(row["branch"], row["name"]): row["state"] for row in lab("status", "--json").json["experiments"]}


def squash(forge, branch):
    forge.git("checkout", "-q", "main")
    forge.git("merge", "-q", "--squash", branch)
    forge.push()
    forge.git("push", "-q", "origin", f":{branch}")


@pytest.mark.parametrize("parent_moves_on", [False, True])
def test_a_branch_never_takes_what_it_only_inherited(forge, lab, start, parent_moves_on):
    start("parent", "main", "experiments/first")
    start("child", "parent", "experiments/second", 2)
    start("a-note", "parent")
    if parent_moves_on:
        start("parent", "parent", "experiments/first", 3)
    forge.build("child").plan()  # before its parent does
    assert rows(lab) == {("parent", "first"): "pending", ("child", "second"): "pending"}
    assert forge.build().check("branches").json[0]["branches"] == "2"

    forge.build("parent").plan()
    start("parent", "parent", "experiments/first", 4)
    forge.build("parent").plan()
    squash(forge, "parent")
    for branch in ("child", "a-note"):
        forge.build(branch).plan()
    assert rows(lab) == {("parent", "first"): "merged", ("child", "second"): "pending"}
    assert '"branch": "parent"' in forge.show("results:experiments/first/source.json")


def test_a_renamed_branch_keeps_its_experiment(forge, lab, start):
    start("old-name", "main", "experiments/first")
    forge.build("old-name").plan()
    forge.git("push", "-q", "origin", "old-name:new-name", ":old-name")
    assert forge.build("new-name").plan() == [["rtx3090"]]
    assert rows(lab) == {("new-name", "first"): "pending"}


@pytest.mark.parametrize("how", ["--squash", "--no-ff"])
def test_an_experiment_at_the_root_keeps_one_row(forge, lab, start, how):
    start("rooted", "main", ".")
    forge.build("rooted").plan()
    start("a-note", "rooted")
    assert rows(lab) == {("rooted", "rooted"): "pending"}
    forge.git("checkout", "-q", "main")
    forge.git("merge", "-q", "--no-edit", how, "rooted")
    forge.push()
    assert rows(lab) == {("rooted", "rooted"): "merged"}
    lab.write("EXPERIMENT.md", "What we found.")
    forge.push()
    start("next", "main", ".", 2)
    assert rows(lab) == {("rooted", "rooted"): "merged", ("next", "next"): "pending"}
