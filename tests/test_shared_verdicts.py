"""The register's state is that of the right report, with every doubt and all damage."""

import json
import shutil

import pytest

from screentest.lab.first_summaries import completed
from screentest.store.branch_records import Summary
from tests.support.graphs import blurred, edited, node, noise

SUMMARY = "experiments/trial/summary.json"
AHEAD = "2100-01-01T00:00:00Z"
SOFTER = "claims: [{metric: look.sharpness, variant: lower}]"
SHARPER = "claims: [{metric: look.sharpness, variant: higher}]"


@pytest.fixture
def share(forge, lab, host):
    """Writes the page, runs it and pushes its results."""
    forge.branch("exp")
    lab.write(".gitignore", ".screentest\nother\n")
    lab.experiment(baseline=noise(), blur=blurred())

    def share(front_matter, store=".screentest", commit=True, status=0):
        lab.experiment(front_matter)
        if commit:
            forge.push()
        lab("run", "trial", "--host", host.url, "--store", store, status=status)
        return lab("results", "push", "--store", store)

    return share


def rows(lab):
    return {row["name"]: row for row in lab("status", "--json").json["experiments"]}


@pytest.mark.slow
def test_a_smaller_report_replaces_none_and_a_refutation_outlives_its_report(forge, lab, share):
    share(f"seeds: 6\n{SHARPER}")
    for store, seeds in ("other", 2), ("other", [20, 21]), (".screentest", 2):
        assert "has 12 finished renders" in share(f"seeds: {seeds}\n{SHARPER}", store, commit=False).err
    assert rows(lab)["trial"]["state"] == "refuted"
    assert "6 of 6" in forge.show("results:experiments/trial/report.md")
    share("seeds: 6", commit=False)
    assert all(words in rows(lab)["trial"]["reason"] for words in ("refuted", "not committed"))

    shutil.rmtree(lab.folder / "other")
    assert "earlier one refuted a claim" in share(f"seeds: [11, 12, 13, 14, 15]\n{SOFTER}", "other").err
    [row] = lab("register", "--json").json["experiments"]
    assert row["state"] == "confirmed with doubts"
    assert "refuted the claim look.sharpness higher, with blur" in row["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("amended", [False, True])
def test_the_newest_commit_wins_whatever_the_clocks_say(forge, lab, host, share, amended):
    share(f"seeds: 5\n{SOFTER}")
    assert rows(lab)["trial"].items() >= {"state": "confirmed", "reason": None}.items()
    first = forge.git("rev-parse", "HEAD")
    forge.edit_results({SUMMARY: {"as_of": AHEAD}})
    if amended:
        forge.git("reset", "-q", "--soft", "main")
    lab.experiment(f"seeds: 5\n{SHARPER}")
    forge.push()
    assert "files that the branch has now" in rows(lab)["trial"]["reason"]
    share(f"seeds: 5\n{SHARPER}", "other")
    assert rows(lab)["trial"]["state"] == "refuted"

    forge.git("checkout", "-q", first)
    shutil.rmtree(lab.store)
    assert "later commit" in share(f"seeds: 5\n{SOFTER}", commit=False).err
    assert rows(lab)["trial"]["state"] == "refuted"


@pytest.mark.slow
def test_a_commit_that_reuses_older_renders_wins_too(lab, share):
    for radius in (1, 2, 1):
        lab.experiment(blur=blurred(radius))
        assert "not sent" not in share(SOFTER).err
    assert rows(lab)["trial"]["reason"] is None


@pytest.mark.slow
def test_a_workers_clock_holds_back_no_later_plan(forge, lab, host, share):
    lab("pipeline", "add-gpu", "gpu", host.url)
    build = forge.build("exp")
    for seeds in (2, 1):
        lab.experiment(f"seeds: {seeds}\n{SOFTER}")
        forge.push()
        if build.plan():
            build.render(host.url)
        build.compare()
        assert rows(lab)["trial"]["state"] == "undecided"
        assert f"{seeds} of {seeds}" in forge.show("results:experiments/trial/report.md")
        stamped = [path for path in forge.results() if path.startswith("branches/") or path.endswith("/source.json")]
        forge.edit_results({path: {"at": AHEAD} for path in stamped})
    build.put_errored("preflight")
    assert rows(lab)["trial"]["stage"] == "preflight"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("middle", "status", "doubt"),
    [
        (node("ImageBlur", image=["2", 0], blur_radius=2, sigma=1.0), 1, "Gates failed"),
        (node("ImageAddNoise", image=["2", 0], seed=1, strength=0), 0, "may not have run"),
    ],
)
def test_the_state_carries_the_doubt_also_once_merged(forge, lab, share, middle, status, doubt):
    lab.experiment(blur=edited(blurred(), {"3": middle}))
    claim = "claims: [{metric: popping.count, variant: no_worse, margin: 1}]"
    share(f"seeds: 5\ngates: {{ssim: {{min: 0.99}}}}\n{claim}", status=status)
    assert rows(lab)["trial"]["state"] == "confirmed with doubts"
    assert doubt in rows(lab)["trial"]["reason"]
    forge.git("push", "-q", "origin", "exp:main")
    lab("register")
    assert "merged: confirmed with doubts" in (text := (lab.folder / "EXPERIMENT_REGISTER.md").read_text())
    assert doubt in text


