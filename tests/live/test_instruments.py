"""The H3 nodes on a real ComfyUI. The weights are random, so this shows mechanics alone."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from screentest.media.tensors import read_tensors
from tests.live.comfyui.install import PYTHON
from tests.live.test_comfyui import h3_experiment, run
from tests.support.clips import tone, walkers, write_clip
from tests.support.commands import ROOT
from tests.support.graphs import edited, node, tiny_h3

pytestmark = pytest.mark.live
CACHE, TAP = "ScreentestFirstBlockCache", "ScreentestBlockTap"
EAGER = {"class_type": CACHE, "threshold": 99.0}


@pytest.fixture(scope="module")
def comfyui(comfyui):
    """The shared host, restarted with our pack. The tests before these show that a stock host is enough."""
    shutil.copytree(ROOT / "comfy_nodes", comfyui.folder / "custom_nodes/screentest", dirs_exist_ok=True)
    comfyui.kill()
    comfyui.start()
    return comfyui


def chain(*patches):
    graph = tiny_h3()
    for number, patch in enumerate(patches, start=20):
        graph = edited(
            graph, {str(number): node(model=graph["11"]["inputs"]["model"], **patch), "11.model": [str(number), 0]}
        )
    return graph


def by_arm(found, seed=42):
    return {render["arm"]: render for render in found["renders"] if render["seed"] == seed}


def same(lab, a, b):
    pair = lab("compare", a["clip"], b["clip"], "--json").json["pair"]
    return pair["video_identical"] and pair["audio_identical"]


def test_the_arithmetic():
    path = ROOT / "tests/live/h3_arithmetic.py"
    done = subprocess.run(
        [PYTHON, path], env={**os.environ, "PYTHONPATH": str(ROOT / "comfy_nodes")}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


def test_cache_and_tap_alone_and_together(lab, comfyui):
    tapped, other = {"class_type": TAP, "steps": "0, 2"}, {"class_type": "ScaleBlock", "block": 2}
    arms = {
        "off": chain({"class_type": CACHE, "threshold": 0.0}),
        "tap": chain({"class_type": TAP, "budget_mb": 0.1}),
        "cache": chain(EAGER),
        "stale": chain({**EAGER, "audio_exemption": False}),
        "cache_tap": chain(EAGER, tapped),
        "tap_cache": chain(tapped, EAGER),
        "other": chain(other),
        "other_within": chain({"class_type": TAP}, other, {"class_type": CACHE, "threshold": 1e-9}),
        "too_deep": chain({"class_type": TAP, "blocks": "49"}),
    }
    h3_experiment(lab, **arms)
    found = run(lab, comfyui).json
    renders = by_arm(found)
    identical = {p["arm"] for p in found["pairs"] if p["pair"]["video_identical"] and p["pair"]["audio_identical"]}
    assert identical == {"off", "tap", "too_deep"}
    assert any("the tap turned itself off" in warning and "4 blocks" in warning for warning in found["warnings"])

    # Of 20 steps, 2 to 19 lie in the window, and every third must be computed.
    [cache] = renders["cache"]["instruments"]
    assert [n for n, each in enumerate(cache["passes"]) if not each["skipped"]] == [0, 1, 4, 7, 10, 13, 16, 19]
    assert renders["off"]["captured"] == {"skipped": "0/20"}
    assert "12/20" in Path(found["report"]).read_text()
    assert not same(lab, renders["cache"], renders["stale"])
    assert same(lab, renders["other"], renders["other_within"])

    [tap] = renders["tap"]["instruments"]
    [path] = lab.store.glob(f"renders/{renders['tap']['key']}/*/*.safetensors")
    assert 50_000 < path.stat().st_size <= 100_000
    assert set(read_tensors(path)) == {tensor["name"] for tensor in tap["tensors"]}
    assert {(t["segment"], t["block"], t["step"]) for t in tap["tensors"]} == {
        (segment, block, step) for segment in ("video", "ref_img") for block in range(4) for step in (0, 10, 19)
    }
    assert (tap["conditions"]["seed"], tap["conditions"]["presentation_tokens"], tap["fallback"]) == (42, 8, None)

    taps = [next(i for i in renders[arm]["instruments"] if i["kind"] == "tap") for arm in ("cache_tap", "tap_cache")]
    assert all(same(lab, renders["cache"], renders[arm]) for arm in ("cache_tap", "tap_cache"))
    assert taps[0]["tensors"] == taps[1]["tensors"]
    assert {t["block"] for t in taps[0]["tensors"] if t["step"] == 2} == {0}
    assert taps[0]["fingerprint"] == tap["fingerprint"]


def test_a_second_job_on_the_same_patched_model_behaves_like_the_first(comfyui, lab):
    """Only the sampler is made to run again, so the patch is the very same object."""
    h3_experiment(lab, cache=chain(EAGER))
    first = by_arm(run(lab, comfyui).json)["cache"]
    [record] = (record for record in lab.records() if record["arm"] == "cache")
    job = comfyui.run(edited(record["graph"], {"12._nonce": "again"}))
    assert "20" in dict(job["status"]["messages"])["execution_cached"]["nodes"]
    manifest = comfyui.get(f"/view?filename=manifest.json&subfolder=screentest/jobs/{job['prompt'][1]}")
    assert manifest["instruments"][0]["passes"] == first["instruments"][0]["passes"]


def test_two_guided_samplers_after_a_failed_job(comfyui):
    def instruments(graph):
        job = comfyui.run(graph)["prompt"][1]
        return comfyui.get(f"/view?filename=manifest.json&subfolder=screentest/jobs/{job}")["instruments"]

    graph = chain(EAGER, {"class_type": TAP}, {"class_type": "ModelComputeDtype", "dtype": "bf16"})
    guided = {
        "5": node("EmptyImage", width=64, height=64, batch_size=1, color=255),
        "7.ref_images.ref_image_1": None,
        "6": None,
        "10.steps": 28,
        "30": node("ConditioningZeroOut", conditioning=["7", 0]),
        "11": node("CFGGuider", model=["22", 0], positive=["7", 0], negative=["30", 0], cfg=3.0),
        "31": node("SplitSigmas", sigmas=["10", 0], step=23),
        "32": node("SamplerCustomAdvanced", **{**graph["12"]["inputs"], "sigmas": ["31", 0]}),
        "12.sigmas": ["31", 1],
        "12.latent_image": ["32", 0],
    }
    graph = edited(graph, guided)
    failing = {"33": node("Misbehave", model=["22", 0], mode="oom", value=0.0), "11.model": ["33", 0]}
    assert comfyui.run(edited(graph, failing))["status"]["status_str"] == "error"
    found = {(each["kind"], each["sampler"]): each for each in instruments(graph)}
    assert found["tap", "32"]["file"] != found["tap", "12"]["file"]
    # Of 28 steps, 3 to 26 lie in the window. Each has two passes, and each sampler computes its first.
    for sampler, steps in {"32": "CCC" + "ssC" * 6 + "ss", "12": "CssCC"}.items():
        passes = "".join("Cs"[each["skipped"]] for each in found["cache", sampler]["passes"])
        assert passes[::2] == passes[1::2] == steps


@pytest.mark.parametrize(
    "control", ["neutral", "shuffled", "{control: unrelated, unrelated: [ref_b.png, ref_a.png, clip.mp4, clip.mp4]}"]
)
def test_the_reference_design_tells_content_from_presence(lab, comfyui, control):
    h3_experiment(lab, f"references: {control}")
    frames = walkers(22)
    write_clip(lab.folder / "trial/inputs/clip.mp4", frames, tone(1))
    write_clip(lab.folder / "trial/inputs/source.mp4", frames[::-1][:9], tone(0.5))
    Image.fromarray(frames[0][::-1]).save(lab.folder / "trial/inputs/ref_b.png")
    video = {
        "30": node("LoadVideo", file="source.mp4"),
        "31": node("GetVideoComponents", video=["30", 0]),
        "7.ref_videos.ref_video_0": ["31", 0],
        "7.ref_video_audios.ref_video_audio_0": ["31", 1],
        "10.steps": 4,
    }
    lab.write("trial/baseline.api.json", edited(tiny_h3(), video))
    found = run(lab, comfyui)
    assert "2 have reference video" in found.err
    depths = {(d["effect"], d["segment"], d["step"], d["block"]): d["share"] for d in found.json["depths"]}
    assert {key[1] for key in depths if key[0] == "content"} == {"video", "ref_img", "audio", "ref_audio"}
    assert {key[1] for key in depths if key[0] == "presence"} == {"video", "audio"}
    assert 0 < depths["content", "video", 0, 0] < depths["content", "ref_img", 0, 0]
    assert depths["presence", "video", 0, 3] > 0
    assert "charts/depth_main_video_0.svg" in Path(found.json["report"]).read_text()


def test_reordered_tokens_give_the_same_depths_or_none_and_the_reason(lab, comfyui):
    def design(*patches, status=0):
        lab.write("trial/baseline.api.json", edited(chain(*patches), {"10.steps": 2}))
        found = run(lab, comfyui, status=status).json
        return {(d["effect"], d["segment"], d["step"], d["block"]): d["share"] for d in found["depths"]}, found

    h3_experiment(lab, "references: neutral")
    plain, found = design()
    assert ("presence", "video", 0, 3) in plain
    assert not any("older block tap" in warning for warning in found["warnings"])
    for where in ("forward", "wrapper", "each_block", "all_blocks"):
        assert design({"class_type": "ReorderTokens", "where": where})[0] == pytest.approx(plain, rel=1e-3), where
    depths, found = design({"class_type": "ReorderTokens", "where": "forward_and_shift"}, status=1)
    assert not depths
    assert any("changes the tokens' positions" in warning for warning in found["warnings"])


def test_a_mismatched_control_is_refused(lab, comfyui):
    h3_experiment(lab, "references: own", reference=edited(tiny_h3(), {"5.image": "tall.png"}))
    Image.new("RGB", (32, 96), "red").save(lab.folder / "trial/inputs/tall.png")
    found = run(lab, comfyui, status=1).json
    assert found["failed_gates"] == [
        "main reference seed 42: not subtracted, since it differs from the control in layout."
    ]
    assert found["depths"] == []


def test_a_swept_reference_takes_its_control_along_and_the_figures_outlive_the_captures(lab, comfyui):
    h3_experiment(lab, "references: blurred\nsweep: {LoadImage.image: [ref_a.png, ref_b.png]}")
    lab.write("trial/baseline.api.json", edited(tiny_h3(), {"10.steps": 2}))
    depths = run(lab, comfyui).json["depths"]
    assert {(d["scene"], d["effect"]) for d in depths} == {
        (f"main image=ref_{name}.png", effect) for name in "ab" for effect in ("content", "presence")
    }
    for path in lab.store.glob("renders/*/*/*.safetensors"):
        path.unlink()
    assert lab("report", "trial", "--json").json["depths"] == depths


def test_a_search_finds_the_caches_threshold(lab, comfyui):
    sweep = f"sweep: {{{CACHE}.threshold: [0.01, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 99]}}"
    h3_experiment(lab, f"{sweep}\nfind: {{lowest: time.sampling_s}}", cache=chain(EAGER))
    before = len(comfyui.get("/history"))
    found = run(lab, comfyui).json
    jobs, choice = len(comfyui.get("/history")) - before, found["choice"]
    assert jobs <= 45
    assert choice["confirmed"]
    workflow = json.loads(Path(choice["workflow"]).read_text())
    assert workflow["20"]["inputs"]["threshold"] == float(choice["setting"]["threshold"])
    assert run(lab, comfyui).json["choice"] == choice
    assert len(comfyui.get("/history")) == before + jobs
