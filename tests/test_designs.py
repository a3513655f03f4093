"""Sweeps, controls, environments, golden replay and folders of clips."""

import csv
import json
import shutil
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from screentest.analysis.lines import median_of
from screentest.experiment.clip_folders import read_takes
from screentest.measure.metric import Value
from screentest.rehearsal.nodes import NODES, NodeType
from tests.support.graphs import blurred, edited, node, noise, patched, scene, tiny_h3
from tests.support.immich import KEY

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


@pytest.mark.slow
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


@pytest.mark.slow
def test_two_crossed_factors_show_which_causes_a_fault(lab, host):
    spoilt = edited(scene(), {"9": node("Spoil", image=["3", 0], how="not"), "4.images": ["9", 0]})
    lab.experiment("sweep: {Spoil.how: [not, black], RehearsalSampler.figures: [5, 1]}", baseline=spoilt)
    assert Counter(render["arm"] for render in run(lab, host, status=1)["renders"]) == {"baseline": 1, "variant": 3}
    assert "Most clips are affected with how=black, and in no other cell." in report(lab)
    assert "| how=not | 0 of 1; 0.0 pops | 0 of 1; 0.0 pops |" in report(lab)


@pytest.mark.slow
def test_a_treatment_crossed_with_a_condition_is_a_table_too_and_is_archived(lab, host, stand_in):
    spoilt = edited(patched(), {"9": node("Spoil", image=["3", 0], how="black"), "4.images": ["9", 0]})
    front = "sweep: {RehearsalSampler.length: [8, 12]}\ncontrols: {repeat: 1}\ncapture: {'[/b]': '.+'}"
    lab.experiment(front, baseline=scene(), **{"a & b": spoilt})
    env = {"IMMICH_URL": stand_in.account.url, "IMMICH_API_KEY": KEY}
    lab("run", "trial", "--host", host.url, env=env, status=1)
    assert "| baseline | 0 of 1; 0.0 pops | 0 of 1; 0.0 pops |" in report(lab)
    assert "Most clips are affected with a &amp; b, and in no other cell." in report(lab)
    assert len(stand_in.assets) == 6 + 6 + 2 + 1  # originals, labelled copies, side-by-sides, the cover
    for chart in (lab.store / "experiments/trial/charts").iterdir():
        ElementTree.parse(chart)


@pytest.mark.slow
def test_equal_clips_warn_once_and_count_in_the_median_psnr(lab, host):
    lab.experiment("seeds: 3", baseline=scene(), sparse=patched(budget=1))
    [warning] = run(lab, host)["warnings"]
    assert warning.endswith("So too at 2 more of its seeds.")
    psnr = [SimpleNamespace(values={"psnr_db": Value(db)}) for db in (20, 30, float("inf"), None)]
    assert median_of(psnr, "psnr_db") == 30


def test_a_sweep_that_would_pair_unlike_settings_is_refused(lab):
    short = edited(scene(), {"3.length": 6})
    lab.experiment("sweep: {RehearsalSampler.length: [8, 12]}", baseline=scene(), sparse=patched(), short=short)
    assert "in some variants, but not in short" in lab("check", "trial", status=2).err
    lab.experiment(f"sweep: {{{BUDGETS}}}", name="other", baseline=patched(), dense=scene())
    assert "only the baseline has" in lab("check", "other", status=2).err


def test_check_warns_of_a_factor_that_moves_too_much_or_too_little(lab):
    graph = edited(
        blurred(),
        {
            "7:1": node("PrimitiveInt", value=64),
            "7:2": node("ImageBlur", image=["3", 0], blur_radius=2, sigma=1.0),
            "5.images": ["7:2", 0],
            "1.width": ["7:1", 0],
            "1.height": ["7:1", 0],
        },
    )
    front = "sweep: {ImageBlur.blur_radius: [3], EmptyImage.width: [32], EmptyImage.colour: [1]}"
    said = lab("check", lab.experiment(front, baseline=graph)).err
    assert "sets node 3 (ImageBlur) and node 7:2 (ImageBlur) alike, though they differ" in said
    assert "is cut from node 7:1 (PrimitiveInt), which also feeds other inputs" in said
    assert "no such input. Did you mean color?" in said


