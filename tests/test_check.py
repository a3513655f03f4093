import json
import shutil
from collections import namedtuple

import pytest

from screentest.errors import BadInput
from screentest.render.runner import RunOptions
from screentest.settings import settings_from
from screentest.stages.check import check
from tests.support.commands import ROOT, shared
from tests.support.graphs import blurred, edited, node, noise, patched, scene, tiny_h3


def planned(lab, name="trial"):
    return [(r["scene"], r["arm"], r["seed"]) for r in lab("check", name, "--json").json["renders"]]


def test_files_pair_by_their_longest_stem(lab):
    lab.experiment(
        "scenes: {crew_group: }",
        baseline=noise(),
        soft=blurred(),
        run_crew_group_Baseline=noise(),
        run_crew_group_very_soft=blurred(),
        day_park_baseline=noise(),
        night_park_baseline=noise(),
        night_park_off=blurred(),
    )
    lab.write("trial/Workflows/x_群像_BASELINE.API.JSON", noise())
    assert {render[:2] for render in planned(lab)} == {
        ("main", "baseline"),
        ("main", "soft"),
        ("crew_group", "baseline"),
        ("crew_group", "very_soft"),
        ("day_park", "baseline"),
        ("night_park", "baseline"),
        ("night_park", "off"),
        ("群像", "baseline"),
    }
    assert not lab.store.exists()


def test_seeds_count_on_from_the_baselines_and_are_equal_in_both_arms(lab):
    lab.experiment("seeds: 2\nvaries: ImageBlur", baseline=noise(), soft=edited(blurred(), {"2.seed": 999}))
    assert [render[1:] for render in planned(lab)] == [("baseline", 1), ("soft", 1), ("baseline", 2), ("soft", 2)]
    lab.experiment("seeds: [010, 3]")
    assert [render[2] for render in planned(lab)] == [10, 10, 3, 3]
    lab.experiment()
    assert "differs from the baseline's seed" in lab("check", "trial").err


def test_every_seed_moves_but_one_that_is_kept_fixed(lab):
    lab.write("trial/baseline.api.json", shared("workflows/real/ltx23_t2v_subgraph.api.json").read_bytes())
    assert "fixed_seeds: [TextGenerateLTX2Prompt]" in lab("check", lab.experiment("seeds: 2")).err
    lab.experiment("seeds: 2\nfixed_seeds: [TextGenerateLTX2Prompt]")
    nodes = check(lab.folder / "trial", settings_from(store=lab.store), RunOptions()).groups[1][0].graph.nodes
    assert nodes["267:237"].inputs["noise_seed"] == 731987174230471
    assert nodes["267:216"].inputs["noise_seed"] == 43
    assert nodes["267:274"].inputs["sampling_mode.seed"] == 0


CACHED = tiny_h3("EasyCache", reuse_threshold=0.2)


@pytest.mark.parametrize(
    ("front_matter", "variant", "words"),
    [
        ("varies: [EasyCache]", edited(CACHED, {"10.steps": 6}), "add BasicScheduler.steps to `varies`"),
        ("varies: [BasicScheduler.denoise]", edited(tiny_h3(), {"10.steps": 6}), "input steps: 20 -> 6"),
        ("", edited(CACHED, {"10.model": ["1", 0], "11.model": ["1", 0]}), "cannot reach the saved output"),
        ("", edited(CACHED, {"10.model": ["1", 0], "11.model": ["1", 0], "10.steps": 6}), "cannot reach"),
        ("", edited(CACHED, {"11.model": ["1", 0]}), "feeds only the scheduler"),
        ("", edited(tiny_h3(), {"16.filename_prefix": "other"}), "same graph as its baseline"),
        ("", edited(CACHED, {"16": None}), "no node saves a file"),
        ("", edited(CACHED, {"5.image": "../../secret.png"}), "outside the input folder"),
        ("", edited(CACHED, {"8.noise_seed": -1}), "asks for a random seed"),
        ("", edited(tiny_h3(), {"20": node("MemorySaver", model=["1", 0])}), "cannot reach"),
        ("title: !!bool x", CACHED, "tags are not supported"),
        ("seed: 3", CACHED, "Did you mean seeds?"),
        ("seeds: 0", CACHED, "at least 1"),
        ("seeds: 6000", CACHED, "12,000 renders is over the limit"),
        ("seeds: [1, 1]", CACHED, "listed twice"),
        ("seeds: 1\nseeds: 2", CACHED, "line 3"),
        ("format: 2", CACHED, "upgrade"),
        ("title: &a [x]\nvaries: *a", CACHED, "aliases"),
        ("title: " + "[" * 999, CACHED, "nested deeper"),
        ("evidence: {cahce: {require: x}}", CACHED, "Did you mean cache?"),
        ("evidence: {cache: {require: '('}}", CACHED, "not a regular expression"),
        ("claims: [{scene: nowhere, metric: m, variant: higher}]", CACHED, "no scene is named nowhere"),
        ("fixed_seeds: [KSampler]", CACHED, "RandomNoise.noise_seed"),
    ],
    ids=range(23),
)
def test_unsound_experiments_are_refused(lab, front_matter, variant, words):
    assert words in lab("check", lab.experiment(front_matter, baseline=tiny_h3(), cache=variant), status=2).err