def test_the_doubts_of_a_first_summary_come_from_its_report():
    old = Summary(name="trial", hypothesis="", as_of=None, verdict="confirmed", figures=["gates failed: 5"])
    claim = {"metric": "ssim", "variant": "lower", "margin": None, "arm": "a", "scene": None, "verdict": "supported"}
    report = {"claims": [claim | {"n": 5, "marks": ["A mark."]}], "measurements": [{"state": "done"}]}
    assert completed(old, json.dumps(report).encode()).doubts == ["Gates failed: 5.", "A mark."]
    assert "unknown" in completed(old, b"").doubts[-1]


@pytest.mark.slow
def test_damage_is_shown_blocks_no_other_experiment_and_is_mended_by_a_push(forge, lab, share):
    share(SOFTER)
    of_trial = [path for path in forge.results() if path.startswith("renders/") or "/history/" in path]
    strays = ["experiments/other/summary.json", "experiments/b/source.json", "experiments/c/votes/1.json"]
    forge.edit_results(dict.fromkeys([*strays, "branches/gone/plan.json", "screentest.json"], "{"))
    states = {name: row["state"] for name, row in rows(lab).items()}
    assert states == {"trial": "undecided", **dict.fromkeys(["other", "b", "c", "branches/gone"], "damaged")}
    pulled = lab("results", "pull", "--store", "other", "--json", status=2).json["experiments"]
    assert {one["experiment"]: one["clips"] for one in pulled if not one["problems"]} == {"trial": 2}

    forge.edit_results({**dict.fromkeys(of_trial, "[]"), SUMMARY: {"format": 2}})
    assert rows(lab)["trial"]["state"] == "damaged"
    (lab.store / "experiments/trial/history/cut.json").write_text("{")
    said = lab("results", "push", status=2).err
    assert "cut.json" in said
    reason = rows(lab)["trial"]["reason"]
    assert "format 2" in reason
    assert "damaged" not in reason


@pytest.mark.slow
def test_a_pipeline_goes_on_past_its_own_damaged_records(forge, lab, host, share):
    lab("pipeline", "add-gpu", "gpu", host.url)
    share(SOFTER)
    forge.edit_results(dict.fromkeys([SUMMARY, "experiments/trial/source.json", "branches/exp/plan.json"], ""))
    build = forge.build("exp")
    assert build.plan() == []
    build.compare()
    assert rows(lab)["trial"]["state"] == "undecided"
    forge.edit_results({"experiments/trial/votes/1.json": ""})
    build.compare(status=3)
    assert "votes/1.json is damaged" in rows(lab)["trial"]["reason"]
