"""Results that are old, damaged or were once refuted are never passed off as good."""

import json

import pytest

from tests.support.graphs import blurred, edited, noise, patched, scene


@pytest.fixture
def weights(host):
    """The state of the one model file that the host lists."""
    state = {"name": "mine.safetensors", "size": 10, "modified": 1.0}
    replies = {"/models": ["unet"], "/models/unet": [state["name"]], "/experiment/models/unet": [state]}
    host.intercept = lambda handler, path, *_: path in replies and (handler.reply(replies[path]) or True)
    return state


def test_renders_of_a_replaced_model_file_are_made_again(lab, host, weights):
    lab.experiment(baseline=scene(), mine=patched("Act", action="mine.safetensors"))
    lab("run", "trial", "--host", host.url)
    lab("pin", "trial")
    weights["modified"] = 2.0
    assert "the host has a new mine.safetensors" in lab("check", "trial", "--host", host.url).out
    assert lab("run", "trial", "--host", host.url, "--json").renders("reused") == {"baseline": True, "mine": False}
    assert lab("check", "trial", "--host", host.url, "--json").json["plan"]["to_render"] == 0


def test_a_model_file_is_watched_though_another_folder_has_one_of_its_name(lab, host):
    states = {folder: {"name": "model.safetensors", "size": 10, "modified": 1.0} for folder in ("clip", "unet")}
    states["clip"]["size"] = 4
    replies = {"/models": list(states)}
    for folder, state in states.items():
        replies |= {f"/models/{folder}": [state["name"]], f"/experiment/models/{folder}": [state]}
    host.intercept = lambda handler, path, *_: path in replies and (handler.reply(replies[path]) or True)
    lab.experiment(baseline=scene(), mine=patched("Act", action="model.safetensors"))
    lab("run", "trial", "--host", host.url)
    states["unet"]["modified"] = 2.0
    assert lab("check", "trial", "--host", host.url, "--json").json["plan"]["to_render"] == 1


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"lora": "mine.safetensors", "strength": 1}, "not among the host's LoRAs"),
        ({"lora": "gone", "strength": 1}, "gone is not in the host's model folders"),
        ({"lora": "gone.safetensors", "strength": 0}, None),
    ],
)
def test_a_lora_that_a_stack_would_pass_over_is_refused(lab, host, weights, entry, words):
    lab.experiment(baseline=edited(noise(), {"2.lora_1": {"on": True, **entry}}))
    said = lab("check", "trial", "--host", host.url, status=2 if words else 0)
    assert not words or words in said.err


def test_a_verdict_over_two_states_of_a_model_file_is_marked(lab, host, weights):
    claim = "claims: [{metric: look.sharpness, variant: lower}]"
    for seed in (1, 2):
        weights["size"] = seed
        lab.experiment(f"seeds: [{seed}]", baseline=scene(), mine=patched("Act", action="mine.safetensors"))
        lab("render", "trial", "--host", host.url)
    lab.experiment(f"seeds: [1, 2]\n{claim}")
    assert "mixed_models" in lab("report", "trial", "--json").json["claims"][0]["mark_kinds"]


@pytest.mark.parametrize("second", ["trial", "other"])
@pytest.mark.slow
def test_a_time_against_another_runs_baseline_is_marked_until_it_is_retried(lab, host, second):
    lab("render", lab.experiment("seeds: 2", baseline=noise()), "--host", host.url)
    page = "seeds: 2\nclaims: [{metric: time.total_s, variant: lower}]"
    lab.experiment(page, name=second, baseline=noise(), soft=blurred())
    assert "timed_apart" in lab("run", second, "--host", host.url, "--json").json["claims"][0]["mark_kinds"]
    again = lab("run", second, "--host", host.url, "--json", "--retry")
    assert "timed_apart" not in again.json["claims"][0]["mark_kinds"]


def spoil(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 500] = bytes(500)
    path.write_bytes(content)