def test_files_that_do_not_count_are_pointed_out(lab):
    lab.experiment(baseline=noise())
    lab.write("trial/soft.json", blurred())
    said = lab("check", "trial").err
    assert "soft.json is a workflow, but is left out" in said


def test_a_git_lfs_pointer_is_no_input(lab):
    lab.write("trial/inputs/ref_a.png", "version https://git-lfs.github.com/spec/v1")
    assert "git lfs pull" in lab("check", lab.experiment(baseline=tiny_h3()), status=2).err


def test_varies_takes_a_class_an_input_or_a_title(lab):
    variant = edited(CACHED, {"10.steps": 6, "8.noise_seed": 42.0, "7.width": 64})
    variant["7"]["_meta"] = {"title": "Prompt v1.2"}
    lab.experiment("varies: [easycache, BasicScheduler.steps, Prompt v1.2]", baseline=tiny_h3(), cache=variant)
    assert "2 to render" in lab("check", "trial").out


def test_arms_that_load_the_same_bytes_under_two_names_are_no_test(lab):
    lab.experiment(baseline=tiny_h3(), other=edited(tiny_h3(), {"5.image": "copy.png"}))
    lab.write("trial/inputs/REF_A.png", b"same")
    lab.write("trial/inputs/copy.png", b"same")
    assert "same graph and input bytes" in lab("check", "trial", status=2).err


def test_problems_of_files_and_host_come_together_before_any_render(lab, host):
    wrong = {
        "3.figures": 99,
        "3.lenght": 5,
        "3.width": 96.5,
        "4.images": "a.png",
        "5.codec": "av1",
        "4.audio": ["3", 0],
        "9": node("LoadImage", image="a.png"),
    }
    lab.experiment(
        a_baseline=edited(scene(), wrong),
        b_baseline=scene(),
        b_sparse=patched("H3SparseAttention"),
        b_cut="{",
        orphan=scene(),
    )
    said = lab("run", "trial", "--host", host.url, status=2).err
    for words in (
        "maximum of 8",
        "Did you mean length?",
        "'av1' is not one",
        "takes AUDIO",
        "not a whole number",
        "takes a link",
        "no baseline goes",
        "(H3SparseAttention)",
        "not valid JSON",
    ):
        assert words in said
    assert not host.posted
    assert not lab.store.exists()


def test_settings_come_from_flags_then_environment_then_file(lab, host):
    lab.experiment(baseline=noise())
    assert "--host" in lab("run", "trial", status=2).err
    lab.write("screentest.toml", f'\ufeffcomfyui_url = "{host.url}/"\r\n')
    assert lab("check", "trial", "--json").json["host_checked"]
    assert "not a URL" in lab("check", "trial", env={"COMFYUI_URL": "((comfyui_url))"}, status=2).err
    lab("check", "trial", "--host", host.url, env={"COMFYUI_URL": "((comfyui_url))"})
    host.intercept = lambda handler, *_: handler.hang_up()
    assert "unreachable" in lab("check", "trial", status=3).err


def test_a_store_that_cannot_hold_the_run_is_refused(lab, monkeypatch):
    lab.experiment(baseline=noise())
    assert "not a writable folder" in lab("check", "trial", "--store", lab.write("file", "x"), status=2).err
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(2**20))
    with pytest.raises(BadInput, match="1 MiB of disk is free"):
        check(lab.folder / "trial", settings_from(store=lab.store), RunOptions())


@pytest.mark.parametrize("folder", sorted((ROOT / "experiments").iterdir()), ids=lambda folder: folder.name)
def test_shipped_experiments_are_in_order(lab, folder):
    assert [text for text in lab("check", folder, "--json").json["warnings"] if "[perception]" not in text] == []


def test_new_starts_an_experiment_and_never_writes_over_one(lab):
    lab.write("from/inputs/ref_a.png", b"picture")
    lab("new", "群像 1", "--from", lab.write("from/flow.json", {"prompt": tiny_h3()}))
    folder = lab.folder / "experiments" / "群像 1"
    assert (folder / "inputs" / "ref_a.png").read_bytes() == b"picture"
    assert "same graph as its baseline" in lab("check", folder, status=2).err
    variant = edited(json.loads((folder / "variant.api.json").read_text()), {"10.steps": 6})
    lab.write(folder / "variant.api.json", variant)
    assert "exists already" in lab("new", "群像 1", "--from", "from/flow.json", status=2).err
    assert "steps: 20 -> 6" in lab("check", folder).out
    lab("new", "../out", "--from", "from/flow.json", status=2)
