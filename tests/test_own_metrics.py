"""A lab's own metrics, from screentest.toml."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from screentest.experiment.prompt import prompt_of
from screentest.experiment.workflow_file import read_workflow
from screentest.measure.meters.command import _named_files, _printed
from tests.support.clips import walkers
from tests.support.commands import ROOT, wait_until
from tests.support.graphs import blurred, edited, node, noise, patched, saver, scene, tiny_h3
from tests.support.immich import KEY

SCORE = """\
import json, os, sys
told = json.load(sys.stdin)
with open({log!r}, "a") as log:
    print(json.dumps({{**told, "env": dict(os.environ)}}), file=log)
print("loading 3 models")
print({score})
"""


def table(name, *command, **more):
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in {"command": command, **more}.items())
    return f"[metrics.{name}]\n{''.join(lines)}"


def scorer(lab, score, **more):
    """Returns a function that gives the calls since it was last asked."""
    log = lab.folder.with_name("calls")
    log.touch()
    lab.write("tools/score.py", SCORE.format(log=str(log), score=score))
    lab.write("screentest.toml", table("face", sys.executable, "-S", "tools/score.py", worse="lower", **more))

    def calls():
        lines = log.read_text().splitlines()
        log.write_text("")
        return list(map(json.loads, lines))

    return calls


@pytest.mark.slow
def test_a_command_is_told_of_each_clip_once_and_is_judged_like_any_metric(lab, host):
    calls = scorer(lab, "0.9 if told['arm'] == 'baseline' else 0.5")
    front = "seeds: 5\nclaims: [{metric: face, variant: no_worse, margin: 0.1}]\ngates: {face: {min: 0.6}}"
    lab.experiment(front, baseline=noise(), blur=blurred())
    secrets = {"SCREENTEST_GIT_KEY": "hunter2", "COMFYUI_HEADER": "X-Key: hunter2", "JUDGE_API_KEY": "mine"}
    found = lab("run", "trial", "--host", host.url, "--json", status=1, env=secrets).json
    assert (found["claims"][0]["verdict"], found["claims"][0]["effect"]) == ("refuted", -0.4)
    assert [(breach["gate"], breach["arm"]) for breach in found["breaches"]] == [("face", "blur")] * 5
    assert (found["table"][0]["face.baseline"], found["table"][0]["face.variant"]) == (0.9, 0.5)
    assert "charts/all_face.svg" in Path(found["report"]).read_text()
    assert lab("metrics", "--json").json["metrics"][-1]["name"] == "face"

    told = calls()
    assert [(c["clip"], c["scene"], c["arm"], c["seed"]) for c in told] == [
        (r["clip"], "main", r["arm"], r["seed"]) for r in found["renders"]
    ]
    assert told[0]["baseline"] == told[1]["baseline"] == told[0]["clip"]
    assert told[0]["env"]["JUDGE_API_KEY"] == "mine"
    assert "hunter2" not in json.dumps(told)

    lab("report", "trial", status=1)
    assert calls() == []
    scorer(lab, "1")
    lab("report", "trial")
    assert len(calls()) == 10


def test_a_command_that_gives_no_number_passes_no_gate_and_says_why(lab, host):
    reasons = {
        "fails": ("echo 1; echo no face for $JUDGE_KEY >&2; exit 4", "failed with status 4: no face for ***"),
        "hangs": ("sleep 600 & echo $! > child; wait", "time limit of 0.3 s"),
        "quiet": ("true", "printed no number"),
        "words": ("echo 0,5", "not a number: 0,5"),
        "nan": ("echo nan", "not a number: nan"),
        "two": ("echo 1; echo 2", "more than one number"),
    }
    tables = [
        table(name, "sh", "-c", code, timeout_s=0.3 if name == "hangs" else 60) for name, (code, _) in reasons.items()
    ]
    lab.write("screentest.toml", "".join(tables) + table("gone", "./no-such-tool"))
    lab.experiment(f"gates: {json.dumps(dict.fromkeys(reasons, 5))}", baseline=noise())
    found = lab("run", "trial", "--host", host.url, "--json", status=1, env={"JUDGE_KEY": "hunter2"}).json
    assert {breach["gate"]: breach["value"] for breach in found["breaches"]} == dict.fromkeys(reasons)
    for name, (_, reason) in reasons.items():
        assert reason in found["renders"][0]["absent"][name]
    assert "gone is absent for 1 of 1 clips: its command ./no-such-tool could not" in " ".join(found["warnings"])
    child = Path("/proc", (lab.folder / "child").read_text().strip(), "cmdline")
    wait_until(lambda: not (child.exists() and child.read_bytes()))

    assert "gone will be absent" in lab("check", "trial").err
    lab.write("no-such-tool", "#!/bin/sh\necho 7").chmod(0o755)
    assert lab("report", "trial", "--json", status=1).json["renders"][0]["metrics"]["gone"] == 7


@pytest.mark.parametrize(
    "command", [["python", "-m", "tools.score"], ["sh", "-c", "python 'tools/score.py'"], ["x", "--with=tools"]]
)
def test_a_file_is_seen_however_the_command_names_it(lab, command):
    script = lab.write("tools/score.py", "")
    assert list(_named_files([*command, ".", "x" * 300], lab.folder)) == [script]


def test_a_command_that_keeps_hanging_is_given_up(lab, host):
    lab.write("screentest.toml", table("slow", "sleep", "600", timeout_s=0.01))
    lab.experiment("seeds: 4", baseline=noise())
    renders = lab("run", "trial", "--host", host.url, "--json").json["renders"]
    assert ["not tried" in render["absent"]["slow"] for render in renders] == [False, False, False, True]


@given(st.floats(-1e99, 1e99), st.sampled_from(["{}", "{:e}", "{:+.17G}"]), st.text("ab 1:%"))
def test_a_number_is_read_however_a_program_formats_it(number, pattern, chatter):
    text = pattern.format(number)
    assert _printed([f"x{chatter}", text]).number == float(text)
    assert _printed([text, f"x{chatter}"]).number is None


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[metrics.face]\ncommand = "python score.py"', "a list of words"),
        (table("face", "x", wrose="lower"), "Did you mean worse?"),
        (table("face", "x", worse="less"), "'higher', 'lower' or 'either'"),
        (table("face", "x", store="elsewhere"), "go above the tables"),
        (table("vbench.motion", "x"), "goes in quotes"),
        (table("ssim", "x"), "not in use"),
        ('metrics = ["face"]', "[metrics.NAME]"),
    ],
)
def test_a_bad_table_is_refused_before_any_render(lab, text, said):
    lab.write("screentest.toml", text)
    assert said in lab("check", lab.experiment(baseline=noise()), status=2).err


@pytest.mark.live
def test_the_shipped_example_tells_a_clip_that_starts_on_its_picture(lab, comfyui):
    shutil.copytree(ROOT / "examples", lab.folder / "tools")
    lab.write("screentest.toml", table("first_frame", sys.executable, "tools/first_frame.py", worse="lower"))
    still = {
        "1": node("LoadImage", image="start.png"),
        "2": node("CreateVideo", images=["1", 0], fps=24),
        "3": saver("2"),
    }
    spoilt = edited(still, {"9": node("ImageAddNoise", image=["1", 0], seed=1, strength=1.0), "2.images": ["9", 0]})
    lab.experiment("gates: {first_frame: {min: 0.9}}", baseline=still, noisy=spoilt)
    (lab.folder / "trial/inputs").mkdir()
    Image.fromarray(walkers(1)[0]).save(lab.folder / "trial/inputs/start.png")
    [breach] = lab("run", "trial", "--host", comfyui.url, "--json", status=1).json["breaches"]
    assert (breach["gate"], breach["arm"], breach["value"] > 0) == ("first_frame", "noisy", True)


def test_the_prompt_is_the_positive_text_wherever_it_is_typed(lab):
    def prompt(graph):
        return prompt_of(read_workflow(lab.write("graph.api.json", graph)))

    graph = {
        "1": node("CLIPTextEncode", text="blurry"),
        "2": node("PrimitiveStringMultiline", value="A fox, 1.0"),
        "3": node("CLIPTextEncode", text=["2", 0]),
        "4": node("KSampler", positive=["3", 0], negative=["1", 0]),
        "5": node("DrawText", image=["4", 0], text="a caption"),
        "6": saver("5"),
    }
    assert prompt(graph) == "A fox, 1.0"
    assert prompt(tiny_h3()) == tiny_h3()["7"]["inputs"]["prompt"]
    assert prompt(noise()) is None


@pytest.mark.slow
def test_a_pipeline_takes_commands_from_main_and_gives_them_no_secret(forge, lab, host, stand_in):
    forge.vars |= {"immich_url": stand_in.account.url, "immich_api_key": KEY}
    lab("pipeline", "add-gpu", "rtx3090", host.url)
    calls = scorer(lab, "0.5", env=["JUDGE_KEY", "IMMICH_API_KEY"])
    forge.push()
    forge.branch("exp/face")
    scorer(lab, "0.99")
    lab.write("screentest.toml", (lab.folder / "screentest.toml").read_text() + table("mine", "true"))
    lab.experiment("gates: {mine: 1}", name="experiments/trial", baseline=scene(), sparse=patched())
    forge.push()
    assert "no metric is named mine" in lab("branch", "plan", status=2).err

    lab.experiment("gates: {face: {min: 0.9}}", name="experiments/trial")
    forge.push()
    build = forge.build("exp/face")
    build.plan()
    build.render(host.url)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUDGE_KEY", "mine")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
        build.compare(status=1)
    assert "face is 0.5, under the gate of 0.9" in build.said.err
    told = calls()
    assert [call["env"]["JUDGE_KEY"] for call in told] == ["mine"] * 2
    assert not any(secret in json.dumps(told) for secret in (KEY, "hunter2", forge.vars["git_private_key"]))

    build.put("immich")
    forge.git("checkout", "-q", "main")
    lab("results", "pull", "trial")
    assert [row["metrics"]["face"] for row in lab("report", "trial", "--json", status=1).json["renders"]] == [0.5] * 2
    assert calls() == []
