"""The whole job, on a real ComfyUI."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from PIL import Image

from tests.support.clips import read_clip, tone, walkers, write_clip
from tests.support.commands import ROOT, wait_until
from tests.support.graphs import edited, node, noise, saver, tiny_h3

pytestmark = pytest.mark.live


def easy_cache(threshold):
    return tiny_h3("EasyCache", reuse_threshold=threshold, start_percent=0.15, end_percent=0.95, verbose=False)


def h3_experiment(lab, front_matter="", **variants):
    lab.experiment(front_matter, baseline=tiny_h3(), **variants)
    (lab.folder / "trial/inputs").mkdir(exist_ok=True)
    for name, picture in zip("ab", walkers(2), strict=True):
        Image.fromarray(picture).save(lab.folder / f"trial/inputs/ref_{name}.png")


def run(lab, comfyui, *flags, status=0, name="trial"):
    return lab("run", name, "--host", comfyui.url, "--json", *flags, status=status)


def test_the_blur_experiment_runs_and_then_renders_nothing(lab, comfyui):
    first = run(lab, comfyui, name=ROOT / "experiments/blur").json
    assert [(r["state"], r["reused"], r["vram"]) for r in first["renders"]] == [("done", False, None)] * 4
    assert all(0.5 < pair["pair"]["ssim"] < 0.99 and pair["pair"]["audio_identical"] for pair in first["pairs"])
    assert "ImageBlur" in Path(first["report"]).read_text()
    jobs = len(comfyui.get("/history"))
    assert all(r["reused"] for r in run(lab, comfyui, name=ROOT / "experiments/blur").json["renders"])
    assert len(comfyui.get("/history")) == jobs


def test_tiny_h3_with_easycache_renders_only_what_changed(lab, comfyui):
    h3_experiment(
        lab,
        "varies: [EasyCache]\nevidence: {cache: {require: 'skipped [1-9]', forbid: Traceback}}",
        cache=easy_cache(0.5),
    )
    first = run(lab, comfyui)
    timing = first.renders("time")["cache"]
    assert (timing["cached_nodes"], timing["cold"]) == (["1", "2"], False)
    assert first.renders("time")["baseline"]["cold"]
    assert not first.json["pairs"][0]["pair"]["video_identical"]
    assert first.renders("environment")["cache"]["models"]["tiny_h3.safetensors"]["size_bytes"] > 10**6
    assert read_clip(first.renders("labelled_clip")["cache"])[1] == ["h264", "aac"]

    jobs = len(comfyui.get("/history"))
    assert run(lab, comfyui).renders("reused") == {"baseline": True, "cache": True}
    lab.write("trial/cache.api.json", easy_cache(0.8))
    assert run(lab, comfyui).renders("reused") == {"baseline": True, "cache": False}
    assert len(comfyui.get("/history")) == jobs + 1

    lab.write("trial/cache.api.json", easy_cache(0.9))
    os.utime(comfyui.checkpoint)
    assert "2 to render" in lab("check", "trial", "--host", comfyui.url).out
    reloaded = run(lab, comfyui)
    assert [time["cached_nodes"] for time in reloaded.renders("time").values()] == [["2"], ["1", "2"]]
    assert lab("diff", reloaded.renders("clip")["cache"], "trial/cache.api.json", "--json").json["changes"] == []


def test_a_lora_under_test_runs_in_every_job_so_that_its_evidence_counts(lab, comfyui):
    (comfyui.folder / "models/loras").mkdir(exist_ok=True)
    shutil.copy(comfyui.checkpoint, comfyui.folder / "models/loras/unfit.safetensors")
    lora = tiny_h3("LoraLoaderModelOnly", lora_name="unfit.safetensors", strength_model=1)
    h3_experiment(lab, "seeds: 2\nevidence: {lora: {forbid: lora key not loaded}}", lora=lora)
    assert [r["state"] for r in run(lab, comfyui, status=1).json["renders"]] == ["done", "rejected"] * 2


def test_sampling_time_out_of_memory_cold_runs_and_a_flooded_log(lab, comfyui):
    arms = {
        mode: tiny_h3("Misbehave", mode=mode, value=value)
        for mode, value in (("flood", 2000), ("oom", 0), ("slow", 0.11))
    }
    h3_experiment(
        lab, "evidence: {flood: {require: 'flood line 0$', forbid: never}, slow: {require: 'Mode: slow'}}", **arms
    )
    outcome = run(lab, comfyui, "--cold", status=3)
    assert outcome.renders("state") == {"baseline": "done", "flood": "rejected", "oom": "out_of_memory", "slow": "done"}
    assert [finding["passed"] for finding in outcome.renders("evidence")["flood"]] == [True, False]
    timing = outcome.renders("time")["slow"]
    assert 20 * 0.11 <= timing["sampling_s"] < timing["total_s"]
    assert timing["step_s"] >= 0.11
    assert all(outcome.renders("time")[arm]["cached_nodes"] == [] for arm in ("baseline", "flood", "slow"))


def test_every_kind_of_output_is_labelled_and_measured(lab, comfyui):
    def saving(class_type, **inputs):
        return edited(
            noise(), {"5": None, "4": None, "6": node(class_type, images=["2", 0], filename_prefix="x", **inputs)}
        )

    webp = saving("SaveAnimatedWEBP", fps=16, lossless=False, quality=80, method="default")
    flac = {
        "4": noise()["4"],
        "7": node("SaveAudio", audio=["4", 0], filename_prefix="x"),
        "8": node("PreviewImage", images=["1", 0]),
    }
    graphs = {
        "webp": webp,
        "apng": saving("SaveAnimatedPNG", fps=8, compress_level=1),
        "webm": saving("SaveWEBM", codec="vp9", fps=24, crf=32),
        "apart": edited(webp, flac),
        "stills": saving("SaveImage"),
        "still": edited(saving("SaveImage"), {"1.batch_size": 1, "1.width": 65}),
    }
    lab.experiment(**{f"{name}_baseline": graph for name, graph in graphs.items()})
    for render in run(lab, comfyui).json["renders"]:
        pictures, codecs = read_clip(render["labelled_clip"])
        assert len(pictures) == render["measurement"]["frames"] == (1 if render["scene"] == "still" else 8)
        assert codecs == ["h264", *["aac"] * (render["scene"] == "apart")]
        assert lab("diff", render["clip"], f"trial/{render['scene']}_baseline.api.json", "--json").json["changes"] == []


def test_inputs_go_by_content_from_the_folder_or_else_the_host(lab, comfyui):
    graph = {"1": node("LoadVideo", file="mine.mp4"), "2": saver("1")}
    lab.experiment(baseline=graph)
    assert "input file: the file mine.mp4 is neither in" in lab("check", "trial", "--host", comfyui.url, status=2).err
    on_host = write_clip(comfyui.folder / "input/mine.mp4", walkers(5), tone(0.2))
    assert run(lab, comfyui).renders("measurement")["baseline"]["frames"] == 5
    lab("report", "trial")
    shutil.copy(on_host, lab.write("trial/inputs/mine.mp4", b""))
    assert run(lab, comfyui).renders("reused") == {"baseline": True}
    write_clip(lab.folder / "trial/inputs/mine.mp4", walkers(7), tone(0.3))
    assert run(lab, comfyui).renders("measurement")["baseline"]["frames"] == 7


def test_the_preflight_names_what_the_host_would_let_pass(lab, comfyui):
    wrong = {
        "16.codec.encoding": "re-encode",
        "16.codec.encoding.crf": 99,
        "7.ref_images.ref_image_9": ["5", 0],
        "10.stepz": 1,
        "10.denoise": None,
    }
    h3_experiment(lab, wrong=edited(tiny_h3(), wrong))
    said = lab("check", "trial", "--host", comfyui.url, status=2).err
    assert [
        words in said for words in ("crf: 99 is over", "ref_image_9", "mean steps?", "denoise: it is required")
    ] == [True] * 4
    said = lab("check", ROOT / "experiments/019-sparse-attention", "--host", comfyui.url, status=2).err
    pack, *others = (line for line in said.splitlines() if line.startswith("error: "))
    assert "host add https://github.com/Zironic/H3-Optimizations --ref 1ca829d" in pack
    assert f"--comfyui {comfyui.folder}" in pack
    assert {"the model file" in line or "(H3SparseAttention)" in line for line in others} == {True}


def test_sigterm_then_kill_9_then_a_restart_lose_and_repeat_nothing(lab, comfyui):
    def start_slow_arm():
        process = lab.start("render", "trial", "--host", comfyui.url)
        wait_until(lambda: "Misbehave" in str(comfyui.get("/queue")["queue_running"]))
        return process

    h3_experiment(lab, slow=tiny_h3("Misbehave", mode="slow", value=0.2))
    process = start_slow_arm()
    process.send_signal(signal.SIGTERM)
    lab.finish(process, status=130, seconds=10)
    wait_until(lambda: not comfyui.get("/queue")["queue_running"])
    assert list(comfyui.get("/history").values())[-1]["status"]["messages"][-1][0] == "execution_interrupted"

    start_slow_arm().kill()
    wait_until(lambda: not comfyui.get("/queue")["queue_running"])
    comfyui.kill()
    comfyui.start()
    outcome = run(lab, comfyui)
    assert outcome.renders("state", "reused") == {"baseline": ("done", True), "slow": ("done", True)}
    assert comfyui.get("/history") == {}


def packed_experiment(lab, comfyui, lora):
    """Its weights are a GGUF file, loaded with settings from another node, and its variant has a stack of LoRAs."""
    for name in ("packed/weights.gguf", "loras/quick.safetensors"):
        (comfyui.folder / "models" / name).parent.mkdir(exist_ok=True)
        (comfyui.folder / "models" / name).write_bytes(b"weights")
    loader = {"1": node("PackedLoader", name="weights.gguf", offload=["30", 0]), "30": node("LoaderSettings", blocks=2)}
    stack = {"lora_1": {"on": True, "lora": lora}, "lora_2": {"on": False, "lora": "unused.safetensors"}}
    h3_experiment(lab, stack=edited(tiny_h3("LoraStack", **stack), {**loader, "10.steps": 2}))
    lab.write("trial/baseline.api.json", edited(tiny_h3(), {**loader, "10.steps": 2}))


def test_weights_load_once_and_a_stacks_loras_are_checked_and_fingerprinted(lab, comfyui):
    packed_experiment(lab, comfyui, "absent.safetensors")
    assert "absent.safetensors is not in the host's" in lab("check", "trial", "--host", comfyui.url, status=2).err
    packed_experiment(lab, comfyui, "quick.safetensors")
    outcome = run(lab, comfyui)
    assert sum("reading weights.gguf" in line for record in lab.records() for line in record["text"]["log"]) == 1
    time, found = outcome.renders("time", "environment")["stack"]
    assert not time["cold"]
    assert {name: file["size_bytes"] for name, file in found["models"].items()} == {
        "weights.gguf": None,
        "quick.safetensors": 7,
    }
    assert "gives no size or date for weights.gguf" in outcome.err
