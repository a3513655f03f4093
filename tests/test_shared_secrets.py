"""No secret reaches the results branch, and a branch that holds one is rendered and judged like any other."""

import json
import shutil

import pytest

import tests.support.pack_nodes  # noqa: F401
from tests.support.graphs import blurred, edited, node, noise

KEY = "FAKE-0000-abcd-1234"


def keyed(graph, key=KEY):
    """The node lies after the seed, so that it has another hash at each."""
    tune = node("Tune", image=graph["5"]["inputs"]["images"], key=key)
    return edited(graph, {"7": tune, "5.images": ["7", 0]})


def shared_text(forge):
    return "".join(forge.show(f"results:{path}") for path in forge.results() if not path.endswith((".png", ".jpg")))


def keys_of(said):
    return {render["key"] for render in said.json["renders"]}


@pytest.mark.slow
def test_a_branch_with_a_secret_is_rendered_and_outlived_by_its_results(forge, lab, host):
    lab("pipeline", "add-gpu", "gpu", host.url)
    forge.branch("exp")
    arms = {"baseline": keyed(noise()), "soft": keyed(blurred()), "other": keyed(noise(), KEY + "5")}
    arms["sent"] = {"prompt": blurred(2), "extra_data": {"api_key_comfy_org": KEY + "6"}}
    lab.experiment("seeds: 2", name="experiments/trial", **arms)
    keys = keys_of(lab("check", "experiments/trial", "--json"))
    forge.push()
    (build := forge.build("exp")).plan()
    shutil.rmtree(build.artifacts["store"] / "experiments")  # The real files must then come from the branch.
    build.render(host.url)
    assert sum(KEY in json.dumps(job) for job in host.posted) == 6

    forge.git("checkout", "-q", "main")
    forge.git("push", "-q", "origin", ":exp")
    forge.build("exp").compare()
    lab("results", "pull", "trial")
    report = lab("report", "trial", "--json")
    assert keys_of(report) == keys
    assert {render["state"] for render in report.json["renders"]} == {"done"}
    assert "secrets are masked" in lab("run", "trial", "--host", host.url, "--retry", status=2).err
    lab("results", "push")
    assert "FAKE" not in shared_text(forge)


@pytest.mark.slow
def test_a_pinned_clip_that_holds_a_secret_stops_the_plan(forge, lab, host):
    forge.branch("exp")
    lab.write(".gitignore", ".screentest\n")
    lab("run", lab.experiment(baseline=keyed(noise())), "--host", host.url)
    lab("pin", "trial")
    forge.push()
    (build := forge.build("exp")).plan(status=2)
    assert "into this pinned clip" in build.said.err


@pytest.mark.slow
def test_what_the_first_release_left_unmasked_is_not_shared(forge, lab, host):
    lab("run", lab.experiment(baseline=keyed(noise()), soft=keyed(blurred())), "--host", host.url)
    for path in lab.store.glob("renders/*/*/render.json"):
        record = json.loads(path.read_text().replace("***", KEY))
        path.write_text(json.dumps({**record, "holds_secret": None, "text": {"log": [f"using {KEY}"]}}))
    folder = lab.store / "experiments/trial"
    (folder / "summary.json").write_text(
        json.dumps(json.loads((folder / "summary.json").read_text()) | {"design": None})
    )
    (folder / "report.md").write_text(KEY[:-2])
    stage = {"format": 1, "branch": "exp", "stage": "plan", "problems": [f"http://forge.invalid/lab?token={KEY}"]}
    lab.write(".screentest/branches/exp/plan.json", stage)
    assert "Make it again with `screentest report`" in lab("results", "push").err
    lab("report", "trial")
    lab("results", "push")
    assert {"branches/exp/plan.json", "experiments/trial/report.md"} <= set(forge.results())
    assert "FAKE" not in shared_text(forge)
