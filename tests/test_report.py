import re
import shutil
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from markdown_it import MarkdownIt

from screentest.media.label import Label, Layout, _bar
from tests.support.clips import read_clip
from tests.support.commands import ROOT
from tests.support.graphs import edited, patched, scene


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self.links += [value for name, value in attributes if name in ("src", "href", "poster") and value != "data:,"]

    def handle_data(self, data):
        self.text += data


def pages(folder):
    markdown = MarkdownIt("commonmark").enable("table").render((folder / "report.md").read_text())
    return Page((folder / "report.html").read_text()), Page(markdown)


def test_the_demos_first_seed_ends_in_labelled_clips_and_a_report_that_can_be_copied(lab, host):
    """The whole demo runs in the live test of packaging."""
    page = shutil.copytree(ROOT / "experiments/demo", lab.folder / "demo") / "EXPERIMENT.md"
    page.write_text(page.read_text().replace("seeds: 8", "seeds: 1"))
    result = lab("run", "demo", "--host", host.url, "--store", "out", "--json").json
    assert result["rehearsal"]
    assert [claim["verdict"] for claim in result["claims"]] == ["undecided"] * 2
    assert all(r["state"] == "done" and r["vram"] is None for r in result["renders"])
    assert {(pair["scene"], pair["pair"]["video_identical"]) for pair in result["pairs"]} == {
        ("simple", True),
        ("crowded", False),
    }

    pops = {(r["scene"], r["arm"], r["seed"]): r["measurement"]["popping"]["count"] for r in result["renders"]}
    assert all(count >= 4 if name[:2] == ("crowded", "sparse") else count == 0 for name, count in pops.items())

    original, _ = read_clip(result["renders"][0]["clip"])
    labelled, codecs = read_clip(result["renders"][0]["labelled_clip"])
    beside, _ = read_clip(result["pairs"][0]["side_by_side"])
    assert codecs == ["h264", "aac"]
    assert len(original) == len(labelled) == len(beside)
    assert beside[0].shape[1] == 2 * labelled[0].shape[1]
    assert np.abs(labelled[9][-240:].astype(int) - original[9]).mean() < 3

    copy = Path(shutil.copytree(Path(result["report"]).parent, lab.folder / "copy"))
    shutil.rmtree(lab.folder / "out")
    for page in pages(copy):
        assert all(
            words in page.text for words in ("Rehearsal.", "harmless with one figure", "added node 2", "Sampling")
        )
        assert page.links
        assert all((copy / unquote(link)).is_file() for link in page.links if not link.startswith("#"))


def test_users_text_stays_text(lab, host):
    attack = "<u id=x>|*a*[b](c)"
    variant = patched()
    variant["2"]["_meta"] = {"title": attack}
    name = lab.experiment(
        f"title: '{attack}'",
        name="50% #1 & 'я'",
        prose="**Bold** <u id=x> ![p](http://127.0.0.1/p.png) [j](javascript:alert(1)) {{ 7 * 7 }}\n```\nnever closed",
        **{"<u id=x>_baseline": scene(), "<u id=x>_a|b": variant},
    )
    folder = Path(lab("run", name, "--host", host.url, "--json").json["report"]).parent
    for page in pages(folder):
        assert not [tag for tag, attributes in page.tags if tag in ("u", "em") or "p.png" in attributes.get("src", "")]
        assert not [link for link in page.links if link.startswith("javascript")]
        assert page.text.count(attack) >= 2
        assert "{{ 7 * 7 }}" in page.text
        assert ("strong", {}) in page.tags
        assert [tag for tag, _ in page.tags].count("table") >= 3


def test_report_alone_needs_no_host_and_remakes_nothing(lab, host):
    lab.experiment(baseline=scene(), sparse=patched())
    assert "holds no render" in lab("report", "trial", status=2).err
    assert lab("render", "trial", "--host", host.url, "--json").json["report"] is None
    host.requests.clear()
    lab("report", "trial")
    made = {path: path.stat().st_mtime_ns for path in [*lab.store.rglob("*.mp4"), *lab.store.glob("measurements/*")]}
    lab.experiment(prose="Second thoughts.", edited=edited(scene(), {"3.figures": 2}))
    outcome = lab("report", "trial", "--json", status=3)
    assert outcome.renders("state") == {"baseline": "done", "edited": "missing", "sparse": "done"}
    assert re.search("not rendered yet.*Second thoughts", Path(outcome.json["report"]).read_text(), re.S)
    assert made == {path: path.stat().st_mtime_ns for path in made}
    assert not host.requests


@pytest.mark.parametrize("system_fonts", [True, False])
@pytest.mark.parametrize(
    "names", [("群像", "猫犬"), ("жук", "щит"), ("مرحب", "سلام"), ("कमल", "जगत"), ("한글", "서울"), ("🎬", "🐈")]
)
def test_labels_draw_any_script(names, system_fonts, monkeypatch):
    if not system_fonts:
        monkeypatch.setenv("PATH", "")
    # Two names of one length would come out alike if they were drawn as boxes.
    first, second = (_bar(Label("trial", name, "baseline", 1), Layout(864, 480 + 22 * system_fonts)) for name in names)
    assert np.count_nonzero(first != second) > 100
