"""Sweeps, controls, environments, golden replay and folders of clips."""

import csv
import json
import shutil
from collections import Counter

import pytest

from screentest.rehearsal.nodes import NODES, NodeType
from tests.support.graphs import blurred, edited, node, noise, patched, scene, tiny_h3

BUDGETS = "RehearsalSparseAttention.budget: [0.2, 0.3, 0.5]"


def run(lab, host, *flags, status=0):
    return lab("run", "trial", "--host", host.url, "--json", *flags, status=status).json


def report(lab):
    return (lab.store / "experiments/trial/report.md").read_text()


def test_a_sweep_shares_the_baselines_of_each_condition(lab):
    front = f"seeds: 5\nvaries: [RehearsalSparseAttention]\nsweep:\n  {BUDGETS}\n  rehearsalsampler.Length: [20, 28]"
    lab.experiment(front, baseline=scene(), sparse=patched())
    renders = lab("check", "trial", "--json").json["renders"]
    assert Counter(render["arm"] for render in renders) == {"sparse": 30, "baseline": 10}
    assert len({render["key"] for render in renders}) == 40


def test_each_variant_meets_its_own_baseline_and_its_floors(lab, host):
    front = (
        "seeds: 2\ncontrols: {repeat: 1}\ncapture: {'=budget': 'with budget ([0-9.]+)'}\n"
        "sweep: {RehearsalSparseAttention.budget: [0.3], RehearsalSampler.length: [8, 12]}"
    )
    lab.experiment(front, baseline=scene(), **{"=sparse": patched()})
    found = run(lab, host)
    assert len(host.posted) == 10
    assert all(pair["pair"]["ssim"] for pair in found["pairs"])  # which clips of unequal length lack
    assert [repeat["pair"]["video_identical"] for repeat in found["controls"]["repeats"]] == [True, True]
    assert not found["warnings"]
    assert not any("3" in render["time"]["cached_nodes"] for render in found["renders"])

    with (lab.store / "experiments/trial/report.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["arm"], row["setting.length"], row["capture.=budget"]) for row in rows] == [
        ("'=sparse", "8", "0.3"),
        ("'=sparse", "12", "0.3"),
    ]
    line = found["table"][0]
    assert line["mean_abs_diff.repeat_floor"] == 0 < line["mean_abs_diff"] < line["mean_abs_diff.seed_floor"]
    assert float(rows[0]["ssim"]) == line["ssim"]
    assert json.loads((lab.store / "experiments/trial/report.json").read_text())["table"] == found["table"]
    assert "floor, the same seed again" in report(lab)
    assert "charts/speed_popping.count.svg" in report(lab)


def test_two_crossed_factors_show_which_causes_a_fault(lab, host):
    spoilt = edited(scene(), {"9": node("Spoil", image=["3", 0], how="not"), "4.images": ["9", 0]})
    lab.experiment("sweep: {Spoil.how: [not, black], RehearsalSampler.figures: [5, 1]}", baseline=spoilt)
    assert Counter(render["arm"] for render in run(lab, host, status=1)["renders"]) == {"baseline": 1, "variant": 3}
    assert "Most clips are affected with how=black, and in no other cell." in report(lab)
    assert "| how=not | 0 of 1; 0.0 pops | 0 of 1; 0.0 pops |" in report(lab)


@pytest.mark.parametrize(
    ("front", "said"),
    [
        ("sweep: {RehearsalSamplr.length: [1]}", "Did you mean RehearsalSampler.length?"),
        ("sweep: {RehearsalSampler.length: [long]}", "long is not a number"),
        ("sweep: {RehearsalSampler.lenght: [8]}", "lenght"),
        ("sweep: {RehearsalSampler.length: [8, 5000]}", "5000"),
        ("sweep: {RehearsalSampler.length: []}", "write RehearsalSampler.length as"),
        ("sweep: {RehearsalSampler.seed: [1, 2]}", "is a seed"),
        ("sweep: {RehearsalSparseAttention.budget: [0.5, 0.50]}", "would render just what"),
        (f"seeds: 5000\nsweep: {{{BUDGETS}}}", "over the limit"),
        ("environments: {baseline: {comfyui: 0.1}, sparse: {comfyui: 0.2}}", "fits none"),
        ("environments: {spars: new}", "Did you mean sparse?"),
        ("golden: {black: 1}", "is no distance"),
        ("controls: {repeats: 1}", "Did you mean repeat?"),
    ],
)
def test_a_bad_design_is_refused_before_any_render(lab, host, front, said):
    lab.experiment(front, baseline=scene(), sparse=patched())
    assert said in lab("run", "trial", "--host", host.url, status=2).err
    assert not host.posted


