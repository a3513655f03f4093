"""The manual's commands and examples run, and its tables agree with the code."""

import json
import re
import shlex
import subprocess
import sys
from dataclasses import fields

import pytest

import screentest
from screentest.measure import meters
from screentest.measure.registry import built_in
from screentest.report import documents
from screentest.report.catalogue import catalogue
from tests.support.clips import walkers, write_clip
from tests.support.commands import ROOT
from tests.support.graphs import blurred, edited, noise

HOST = "http://127.0.0.1:8188"


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)


@pytest.mark.parametrize("server", ["host", pytest.param("comfyui", marks=pytest.mark.live)])
def test_the_tutorial_prints_what_it_says(lab, request, server):
    saved = json.loads((ROOT / "examples/noise.json").read_text())
    values = {node["type"]: node["widgets_values"] for node in saved["nodes"]}
    values["EmptyImage"][2], values["EmptyAudio"][0] = 3, 0.125  # The clips are made short, to save time.
    lab.write("examples/noise.json", saved)
    script = ["set -e", f'screentest() {{ {shlex.quote(sys.executable)} -m screentest "$@"; }}']
    script += [
        code.replace(HOST, request.getfixturevalue(server).url) for kind, code in blocks("tutorial.md") if kind == "sh"
    ]
    printed = subprocess.check_output(
        ["sh", "-c", "\n".join(script)], cwd=lab.folder, text=True, stderr=subprocess.STDOUT
    )
    shown = [line for kind, text in blocks("tutorial.md") if kind == "text" for line in text.splitlines()]
    assert len(shown) == 5
    assert re.search(".*".join(map(re.escape, shown)), printed, re.S), printed


def test_the_python_example_runs(lab, host, monkeypatch):
    monkeypatch.chdir(lab.folder)
    for name in "ab":
        write_clip(lab.folder / f"{name}.mp4", walkers(2))
    lab.experiment(
        "claims: [{metric: ssim, variant: lower}]", name="experiments/cache", baseline=noise(), blur=blurred()
    )
    exec(blocks("python.md")[0][1].replace(HOST, host.url), names := {})
    assert [row["arm"] for row in names["rows"]] == ["baseline", "blur"]


def test_the_example_meter_is_one_file_that_can_at_once_be_gated_and_claimed(lab, host, monkeypatch):
    monkeypatch.chdir(lab.folder)
    monkeypatch.setattr(meters, "__path__", [*meters.__path__, str(lab.folder / "meters")])
    lab.write("meters/glare.py", dict(blocks("development.md"))["python"])
    front = "gates: {look.glare: 0.1, collapsed: off, frozen: off}\nclaims: [{metric: look.glare, variant: higher}]"
    lab.experiment(front, baseline=noise(), white=edited(noise(), {"1.color": 0xFFFFFF, "2.strength": 0}))
    found = screentest.run("trial", host=host.url)
    [breach] = found.breaches
    assert (breach.gate, breach.arm) == ("look.glare", "white")
    assert 0.5 < breach.value == found.table[0]["look.glare.variant"] == pytest.approx(found.claims[0].effect, abs=0.05)
    assert (found.report.parent / "charts/all_look.glare.svg").exists()


def test_the_table_of_metrics_is_the_registrys():
    metrics = built_in().with_perception().metrics.values()
    rows = [f"| `{name}` | {' | '.join(rest)} |" for name, *rest in catalogue(metrics).rows]
    listed = (ROOT / "docs/metrics.md").read_text().partition("## Your own")[0]
    assert re.findall(r"^\| `.*", listed, re.M) == rows


@pytest.mark.parametrize(
    ("key", "document"),
    [
        ("renders[]", documents.RenderDocument),
        ("pairs[]", documents.PairDocument),
        ("claims[]", documents.ClaimDocument),
        ("harm[]", documents.HarmDocument),
        ("breaches[]", documents.BreachDocument),
        ("archive", documents.ArchiveDocument),
    ],
)
def test_the_table_of_json_keys_has_every_key(key, document):
    table = (ROOT / "docs/commands.md").read_text().partition("| Key | Holds |")[2]
    [row] = re.findall(rf"^\| `{re.escape(key)}` \|(.*)", table, re.M)
    assert {field.name for field in fields(document)} <= set(re.findall(r"`(\w+)`", row))
    assert {field.name for field in fields(documents.Results)} - set(re.findall(r"`(\w+)", table)) == {"_rows"}
