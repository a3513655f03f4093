"""What gets rendered depends on what has been seen, and the verdicts do not depend on when."""

import json
import os
import pty
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from screentest.analysis.marks import harm_marks
from tests.support.commands import wait_until
from tests.support.dial import dialled
from tests.support.graphs import edited, node, patched, scene

SOFTER = "{metric: look.sharpness, variant: lower}"
NO_HARM = "{metric: harm, variant: no_worse, margin: 1}"


def run(lab, host, *flags, status=0):
    return lab("run", "trial", "--host", host.url, "--json", *flags, status=status).json


def states(results):
    return Counter((render["scene"], render["arm"], render["state"]) for render in results["renders"])


def test_a_plain_effect_stops_at_six_seeds_and_is_never_rendered_again(lab, host):
    lab.experiment(f"seeds: {{up_to: 20}}\nclaims: [{SOFTER}]", baseline=dialled(), soft=dialled(soft="1"))
    plan = lab("check", "trial", "--json").json["plan"]
    assert [plan[name]["renders"] for name in ("least", "likely", "most")] == [12, 16, 40]
    results = run(lab, host)
    [claim] = results["claims"]
    assert (claim["verdict"], claim["n"], claim["skipped"], claim["failed"], claim["marks"]) == (
        "supported",
        6,
        14,
        0,
        [],
    )
    assert {(r["state"], r["skipped_for"]) for r in results["renders"]} == {("done", None), ("skipped", "decided")}
    assert lab("check", "trial", "--host", host.url, "--json").json["plan"]["to_render"] == 0
    assert run(lab, host)["claims"] == lab("report", "trial", "--json").json["claims"] == [claim]
    assert len(host.posted) == 12


@pytest.mark.slow
def test_each_scene_stops_alone_and_a_claim_that_cannot_be_decided_stops_too(lab, host):
    claims = (
        "[{scene: plain, metric: harm, variant: higher}, {scene: torn, metric: harm, variant: no_worse, margin: 1}]"
    )
    arms = {"plain_soft": dialled(soft="1"), "torn_soft": dialled(soft="seed % 2", figures=3)}
    lab.experiment(
        f"seeds: {{up_to: 9}}\nclaims: {claims}", plain_baseline=dialled(), torn_baseline=dialled(figures=3), **arms
    )
    results = run(lab, host)
    assert [(claim["verdict"], claim["n"]) for claim in results["claims"]] == [("supported", 6), ("undecided", 2)]
    assert {r["skipped_for"] for r in results["renders"] if r["scene"] == "torn"} == {None, "futile"}


@pytest.mark.slow
def test_a_slow_host_runs_one_pair_ahead_and_a_killed_run_ends_in_the_same_verdict(lab, host):
    page = f"seeds: {{up_to: 20}}\nclaims: [{SOFTER}]"
    lab.experiment(page, baseline=dialled(wait_s=2), soft=dialled(soft="seed != 3", wait_s=2))
    killed = lab.start("run", "trial", "--host", host.url)
    wait_until(lambda: len(host.posted) == 4)
    killed.kill()
    results = run(lab, host)
    [claim] = results["claims"]
    assert (claim["verdict"], claim["n"]) == ("supported", 9)
    assert states(results)["main", "soft", "done"] == states(results)["main", "baseline", "done"] == 10  # one is spare
    assert lab("report", "trial", "--json").json["claims"] == [claim]


@pytest.mark.parametrize(
    ("variant", "evidence", "reason", "status"),
    [
        (dialled(ruin="1"), "", "collapsed", 1),
        (
            edited(dialled(), {"2": node("Act", model=["1", 0], action="oom"), "3.model": ["2", 0]}),
            "",
            "out_of_memory",
            3,
        ),
        (dialled(1), "evidence: {bad: {require: never said}}", "evidence", 1),
    ],
)
@pytest.mark.slow
def test_a_hopeless_arm_stops_after_two_seeds_and_shows_no_gain(lab, host, variant, evidence, reason, status):
    lab.experiment(f"seeds: 3\n{evidence}", baseline=dialled(), bad=variant, good=dialled(2))
    results = run(lab, host, status=status)
    assert Counter(host.arms_posted) == {"baseline": 3, "good": 3, "bad": 2}
    assert [r["skipped_for"] for r in results["renders"] if r["state"] == "skipped"] == [reason]
    bad, good = results["table"]
    assert (bad["skipped"], bad["stopped_for"], bad["speed_up.job.ratio"]) == (1, reason, None)
    assert good["speed_up.job.ratio"]
    run(lab, host, status=status)
    assert len(host.posted) == 8


