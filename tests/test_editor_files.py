"""What the editor saves works wherever an export does, and later stages need no host for it."""

import json
import pickle

import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import tests.support.pack_nodes  # noqa: F401
from screentest.errors import BadInput
from screentest.experiment.experiment import read_experiment
from screentest.experiment.graph import Place
from screentest.experiment.resolver import Resolver
from screentest.experiment.workflow_file import parse_workflow
from screentest.rehearsal.engine import SCHEMA
from tests.support.graphs import blurred, noise
from tests.support.saved import as_saved
from tests.test_shared_secrets import KEY, keyed, keys_of, shared_text

CLAIM = "seeds: 6\nclaims: [{metric: harm, variant: no_worse, margin: 1}]"


def graph_of(api):
    return parse_workflow(json.dumps(api), "a test")


def test_diff_reads_a_saved_file_and_one_inside_a_picture(lab, host):
    (tags := PngInfo()).add_text("workflow", json.dumps(as_saved(blurred())))
    Image.new("RGB", (8, 8)).save(lab.folder / "b.png", pnginfo=tags)
    lab.write("a.json", as_saved(noise()))
    [change] = lab("diff", "a.json", "b.png", "--host", host.url, "--json").json["changes"]
    assert (change["kind"], change["class_type"]) == ("added", "ImageBlur")
    assert host.requests.count(("GET", "/object_info")) == 1


@pytest.mark.parametrize(
    ("front_matter", "names", "arms", "left_out"),
    [
        ("", "baseline.ui.json soft.ui.json", ["baseline", "soft"], 0),
        ("", "crowd_baseline.json crowd_soft.json", ["baseline", "soft"], 0),
        ("", "baseline.json soft.api.json", ["baseline", "soft"], 0),
        ("", "baseline.api.json baseline.json soft.api.json soft.ui.json stray.json", ["baseline", "soft"], 1),
        ("", "baseline.api.json stray.json", ["baseline"], 1),
        (CLAIM, "baseline.api.json soft.json", ["baseline", "soft"], 0),
    ],
)
def test_saved_files_count_where_the_exports_do_not_suffice(lab, front_matter, names, arms, left_out):
    lab.experiment(front_matter)
    lab.write("trial/settings.json", {"theme": "dark"})
    for name in names.split():
        lab.write(f"trial/{name}", as_saved(noise() if "baseline" in name else blurred()))
    experiment = read_experiment(lab.folder / "trial", resolver=Resolver(ask_host=lambda: SCHEMA))
    assert not experiment.problems
    assert [arm.name for scene in experiment.scenes for arm in scene.arms] == arms
    assert sum("left out" in text for text in experiment.warnings) == left_out
    assert pickle.loads(pickle.dumps(experiment)).resolver.ask_host is None


def test_a_broken_saved_file_is_refused_and_not_passed_over(lab):
    lab.experiment()
    lab.write("trial/baseline.json", as_saved(noise()))
    lab.write("trial/soft.json", json.dumps(as_saved(blurred()))[:-9])
    [problem] = read_experiment(lab.folder / "trial", resolver=Resolver(ask_host=lambda: SCHEMA)).problems
    assert "soft.json: this is not valid JSON" in problem


def test_a_remembered_graph_wins_until_the_host_would_refuse_it():
    first = Resolver(ask_host=lambda: SCHEMA)
    old = first.graph("source", lambda _: graph_of(blurred(9)), "it")
    new = graph_of(blurred(2))
    assert Resolver(lambda: first.made, lambda: SCHEMA).graph("source", lambda _: new, "it") == old
    stricter = json.loads(json.dumps(SCHEMA))
    stricter["ImageBlur"]["input"]["required"]["blur_radius"][1]["max"] = 5
    assert Resolver(lambda: first.made, lambda: stricter).graph("source", lambda _: new, "it") == new
    with pytest.raises(BadInput, match="--host"):
        Resolver(lambda: first.made).graph("another", lambda _: new, "it")


def test_a_remembered_graph_holds_no_secret_and_gets_its_own_back():
    def make(key):
        return graph_of(keyed(noise(), key)).with_inputs({Place("2", "strength"): 0.5})

    first = Resolver(ask_host=lambda: SCHEMA)
    first.graph([keyed(noise())], lambda _: make(KEY), "it")
    assert "FAKE" not in repr(first.made)
    for key in (KEY, KEY + "5"):
        assert Resolver(lambda: first.made).graph([keyed(noise(), key)], pytest.fail, "it") == make(key)


@pytest.mark.slow
def test_saved_files_have_the_keys_of_their_exports_and_need_a_host_once(lab, host):
    lab.experiment()
    lab.write("trial/baseline.json", as_saved(noise()))
    lab.write("trial/soft.json", as_saved(blurred()))
    assert "--host" in lab("check", "trial", status=2).err
    keys = keys_of(lab("check", "trial", "--host", host.url, "--json"))
    assert not lab.store.exists()
    assert keys == keys_of(lab("check", lab.experiment(name="exported", baseline=noise(), soft=blurred()), "--json"))
    lab("render", "trial", "--host", host.url)
    host.requests.clear()
    assert keys_of(lab("report", "trial", "--json")) == keys
    lab("pin", "trial")
    assert not host.requests


@pytest.mark.slow
def test_a_branch_with_saved_files_edits_and_secrets_is_outlived_by_its_results(forge, lab, host, monkeypatch):
    monkeypatch.setitem(SCHEMA["Tune"]["input"], "optional", {"key": ["STRING", {}]})
    lab("pipeline", "add-gpu", "gpu", host.url)
    forge.branch("exp")
    edit = "{insert: {class: ImageBlur, after: ImageAddNoise, inputs: {blur_radius: 2, sigma: 1}}}"
    folder = lab.experiment(f"seeds: 2\narms: {{softer: {edit}}}", name="experiments/trial")
    lab.write(f"{folder}/baseline.json", as_saved(keyed(noise())))
    lab.write(f"{folder}/soft.json", as_saved(blurred()))
    keys = keys_of(lab("check", folder, "--host", host.url, "--json"))
    forge.push()
    build = forge.build("exp")
    assert build.plan() == [["gpu"]]
    assert len(json.loads(forge.show("results:experiments/trial/graphs.json"))["by_source"]) == 3
    build.render(host.url)
    assert sum(KEY in json.dumps(job) for job in host.posted) == 4
    forge.build("exp").compare()
    host.requests.clear()
    assert forge.build("exp").plan() == []
    assert ("GET", "/object_info") not in host.requests

    lab.write(f"{folder}/soft.json", as_saved(blurred(3)))
    forge.push()
    assert "not made from the files" in lab("status").out
    forge.git("checkout", "-q", "main")
    forge.git("push", "-q", "origin", ":exp")
    lab("results", "pull", "trial")
    host.requests.clear()
    report = lab("report", "trial", "--json")
    assert keys_of(report) == keys
    assert {render["state"] for render in report.json["renders"]} == {"done"}
    assert not host.requests
    assert "FAKE" not in shared_text(forge)
