"""The real commands of the tasks and of the resource, through a branch's life."""

import json
import shutil
import signal
from functools import partial
from pathlib import Path

import pytest

from screentest.rehearsal.engine import SCHEMA
from tests.support.commands import wait_until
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


def rows(lab):
    return {(r["branch"], r["name"]): (r["state"], r["stage"]) for r in lab("status", "--json").json["experiments"]}


def states(lab):
    return {name: state for (_, name), state in rows(lab).items()}


def test_a_branch_is_rendered_reported_archived_and_merged(forge, lab, host, stand_in, pushed):
    assert states(lab) == {"trial": ("pending", None), "inherited": ("merged", None)}
    pushed.put("preflight")
    assert pushed.plan() == ANY_GPU
    assert pushed.check("new-results").json == []
    pushed.render(host.url)
    assert host.requests.count(("GET", "/object_info")) == 2  # Each stage checks the host once.
    assert sorted(host.arms_posted) == ["baseline", "sparse"]
    [version] = pushed.check("new-results").json
    assert pushed.get("new-results", version).json["version"] == version

    (comparing := forge.build("exp/sparse")).compare()
    assert not list(comparing.artifacts["store"].glob("experiments/*/clips/*"))
    [album] = (archived := pushed.put("immich")).json["metadata"]
    assert "Labelling 3 clips" in archived.err
    assert pushed.check("new-results", version).json == [version]
    report = forge.show("results:experiments/trial/report.md")
    assert album["value"] in report
    assert "/photos/" in report
    assert "](clips/" not in report
    assert not any(path.endswith(".mp4") for path in forge.results())
    assert KEY not in forge.show("results") + pushed.said.err
    assets = len(stand_in.assets)
    assert sum(asset["originalFileName"].endswith(".mp4") for asset in stand_in.assets.values()) == 5
    assert "Labelling" not in pushed.put("immich").err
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


@pytest.mark.slow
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


@pytest.mark.slow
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
    assert "Gates failed" in lab("status").out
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


def test_a_page_that_check_refuses_is_not_planned_though_nothing_is_left_to_render(forge, lab, host, pushed):
    pushed.plan()
    pushed.render(host.url)
    lab.write("experiments/trial/EXPERIMENT.md", "It is harmless.\n\ngates: {ssim: {min: 0.9999}}\n")
    forge.push()
    pushed.plan(status=2)
    assert "EXPERIMENT.md: line 3" in pushed.said.err
    assert states(lab)["trial"] == ("blocked", "plan")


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


def test_a_branch_may_not_take_anothers_name(forge, lab, pushed):
    pushed.plan()
    forge.branch("copy", "exp/sparse")
    lab.write("experiments/trial/EXPERIMENT.md", "Another idea.")
    forge.push()
    assert rows(lab)["copy", "trial"] == ("blocked", "plan")
    build = forge.build("copy")
    build.plan(status=2)
    assert "The branch exp/sparse has an experiment named trial" in build.said.err
    forge.git("push", "-q", "origin", ":exp/sparse")
    assert build.plan() == ANY_GPU


def test_a_link_is_refused_only_if_it_is_read_and_leads_out_of_the_branch(forge, lab, pushed, tmp_path):
    (lab.folder / "models").symlink_to(tmp_path)
    page = lab.folder / "experiments/trial/EXPERIMENT.md"
    page.rename(lab.folder / ".notes")
    page.symlink_to("../../.notes")
    forge.push()
    assert pushed.plan() == ANY_GPU

    (tmp_path / "a.png").write_text("The worker's.")
    lab.write(".hidden/EXPERIMENT.md", "Out of sight.")
    lab.write(".hidden/baseline.api.json", edited(scene(), {"3": node("LoadImage", image="a.png")}))
    (lab.folder / ".hidden/inputs").symlink_to(tmp_path)
    forge.push()
    pushed.plan(status=2)
    assert "a.png: this link leads out of the branch" in pushed.said.err