def test_a_sweeps_table_counts_a_collapse_and_what_it_saved(lab, host):
    sweep = "sweep: {Dial.level: [1, 2], RehearsalSampler.figures: [2, 3]}"
    lab.experiment(
        f"seeds: 2\n{sweep}",
        baseline=edited(dialled(), {"4.images": ["3", 0], "6": None}),
        dial=dialled(ruin="level > 1"),
    )
    page = Path(run(lab, host, status=1)["report"]).with_suffix(".md").read_text()
    assert page.count("1 of 1; 0.0 pops; collapsed; 1 skipped") == 2
    assert page.count("1 of 2, 1 collapsed, 1 skipped") == 2


@pytest.mark.slow
def test_a_share_counts_ruined_seeds_and_a_median_is_marked_for_them(lab, host):
    claims = f"[{NO_HARM}, {{metric: popping.count, variant: no_worse, margin: 2, share: 50%}}]"
    lab.experiment(f"seeds: 9\nclaims: {claims}", baseline=dialled(), soft=dialled(1, soft="seed == 4"))
    median, share = run(lab, host)["claims"]
    assert median["verdict"] == "supported"
    assert any(mark.startswith("1 of its 9 seeds is ruined") for mark in median["marks"])
    assert "for at least 50% of seeds" in share["text"]
    assert "It holds for 8 of them" in share["text"]


def test_a_search_confirms_the_best_safe_setting_and_writes_its_workflow(lab, host):
    levels = list(range(1, 17))
    page = f"sweep: {{Dial.level: {levels}}}\nfind: {{highest: capture.level}}\ncapture: {{level: 'level (\\d+)'}}"
    lab.experiment(page, baseline=dialled(soft="level in (4, 5) or level > 10", ruin="level > 14"))
    assert lab("check", "trial", "--json").json["plan"]["to_render"] <= 45
    results = run(lab, host)
    choice = results["choice"]
    assert (choice["setting"], choice["confirmed"], results["failed_gates"]) == ({"level": "10"}, True, [])
    assert choice["text"].startswith("level 10: ")
    assert choice["text"].endswith(", no harm found, confirmed on 7 fresh seeds.")
    assert json.loads(Path(choice["workflow"]).read_text())["6"]["inputs"]["level"] == 10
    assert (made := len(host.posted)) <= 30
    assert run(lab, host)["choice"] == choice
    assert len(host.posted) == made

    lab.experiment(page.replace(str(levels), "[11, 12, 13]"))
    results = run(lab, host)
    assert (results["choice"], results["answer"][:20]) == (None, "No setting qualifies")
    assert not Path(choice["workflow"]).exists()


@pytest.mark.slow
def test_a_budget_goes_where_it_decides_something_and_ends_with_whole_pairs(lab, host):
    claims = "[{scene: a, metric: harm, variant: higher}, {scene: b, metric: harm, variant: higher}]"
    arms = {"a_soft": dialled(soft="1"), "b_soft": dialled(soft="1", figures=3)}
    page = f"seeds: {{up_to: 8}}\nclaims: {claims}\nbudget: 15"
    lab.experiment(page, a_baseline=dialled(), b_baseline=dialled(figures=3), **arms)
    assert "too little to decide everything" in lab("check", "trial").out
    results = run(lab, host)
    assert [(claim["verdict"], claim["n"]) for claim in results["claims"]] == [("supported", 6), ("undecided", 1)]
    assert "The budget was spent" in results["claims"][1]["text"]
    assert (len(host.posted), len(results["pairs"])) == (14, 7)
    assert run(lab, host)["claims"] == lab("report", "trial", "--json").json["claims"] == results["claims"]
    assert len(run(lab, host, "--budget", "3")["pairs"]) == 8
    assert [claim["verdict"] for claim in run(lab, host, "--budget", "1h")["claims"]] == ["supported"] * 2
    assert "such as 6h" in lab("run", "trial", "--host", host.url, "--budget", "soon", status=2).err


def weighted(name, **inputs):
    return edited(dialled(**inputs), {"1": node("Weights", file=name)})


@pytest.mark.parametrize(
    ("page", "workflows", "loads"),
    [
        ("sweep: {Weights.file: [a, b, c]}", {"baseline": weighted("a")}, 3),
        (
            "",
            {
                f"{name}_{arm}": weighted(name, level=level)
                for name in "ab"
                for level, arm in enumerate(["baseline", "up"])
            },
            2,
        ),
    ],
)
def test_weights_load_once_and_every_seed_counts_for_a_claim_on_time(lab, host, page, workflows, loads):
    lab.experiment(f"seeds: 3\nclaims: [{{metric: time.total_s, variant: lower}}]\n{page}", **workflows)
    results = run(lab, host)
    assert {(claim["n"], claim["left_out"]) for claim in results["claims"]} == {(3, 0)}
    assert not any(render["time"]["cold"] for render in results["renders"])
    assert sum("loading" in entry["m"] for entry in host.engine.log_entries) == host.arms_posted.count(None) == loads