def test_long_values_give_short_names_that_differ(lab):
    graph = edited(noise(), {"2.text": "a prompt"})
    lab.experiment(f"sweep: {{ImageAddNoise.text: [{'word ' * 99}cat, {'word ' * 99}dog]}}", baseline=graph)
    names = {line for line in lab("check", "trial").out.splitlines() if line.startswith("main:")}
    assert [len(name) < 80 for name in names] == [True, True]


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
        ("golden: {psnr_db: 40}", "Write {min: 40}"),
        ("controls: {repeats: 1}", "Did you mean repeat?"),
    ],
)
def test_a_bad_design_is_refused_before_any_render(lab, host, front, said):
    lab.experiment(front, baseline=scene(), sparse=patched())
    assert said in lab("run", "trial", "--host", host.url, status=2).err
    assert not host.posted


@pytest.mark.slow
def test_one_graph_on_two_declared_environments_is_a_pair(lab, host):
    lab.experiment("environments: {baseline: pack 1.2, new: pack 1.3}", baseline=noise())
    first = run(lab, host, "--environment", "pack 1.2", status=3)
    assert first["errors"] == ["main new seed 1: not rendered yet; its environment is: label pack 1.3"]
    host.restart()
    second = run(lab, host, "--environment", "pack 1.3")
    assert [render["reused"] for render in second["renders"]] == [True, False]
    assert second["pairs"][0]["pair"]["video_identical"]
    assert len(host.posted) == 2


@pytest.mark.slow
def test_a_pinned_render_gates_later_ones(lab, host, monkeypatch):
    lab.experiment(baseline=blurred())
    assert "no finished render" in lab("pin", "trial", status=2).err
    run(lab, host)
    lab("pin", "trial")
    assert "pinned ones themselves" in run(lab, host)["warnings"][0]
    replayed = run(lab, host, "--replay")
    assert replayed["controls"]["replays"][0]["pair"]["video_identical"]
    assert "2" not in replayed["renders"][0]["time"]["cached_nodes"]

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
    run(lab, host, "--replay")
    lab("pin", "trial")
    assert len(list((lab.folder / "trial/golden").glob("*.mp4"))) == 1


@pytest.mark.parametrize(
    ("old", "new", "take"),
    [
        ("new_york_seed3", "new_york_seed3", ("new_york", 3, "")),
        ("old_man_old_seed3", "old_man_new_seed3", ("old_man", 3, "")),
        ("crowd_00007 crowd_00007-audio", "crowd_00007-audio", ("crowd", 7, "")),
        ("old_cat", "cat_new", ("main", None, "cat")),
    ],
)
def test_clips_pair_by_name(lab, old, new, take):
    for folder, names in (("old", old), ("new", new)):
        for name in names.split():
            lab.write(f"{folder}/{name}.mp4", "")
    [found] = read_takes({"baseline": lab.folder / "old", "new": lab.folder / "new"})
    assert (found.scene, found.seed, found.name) == take
    assert found.clips["baseline"].stem == old.split()[-1]


@pytest.mark.slow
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

    for folder in (lab.folder / "old ones", lab.folder / "blur"):
        shutil.copy(min(folder.iterdir()), folder / "cat.mp4")
    lab.experiment("claims: [{metric: look.sharpness, variant: lower}]", name="overall")
    found = lab("compare", "old ones", "blur", "--claims", "overall", "--json").json
    assert (found["claims"][0]["n"], found["claims"][0]["left_out"]) == (1, 4)
    assert "main blur cat" in Path(found["report"]).read_text()

    min((lab.folder / "blur").glob("Dots*")).unlink()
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