def test_a_damaged_original_is_fetched_again_or_else_rendered_again(lab, host):
    lab("run", lab.experiment(baseline=noise(), soft=blurred()), "--host", host.url)
    [original] = lab.store.glob("renders/*/*/*_soft_*.mp4")
    whole = original.read_bytes()
    spoil(original)
    assert lab("report", "trial", "--json", status=3).renders("state")["soft"] == "missing"
    assert "is damaged" in lab("run", "trial", "--host", host.url).err
    assert (original.read_bytes(), len(host.posted)) == (whole, 2)
    for path in (original, *host.outputs()):
        spoil(path)
    assert lab("run", "trial", "--host", host.url, "--json").renders("reused") == {"baseline": True, "soft": False}


@pytest.mark.parametrize("has_checksums", [True, False])
def test_a_damaged_labelled_clip_is_made_again(lab, host, has_checksums):
    lab("run", lab.experiment(baseline=noise(), soft=blurred()), "--host", host.url)
    cut, *whole = sorted(lab.store.glob("experiments/trial/clips/*.mp4"))
    before = [path.stat().st_mtime_ns for path in whole]
    cut.write_bytes(cut.read_bytes()[:500])
    if not has_checksums:
        (lab.store / "experiments/trial/.checksums.json").unlink()
    assert "is damaged, so it is made again" in lab("report", "trial").err
    assert lab("analyze", cut, "--json").json["frames"] == 8
    assert [path.stat().st_mtime_ns for path in whole] == before


@pytest.mark.slow
def test_a_refutation_outlasts_its_claim_and_its_seeds(lab, host):
    def run(page, **workflows):
        return lab("run", lab.experiment(page, **workflows), "--host", host.url, "--json").json

    claim = "claims: [{metric: look.sharpness, variant: no_worse, margin: %s}]"
    assert run("seeds: 5\n" + claim % 0.05, baseline=noise(), soft=blurred())["claims"][0]["verdict"] == "refuted"
    told = "An earlier claim, that look.sharpness is no_worse with soft, by a margin of 0.05, was refuted on 5 seeds."
    [later] = run("seeds: [11]\n" + claim % 0.99)["claims"]
    assert (later["marks"][-1], later["mark_kinds"][-1]) == (told, "refuted_before")
    assert told in run("seeds: [11]")["warnings"]
    assert "was refuted on 5 seeds" in (lab.store / "experiments/trial/report.html").read_text()
    mended = run("seeds: [11]\n" + claim % 0.05, soft=edited(blurred(), {"3.sigma": 0.1}))
    assert "refuted_before" not in json.dumps(mended["claims"])
    assert f"{told} The workflows have changed since." in mended["warnings"]


def test_warnings_come_before_the_first_render_and_a_golden_gate_marks_a_claim(lab, host):
    lab.experiment("seeds: 2\nclaims: [{metric: look.sharpness, variant: lower}]", baseline=noise(), soft=blurred())
    said = lab("run", "trial", "--host", host.url).err
    assert said.index("cannot reach a verdict") < said.index("Rendering")
    lab("pin", "trial")
    lab.write("trial/soft.api.json", blurred(2))
    [claim] = lab("run", "trial", "--host", host.url, "--json", status=1).json["claims"]
    assert claim["marks"][0].startswith("2 of its 2 pairs failed a gate.")


@pytest.mark.slow
def test_a_refutation_that_only_a_report_of_the_first_release_holds_is_kept(lab, host):
    claim = "seeds: 5\nclaims: [{metric: look.sharpness, variant: %s}]"
    lab("run", lab.experiment(claim % "higher", baseline=noise(), soft=blurred()), "--host", host.url)
    folder = lab.store / "experiments/trial"
    for path in (folder / "summary.json", *folder.glob("history/*")):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"design": None, "refuted": []}))
    assert "refuted_before" in lab("report", lab.experiment(claim % "lower"), "--json").json["claims"][0]["mark_kinds"]