def test_a_host_that_has_the_weights_loaded_is_not_warmed_up(lab, host):
    lab("render", lab.experiment(name="earlier", baseline=patched(budget=0.9)), "--host", host.url)
    lab.experiment("claims: [{metric: time.total_s, variant: lower}]", baseline=scene(), sparse=patched())
    run(lab, host)
    assert host.arms_posted == ["baseline", "baseline", "sparse"]


def test_check_says_what_the_design_cannot_decide(lab, host):
    def warnings(page):
        return " ".join(lab("check", lab.experiment(page), "--json").json["warnings"])

    lab.experiment("seeds: 4", baseline=dialled(soft="seed % 2"), other=dialled(1))
    assert "at least 14 seeds" in warnings(
        "seeds: 12\nclaims: [{metric: harm, variant: no_worse, margin: 1, share: 0.8}]"
    )
    assert "Write 1.5" in warnings("seeds: 8\nclaims: [{metric: popping.count, variant: no_worse, margin: 1}]")
    assert "gets just one" in warnings("seeds: {up_to: 8}")
    lab("run", lab.experiment("seeds: 4"), "--host", host.url)
    assert "own seeds it holds only" in warnings(
        "seeds: 8\nclaims: [{metric: look.sharpness, variant: no_worse, margin: 1%}]"
    )
    lab.experiment("seeds: 2\nsweep: {Dial.level: [2, 3]}\nfind: {lowest: time.total_s}")
    assert "up_to: 20" in lab("check", "trial", status=2).err


@pytest.mark.slow
def test_a_terminal_gets_a_live_view_and_a_log_one_line_a_render(lab, host):
    lab.experiment(f"seeds: 3\nclaims: [{SOFTER}]", baseline=dialled(wait_s=0.2), soft=dialled(soft="1", wait_s=0.2))
    lines = lab("render", "trial", "--host", host.url, "--store", "other").err.splitlines()
    assert [line for line in lines if "Rendering" in line][-1] == "Rendering main soft seed 3 (6 of about 6)"
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "screentest", "render", "trial", "--host", host.url]
    environment = {**os.environ, "TERM": "xterm", "CI": "", "COLUMNS": "100"}
    with subprocess.Popen(command, cwd=lab.folder, env=environment, stdout=subprocess.DEVNULL, stderr=theirs):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # reading ends so when the command does
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    assert b"to go" in shown
    assert b"look.sharpness lower with soft: holds at 2 of 2" in shown


def test_one_prompt_that_collapses_at_both_its_seeds_stops_no_other(lab, host):
    scenes = ", ".join(f"s{n}: {{set: {{RehearsalSampler.figures: {n}}}}}" for n in (1, 2, 3))
    lab.experiment(f"unit: scene\nseeds: 2\nscenes: {{{scenes}}}", baseline=dialled(), bad=dialled(ruin="1"))
    run(lab, host, status=1)
    assert host.arms_posted.count("bad") == 4


@pytest.mark.slow
def test_an_ample_budget_does_not_keep_a_slow_host_waiting(lab, host):
    page = f"seeds: {{up_to: 8}}\nbudget: 6h\nclaims: [{SOFTER}]"
    lab.experiment(page, baseline=dialled(wait_s=2), soft=dialled(soft="1", wait_s=2))
    [claim] = run(lab, host)["claims"]
    assert len(host.posted) == 2 * (claim["n"] + 1)  # the spare pair shows that it ran ahead


@pytest.mark.slow
def test_a_budget_in_time_holds_when_other_weights_are_far_slower(lab, host):
    lab.experiment("seeds: 8\nbudget: 3s", baseline=weighted("a", wait_s=0.05), slow=weighted("b", wait_s=1))
    results = run(lab, host)
    assert 1 <= len(results["pairs"]) == len(host.posted) / 2 <= 2


def test_a_verdict_on_time_is_marked_when_some_prompts_are_harmed():
    def pair(score):
        return SimpleNamespace(
            harm_score=score, baseline=SimpleNamespace(measurement=None), variant=SimpleNamespace(measurement=None)
        )

    assert [mark.kind for mark in harm_marks(list(map(pair, [1.5] * 3 + [0] * 5)), [])] == ["harmed"]
    assert not list(harm_marks(list(map(pair, [1.5] * 2 + [0] * 6)), []))