def test_one_graph_on_two_declared_environments_is_a_pair(lab, host):
    lab.experiment("environments: {baseline: pack 1.2, new: pack 1.3}", baseline=noise())
    first = run(lab, host, "--environment", "pack 1.2", status=3)
    assert first["errors"] == ["main new seed 1: not rendered yet; its environment is: label pack 1.3"]
    host.restart()
    second = run(lab, host, "--environment", "pack 1.3")
    assert [render["reused"] for render in second["renders"]] == [True, False]
    assert second["pairs"][0]["pair"]["video_identical"]
    assert len(host.posted) == 2


def test_a_pinned_render_gates_later_ones(lab, host, monkeypatch):
    lab.experiment(baseline=blurred())
    assert "no finished render" in lab("pin", "trial", status=2).err
    run(lab, host)
    lab("pin", "trial")
    assert "pinned ones themselves" in run(lab, host)["warnings"][0]
    assert run(lab, host, "--replay")["controls"]["replays"][0]["pair"]["video_identical"]

    # The host is upgraded, and its blur changes.
    blur = NODES["ImageBlur"]
    softer = NodeType(lambda context, sigma, **rest: blur.run(context, sigma=sigma * 1.2, **rest), blur.definition)
    monkeypatch.setitem(NODES, "ImageBlur", softer)
    stats = {"system": {"comfyui_version": "0.99"}, "devices": [{"name": "cpu", "type": "cpu"}]}
    host.intercept = lambda handler, path, *_: path == "/system_stats" and (handler.reply(stats) or True)
    host.restart()
    assert "against its pinned render: its picture is not identical" in run(lab, host, status=1)["failed_gates"][0]
    assert len(host.posted) == 3
    lab.experiment("golden: {psnr_db: {min: 20}}")
    run(lab, host)
    shutil.rmtree(lab.store)
    lab.experiment("golden: {psnr_db: {min: 80}}")
    assert "under the gate of 80" in run(lab, host, status=1)["failed_gates"][0]

    next((lab.folder / "trial/golden").glob("*.mp4")).unlink()
    assert "not what was pinned" in lab("check", "trial", status=2).err
    lab("pin", "trial")
    lab("check", "trial")


def test_two_folders_of_clips_are_judged_like_renders(lab, host):
    lab.experiment("seeds: 5", baseline=noise(), blur=blurred())
    for render in lab("render", "trial", "--host", host.url, "--json").json["renders"]:
        folder = {"baseline": "old ones", "blur": "blur"}[render["arm"]]
        (lab.folder / folder).mkdir(exist_ok=True)
        shutil.copy(render["clip"], lab.folder / folder / f"Dots_{render['arm']}_seed{render['seed']}_00001_.MP4")
    claims = "claims: [{scene: dots, metric: look.sharpness, variant: lower}]"
    lab.experiment(f"clips: {{baseline: ../old ones, blur: ../blur}}\n{claims}", name="folders")
    [claim] = lab("run", "folders", "--json").json["claims"]
    assert (claim["verdict"], claim["n"]) == ("supported", 5)

    next((lab.folder / "blur").iterdir()).unlink()
    found = lab("compare", "old ones", "blur", "--claims", "folders", "--json").json
    assert (found["claims"][0]["verdict"], found["claims"][0]["failed"]) == ("undecided", 1)
    assert "has no partner" in found["errors"][0]


@pytest.mark.parametrize(
    ("front", "edits", "said"),
    [
        ("neutral", {"7.ref_images.ref_image_0": None, "7.ref_images.ref_image_1": None}, "the workflow has none"),
        ("neutral", {"7.first_frame": ["5", 0]}, "gives keyframes"),
        ("{control: unrelated, unrelated: one.png}", {}, "a file for each of: ref_images.ref_image_0, ref_im"),
        ("own", {}, "as the arm reference"),
    ],
)
def test_a_reference_design_that_would_mislead_is_refused(lab, front, edits, said):
    lab.experiment(f"references: {front}", baseline=edited(tiny_h3(), edits))
    assert said in lab("check", "trial", status=2).err
