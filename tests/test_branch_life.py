"""The real commands of the tasks and of the resource, through a branch's life."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from tests.support.faulty_host import FaultyHost
from tests.support.graphs import edited, node, patched, scene
from tests.support.immich import KEY

ANY_GPU = [["rtx3090"]]


@pytest.fixture
def pushed(forge, lab, host, stand_in):
    """A branch with one experiment of its own, and one from main."""
    forge.vars |= {"immich_url": stand_in.account.url, "immich_api_key": KEY}
    lab("pipeline", "add-gpu", "rtx3090", host.url)
    lab.experiment(name="experiments/inherited", baseline=edited(scene(), {"3.seed": 99}))
    forge.push()
    forge.branch("exp/sparse")
    lab.experiment(
        name="experiments/trial", prose="A ((masterpiece)) | <b>stays</b>.", baseline=scene(), sparse=patched()
    )
    forge.push()
    return forge.build("exp/sparse")


def states(lab):
    return {row["name"]: (row["state"], row["stage"]) for row in lab("status", "--json").json["experiments"]}


def test_a_branch_is_rendered_reported_archived_and_merged(forge, lab, host, stand_in, pushed):
    assert states(lab) == {"trial": ("pending", None), "inherited": ("merged", None)}
    pushed.put("preflight")
    assert pushed.plan() == ANY_GPU
    assert pushed.check("new-results").json == []
    pushed.render(host.url)
    assert sorted(host.arms_posted) == ["baseline", "sparse"]
    [version] = pushed.check("new-results").json
    assert pushed.get("new-results", version).json["version"] == version

    forge.build("exp/sparse").compare()
    [album] = pushed.put("immich").json["metadata"]
    assert pushed.check("new-results", version).json == [version]
    report = forge.show("results:experiments/trial/report.md")
    assert album["value"] in report
    assert "/photos/" in report
    assert "](clips/" not in report
    assert not any(path.endswith(".mp4") for path in forge.results())
    assert KEY not in forge.show("results") + pushed.said.err
    assets = len(stand_in.assets)
    pushed.put("immich")
    assert len(stand_in.assets) == assets

    # A prose edit that is force-pushed needs neither the lock nor the host, and is reported.
    forge.git("reset", "-q", "--soft", "main")
    lab.write("experiments/trial/EXPERIMENT.md", "Second thoughts.")
    forge.push()
    host.requests.clear()
    assert pushed.plan() == []
    assert not host.requests
    assert pushed.check("new-results", version).json != [version]

    shutil.rmtree(host.folder / "output")
    pushed.compare()
    assert "Second thoughts" in forge.show("results:experiments/trial/report.md")
    assert len(host.posted) == 2
    assert states(lab)["trial"] == ("rendered", None)

    forge.git("checkout", "-q", "main")
    [pulled] = lab("results", "pull", "exp/sparse", "--json", env=stand_in.account.env).json["experiments"]
    assert pulled["clips"] == 2
    assert len(list(Path(pulled["report"]).parent.glob("clips/*.mp4"))) == 3
    assert all(render["reused"] for render in lab("report", "trial", "--json").json["renders"])

    forge.git("merge", "-q", "--squash", "exp/sparse")
    forge.push()
    assert forge.build().check("branches").json[0]["branches"] == "0"
    forge.build().task("register")
    assert "| trial | exp/sparse | Second thoughts. | merged |" in forge.show("main:EXPERIMENT_REGISTER.md")


def test_a_wrong_or_undefined_key_blocks_the_branch_before_any_render(forge, lab, host, pushed):
    forge.vars["immich_api_key"] = "((immich_api_key))"
    assert "IMMICH_API_KEY is still a template" in pushed.put("preflight", status=2).err
    [row] = (row for row in lab("status", "--json").json["experiments"] if row["name"] == "trial")
    assert (row["state"], row["stage"]) == ("blocked", "preflight")
    assert "template" in row["reason"]
    pushed.put_errored("preflight")
    assert "undefined" in lab("status").out
    assert not host.posted


def test_an_aborted_render_is_published_reported_and_finished_later(forge, lab, host, pushed):
    lab.write("experiments/trial/sparse.api.json", patched("Act", action="hold"))
    forge.push()
    pushed.plan()
    pushed.lock(host.url)
    task = pushed.task("render", background=True)
    assert host.holding.wait(60)
    task.send_signal(signal.SIGTERM)
    lab.finish(task, 130, seconds=10)
    pushed.publish()
    assert states(lab)["trial"] == ("blocked", "render")
    host.release.set()
    assert pushed.plan() == ANY_GPU
    pushed.render(host.url)
    assert host.arms_posted == ["baseline", "sparse", "sparse"]
    pushed.compare()
    assert states(lab)["trial"] == ("rendered", None)


def test_a_failed_gate_is_archived_once_immich_is_back(forge, lab, host, stand_in, pushed):
    black = edited(scene(), {"9": node("Spoil", image=["3", 0], how="black"), "4.images": ["9", 0]})
    lab.write("experiments/trial/sparse.api.json", black)
    forge.push()
    pushed.plan()
    pushed.render(host.url)
    stand_in.intercept = lambda handler: handler.reply(401, {"message": "Invalid API key"})
    pushed.compare(status=1)
    assert "pipeline trigger exp/sparse --job archive" in pushed.put("immich", status=3).err
    assert states(lab)["trial"] == ("blocked", "archive")
    del stand_in.intercept
    pushed.put("immich")
    assert states(lab)["trial"] == ("rendered", None)
    assert len(host.posted) == 2


def test_a_clip_that_was_altered_on_the_host_and_never_archived_is_rendered_again(lab, host, pushed):
    pushed.plan()
    pushed.render(host.url)
    host.outputs()[0].write_bytes(b"something else")
    pushed.compare(status=3)
    assert "no host that answers" in lab("results", "pull", "trial", status=3).err
    assert pushed.plan() == ANY_GPU


def test_only_a_gpu_that_can_run_the_experiment_is_claimed_and_it_is_checked_again(lab, host, pushed, tmp_path):
    with (other := FaultyHost(tmp_path / "other")).serving():
        lab("pipeline", "add-gpu", "a4000", other.url)
        assert pushed.plan() == [["a4000", "rtx3090"]]
        other.intercept = lambda handler, path, *_: path == "/system_stats" and handler.hang_up()
        assert pushed.plan() == ANY_GPU
        pushed.render(other.url, status=3)
    assert states(lab)["trial"] == ("blocked", "render")


def test_a_lock_is_held_by_one_build_and_freed_only_by_it(forge, lab, host, pushed):
    def free():
        return [gpu["name"] for gpu in lab("status", "--json").json["gpus"] if not gpu["claimed_at"]]

    lab("pipeline", "add-gpu", "second", "http://gpu2.invalid:8188")
    other, third = forge.build("exp/other"), forge.build("exp/third")
    assert pushed.acquire("rtx3090", "second") == pushed.acquire("rtx3090", "second") == host.url
    assert other.acquire("rtx3090", "second") == "http://gpu2.invalid:8188"
    third.put("release")
    assert free() == []
    pushed.put("release")
    assert free() == ["rtx3090"]
    assert third.acquire("rtx3090") == host.url


def test_an_experiment_at_the_root_is_named_by_its_branch(forge, lab, host, pushed):
    forge.branch("1.10")
    lab.experiment(name=".", baseline=scene())
    forge.push()
    assert lab("check", ".", "--json").json["experiment"] == "1.10"
    build = forge.build("1.10")
    build.plan()
    build.render(host.url)
    assert (
        json.loads(forge.show(f"results:{next(p for p in forge.results() if p.startswith('renders'))}"))["experiment"]
        == "1.10"
    )


def test_a_branch_may_not_take_anothers_name_or_link_out_of_itself(forge, lab, pushed, tmp_path):
    pushed.plan()
    forge.branch("copy", "exp/sparse")
    forge.push()
    build = forge.build("copy")
    build.plan(status=2)
    assert "The branch exp/sparse has an experiment named trial" in build.said.err
    forge.git("push", "-q", "origin", ":exp/sparse")
    assert build.plan() == ANY_GPU

    (lab.folder / "experiments/trial/inputs").symlink_to(tmp_path)
    forge.push()
    build.plan(status=2)
    assert "leads out of the branch" in build.said.err


def test_the_listing_skips_a_bad_name_and_never_takes_a_failure_for_no_branches(forge, lab):
    base = forge.build()
    [empty] = base.check("branches").json
    for name in ("exp/日本", "exp/((immich_api_key))", "true"):
        forge.branch(name)
        lab.write("lab notes/ours/Experiment.md", name)
        forge.push()
    forge.branch("docs-only")
    lab.write("README.md", "No experiment here.")
    forge.push()
    listed = base.check("branches", empty)
    assert "skipping the branch exp/((immich_api_key))" in listed.err
    assert base.check("branches", listed.json[0]).json == listed.json
    base.get("branches", listed.json[0])
    assert json.loads((base.artifacts["branches"] / "branches.json").read_text()) == ["exp/日本", "true"]

    forge.git("push", "-q", "origin", ":true", ":exp/日本")
    [again] = base.check("branches", listed.json[0]).json
    assert again["branches"] == "0"
    assert again != empty
    forge.remote.rename(forge.remote.with_name("moved"))
    assert base.check("branches", again, status=3).out == ""


def test_a_bad_request_is_named_without_its_values(forge):
    said = forge.build().call("check", "branches", status=2, source={"kind": "x", "api_keys": "hunter2"}).err
    assert all(word in said for word in ("source.kind", "source.repository", "source.api_keys"))
    assert "hunter2" not in said
