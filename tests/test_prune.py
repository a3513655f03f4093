"""A prune frees disk, and loses no render, no verdict and no GPU time."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.commands import wait_until
from tests.support.graphs import edited, patched, saver, scene


def clips(lab, pattern="**"):
    return {path: path.read_bytes() for path in lab.store.glob(f"{pattern}/*.mp4")}


def fates(outcome):
    lots = [*outcome.json["removable"], *outcome.json["kept"]]
    return sorted(lot.get("kept_for", lot["kind"]) for lot in lots)


def forget_outputs(host):
    for path in host.outputs():
        path.unlink()


@pytest.fixture
def env(stand_in):
    return stand_in.account.env


@pytest.fixture
def run(lab, host):
    lab.experiment(baseline=scene(), sparse=patched())
    return lambda *flags, name="trial", **more: lab("run", name, "--host", host.url, "--json", *flags, **more)


def original_in(stand_in, arm):
    names = {id: asset["originalFileName"] for id, asset in stand_in.assets.items()}
    return next(id for id, name in names.items() if f"_{arm}_" in name and "_original" in name)


def test_nothing_goes_until_told_and_without_immich_only_what_can_be_made_again(lab, host, run):
    run()
    mine = lab.write(".screentest/experiments/trial/clips/my edit.mp4", b"mine")
    before = clips(lab)
    assert "pass --yes" in lab("prune").out
    assert clips(lab) == before
    pruned = lab("prune", "--yes", "--json")
    assert fates(pruned) == ["labelled"] * 3 + ["not_asked"] * 2
    gone = before.keys() - clips(lab).keys()
    assert gone == {p for p in before if p.parent.name == "clips" and p != mine}
    assert pruned.json["size_bytes"] == sum(len(before[path]) for path in gone)
    lab("report", "trial")
    assert (clips(lab).keys(), len(host.posted)) == (before.keys(), 2)


def test_archived_originals_go_and_come_back_without_a_render(lab, host, run, stand_in, env):
    first, originals, assets = run(env=env).json, clips(lab, "renders/*/*"), set(stand_in.assets)
    labelled = clips(lab, "experiments/*/clips")
    forget_outputs(host)
    pruned = lab("prune", "--yes", "--json", env=env)
    assert (fates(pruned), clips(lab)) == (["archived"] * 2 + ["labelled"] * 3, {})
    assert pruned.json["size_bytes"] == sum(map(len, (originals | labelled).values()))

    offline = run("--retry").json
    assert (offline["pairs"], offline["sentence"]) == (first["pairs"], first["sentence"])
    assert any("pruned renders are in Immich" in text and "IMMICH_URL" in text for text in offline["warnings"])
    assert "IMMICH_URL" in lab("pin", "trial", status=3).err

    assert lab("archive", "trial", "--json", env=env).json["warnings"] == first["warnings"]
    assert (clips(lab, "renders/*/*"), set(stand_in.assets), len(host.posted)) == (originals, assets, 2)
    assert clips(lab, "experiments/*/clips").keys() == labelled.keys()


def test_immich_is_asked_now_and_its_trash_does_not_count(lab, run, stand_in, env):
    run(env=env)
    originals = clips(lab, "renders/*/*")
    stand_in.assets[original_in(stand_in, "baseline")]["isTrashed"] = True
    del stand_in.assets[original_in(stand_in, "sparse")]
    stand_in.permissions.remove("asset.download")
    pruned = lab("prune", "--yes", "--json", env=env)
    assert fates(pruned) == ["in_trash", "labelled", "labelled", "labelled", "not_in_immich"]
    assert "asset.download" in pruned.err
    stand_in.intercept = lambda handler: handler.reply(503, "down")
    assert fates(lab("prune", "--yes", "--json", env=env, status=3)) == ["not_asked"] * 2
    assert clips(lab, "renders/*/*") == originals


def test_what_was_given_up_comes_from_the_host_and_is_rendered_again_only_when_asked(lab, host, run):
    run()
    originals = clips(lab, "renders/*/*")
    lab("prune", "--yes", "--unarchived")
    assert not clips(lab)
    run()
    assert clips(lab, "renders/*/*") == originals
    lab("prune", "--yes", "--unarchived")
    forget_outputs(host)
    assert "--retry" in run().err
    lab.experiment(other=patched(budget=0.5))
    assert "Nothing was rendered" in run(status=3).json["errors"][0]
    assert len(host.posted) == 2
    assert "2 were pruned and are not in Immich" in lab("check", "trial", "--retry").out
    again = run("--retry").json
    assert (len(host.posted), [text for text in again["warnings"] if "pruned" in text]) == (5, [])
    assert all(Path(render["clip"]).exists() for render in again["renders"])
    assert "pruned" not in run("--retry").err
    assert len(host.posted) == 5


def test_an_asset_that_is_deleted_after_the_prune_is_named_and_the_album_stays_whole(lab, host, run, stand_in, env):
    run(env=env)
    lab("prune", "--yes", env=env)
    forget_outputs(host)
    members = {album: set(ids) for album, ids in stand_in.members.items()}
    del stand_in.assets[original_in(stand_in, "sparse")]
    assert "1 pruned renders are not in Immich" in lab("archive", "trial", env=env).err
    assert (stand_in.members, len(host.posted)) == (members, 2)


def test_a_shared_original_stays_until_all_that_use_it_are_named_and_pins_always_stay(lab, host, run, env):
    run(env=env)
    lab("pin", "trial")
    pinned = {path: path.read_bytes() for path in lab.folder.glob("trial/golden/*")}
    run(name=lab.experiment(name="second", baseline=scene(), other=patched(budget=0.5)), env=env)
    second = clips(lab, "experiments/second/*")
    assert fates(lab("prune", "trial", "--yes", "--json", env=env)) == ["archived", *["labelled"] * 3, "shared"]
    assert clips(lab, "experiments/second/*") == second
    shutil.rmtree(lab.folder / "second")
    lab("prune", "trial", "second", "--yes", env=env)
    assert not clips(lab)
    assert {path: path.read_bytes() for path in lab.folder.glob("trial/golden/*")} == pinned
    assert "Did you mean trial?" in lab("prune", "trail", "--yes", status=2).err
    assert len(host.posted) == 3


def test_a_running_render_keeps_its_clips_and_a_killed_one_does_not(lab, host, run, env):
    run(env=env)
    lab.experiment(name="second", baseline=scene(), held=patched("Act", action="hold"))
    process = lab.start("render", "second", "--host", host.url)
    assert host.holding.wait(60)
    assert fates(lab("prune", "--yes", "--unarchived", "--json", env=env)) == ["archived", "in_use", *["labelled"] * 3]
    process.kill()
    process.communicate()
    host.release.set()
    wait_until(lambda: len(host.engine.history) == 3)
    assert fates(lab("prune", "--yes", "--json", env=env)) == ["archived"]
    assert [render["state"] for render in run(name="second", env=env).json["renders"]] == ["done"] * 2
    assert len(host.posted) == 3


def test_a_labelled_copy_stays_when_it_is_all_that_is_left(lab, run):
    variant = run().json["renders"][1]
    next(lab.store.glob(f"renders/{variant['key']}/*/*.mp4")).write_bytes(b"damaged")
    pruned = lab("prune", "--yes", "--json")
    assert fates(pruned) == ["labelled", "no_original", "no_original", "not_asked"]
    assert Path(variant["labelled_clip"]).exists()


@pytest.mark.slow
def test_a_render_of_several_files_comes_back_whole_or_is_named_as_missing(lab, host, run, env):
    two = {"6": saver("4", "second")}
    lab.experiment("output: '5'", baseline=edited(scene(), two), sparse=edited(patched(), two))
    run(env=env)
    originals = clips(lab, "renders/*/*")
    lab("prune", "--yes", env=env)
    assert (len(originals), clips(lab)) == (4, {})
    assert "pruned" in json.dumps(lab("report", "trial", "--json", status=3).json["errors"])
    lab("report", "trial", env=env)
    assert clips(lab, "renders/*/*") == originals
