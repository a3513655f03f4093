"""`new` writes an experiment that is ready to run, from files or from the host's history."""

import json

import pytest
import requests

from screentest.experiment.page import parse_experiment_md
from screentest.experiment.workflow_file import parse_workflow
from screentest.stages.first_page import page_for_baseline, page_for_pair
from tests.support.commands import wait_until
from tests.support.graphs import blurred, edited, node, noise, patched, saver, scene, tiny_h3
from tests.support.saved import as_saved


def graph_of(api):
    return parse_workflow(json.dumps(api), "a test")


def run_by_hand(url, graph):
    id = requests.post(f"{url}/prompt", json={"prompt": graph}, timeout=30).json()["prompt_id"]
    wait_until(lambda: requests.get(f"{url}/history/{id}", timeout=30).json())


def written(lab, name, arm):
    return json.loads((lab.folder / f"experiments/{name}/{arm}.api.json").read_text())


@pytest.mark.parametrize(
    ("variant", "varies", "claims_time"),
    [
        (tiny_h3("EasyCache", reuse_threshold=0.2), ["EasyCache"], True),
        (edited(tiny_h3(), {"10.steps": 8}), ["BasicScheduler.steps"], True),
        (edited(tiny_h3("EasyCache"), {"10.steps": 40}), ["EasyCache", "BasicScheduler.steps"], False),
        (tiny_h3("Lora: [x] #1 (pack), 'y'"), ["Lora: [x] #1 (pack), 'y'"], False),
        (tiny_h3("null"), ["null"], False),
    ],
)
def test_the_page_follows_from_the_difference(variant, varies, claims_time):
    page = parse_experiment_md(page_for_pair("x", graph_of(tiny_h3()), graph_of(variant)).text, "page")
    assert not page.objections
    assert page.settings.varies == varies
    assert [claim.metric for claim in page.settings.claims] == ["harm", *["time.total_s"] * claims_time]


def test_a_changed_prompt_is_pointed_out():
    [id] = (id for id, each in tiny_h3().items() if "prompt" in each["inputs"])
    [warning] = page_for_pair("x", graph_of(tiny_h3()), graph_of(edited(tiny_h3(), {f"{id}.prompt": "A cat"}))).warnings
    assert "The prompt differs" in warning


def test_the_example_arms_are_valid_once_uncommented():
    text = page_for_baseline("x", graph_of(tiny_h3())).text.replace("# arms", "arms").replace("#   ", "  ")
    assert list(parse_experiment_md(text, "page").settings.arms) == ["cache", "quick"]


def test_two_saved_files_pass_the_check_with_no_warning(lab, host):
    more = {"7": node("CreateVideo", images=["1", 0], fps=24), "8": saver("7")}
    lab.write("a.json", as_saved(edited(noise(), more)))
    lab.write("b.json", as_saved(edited(blurred(), {**more, "2.seed": 987})))
    url = host.url.replace("//", "//me:hunter2@")
    said = lab("new", "x", "--from", "a.json", "--variant", "b.json", "--host", url)
    assert f"screentest run experiments/x --host {host.url}\n" in said.out
    assert "hunter2" not in said.out + said.err
    assert lab("check", "experiments/x", "--host", host.url, "--json").json["warnings"] == []


def test_the_last_two_jobs_become_baseline_and_variant(lab, host):
    assert "no finished job" in lab("new", "--from-history", "x", "--host", host.url, status=2).err
    ours = edited(noise(), {"6._nonce": "1", "6.filename_prefix": "screentest/trial/warm-up"})
    failed = edited(noise(), {"6.filename_prefix": "../outside"})
    for graph in (scene(), edited(patched(), {"3.seed": 55}), failed, ours, {"1": node("PreviewAny", source="a")}):
        run_by_hand(host.url, graph)
    said = lab("new", "x", "--from-history", "2", "--host", host.url, "--json").json
    assert said["changes"] == [
        "added node 2 (RehearsalSparseAttention) with budget=0.3, feeding RehearsalSampler.model"
    ]
    assert lab("check", "experiments/x", "--host", host.url, "--json").json["warnings"] == []


def test_nothing_is_left_behind_on_an_error(lab):
    for side, graph in (("a", tiny_h3()), ("b", edited(tiny_h3(), {"10.steps": 8}))):
        lab.write(f"{side}/flow.json", graph)
        lab.write(f"{side}/inputs/ref_a.png", side)
    assert "another file" in lab("new", "x", "--from", "a/flow.json", "--variant", "b/flow.json", status=2).err
    assert "nothing to test" in lab("new", "x", "--from", "a/flow.json", "--variant", "a/flow.json", status=2).err
    assert not (lab.folder / "experiments").exists()