@pytest.mark.slow
def test_a_finished_experiment_asks_nothing_of_the_host_and_outlives_its_folder(forge, lab, host, pushed, monkeypatch):
    pushed.plan()
    pushed.render(host.url)
    monkeypatch.delitem(SCHEMA, "RehearsalSparseAttention")
    lab.experiment(name="experiments/two words/workflows", baseline=edited(scene(), {"3.seed": 8}))
    forge.git("add", "-A")
    forge.git("mv", "experiments/two words/workflows/EXPERIMENT.md", "experiments/two words")
    forge.push()
    assert pushed.plan() == ANY_GPU
    pushed.render(host.url)
    assert len(host.posted) == 3
    pushed.compare()

    forge.git("rm", "-rq", "experiments/trial")
    lab.write("experiments/two words/workflows/baseline.api.json", "{")
    forge.push()
    pushed.plan(status=2)
    assert states(lab).items() >= {"trial": ("rendered", None), "two words": ("blocked", "plan")}.items()


def test_a_squashed_branch_stays_merged_when_main_edits_its_experiment(forge, lab, pushed):
    forge.branch("main")
    forge.git("merge", "-q", "--squash", "exp/sparse")
    forge.git("commit", "-qm", "Squash")
    lab.write("experiments/trial/EXPERIMENT.md", "Our conclusion.")
    forge.push()
    assert forge.build().check("branches").json[0]["branches"] == "0"

    forge.branch("undo")  # to a form that main had only before this branch began
    forge.git("checkout", "exp/sparse", "--", "experiments/trial")
    forge.push()
    forge.branch("main")
    lab.experiment(name="experiments/newer")
    forge.push()
    forge.branch("undo", "undo")
    forge.git("merge", "-q", "--no-edit", "main")
    forge.push()
    assert [key for key, (state, _) in rows(lab).items() if state != "merged"] == [("undo", "trial")]


@pytest.mark.slow
def test_a_blink_of_the_remote_costs_neither_the_lock_nor_the_records(forge, lab, host, pushed):
    def come_back(said):
        wait_until(lambda: "git fetch failed" in said())
        away.rename(forge.remote)

    pushed.plan()
    pushed.acquire("rtx3090")
    pushed.task("render")
    forge.meanwhile = come_back
    for step in (partial(pushed.put, "release"), pushed.publish):
        away = forge.remote.rename(forge.remote.with_name("away"))
        step()
    assert not lab("status", "--json").json["gpus"][0]["claimed_at"]
    assert sum(path.startswith("renders/") for path in forge.results()) == 2


@pytest.mark.slow
def test_the_executables_start_from_scratch(forge, host, pushed):
    forge.from_scratch = True
    assert forge.build().check("branches").json[0]["branches"] == "1"
    assert pushed.acquire("rtx3090") == host.url


def test_the_listing_skips_a_bad_name_and_never_takes_a_failure_for_no_branches(forge, lab):
    base = forge.build()
    [empty] = base.check("branches").json
    for name in ("exp/परीक्षण", "exp/((immich_api_key))", "true"):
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
    assert json.loads((base.artifacts["branches"] / "branches.json").read_text()) == ["exp/परीक्षण", "true"]

    forge.git("push", "-q", "origin", ":true", ":exp/परीक्षण")
    [again] = base.check("branches", listed.json[0]).json
    assert again["branches"] == "0"
    assert again["digest"] != empty["digest"]  # or the register would never name the skipped one
    forge.git("push", "-q", "origin", ":exp/((immich_api_key))")
    assert base.check("branches", again).json[0] not in (again, empty)
    forge.remote.rename(forge.remote.with_name("moved"))
    assert base.check("branches", again, status=3).out == ""


def test_a_bad_request_is_named_without_its_values(forge):
    said = forge.build().call("check", "branches", status=2, source={"kind": "x", "api_keys": "hunter2"}).err
    assert all(word in said for word in ("source.kind", "source.repository", "source.api_keys"))
    assert "hunter2" not in said


def test_a_missing_pack_blocks_the_branch_on_the_owners_command(forge, lab, host, pushed):
    lab.experiment(
        "packs: [{url: 'https://forge.invalid/lab/my nodes.git', commit: 0123ABC}]", name="experiments/trial"
    )
    forge.push()
    pushed.plan(status=2)
    [row] = (row for row in lab("status", "--json").json["experiments"] if row["name"] == "trial")
    assert (row["state"], row["stage"]) == ("blocked", "plan")
    assert row["reason"].endswith(
        "screentest host add 'https://forge.invalid/lab/my nodes.git' --ref 0123abc --comfyui DIR"
    )
    assert not host.posted
