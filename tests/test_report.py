import re
import shutil
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image, ImageDraw, ImageFont

from screentest.media import text
from screentest.media.label import Label, Layout, _bar
from tests.support.clips import read_clip, write_clip
from tests.support.commands import ROOT
from tests.support.graphs import edited, patched, scene
from tests.test_popping import yard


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


@pytest.mark.slow
def test_the_demos_first_seed_ends_in_labelled_clips_and_a_report_that_can_be_copied(lab, host):
    """The whole demo runs in the live test of packaging."""
    page = shutil.copytree(ROOT / "experiments/demo", lab.folder / "demo") / "EXPERIMENT.md"
    page.write_text(page.read_text().replace("seeds: 6", "seeds: 1"))
    result = lab("run", "demo", "--host", host.url, "--store", "out", "--json").json
    assert result["rehearsal"]
    assert [claim["verdict"] for claim in result["claims"]] == ["undecided"] * 2
    assert all(r["state"] == "done" and r["vram"] is None for r in result["renders"])
    named = {
        (p["scene"], p["arm"]): [each["kind"] for each in p["pair"]["harm"]["findings"][:1]] for p in result["pairs"]
    }
    assert named == {("simple", "sparse"): [], ("simple", "turbo"): ["colour"], ("crowded", "sparse"): ["popping"]}
    assert [pair["pair"]["video_identical"] for pair in result["pairs"]] == [False, True, False]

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


def test_the_picture_is_the_worst_pair_at_its_worst_and_a_damaged_still_is_made_again(lab):
    baseline = write_clip(lab.folder / "a.mp4", yard())
    variant = write_clip(lab.folder / "b.mp4", [0 * frame if 30 <= n < 40 else frame for n, frame in enumerate(yard())])
    lab("compare", baseline, variant, "--out", "out")
    first = (path := lab.folder / "out/picture.jpg").read_bytes()
    left, right = np.array_split(np.asarray(Image.open(path)), 2, axis=1)
    assert right.mean() < 5 < 50 < left.mean()
    for still in (lab.folder / "out/stills").iterdir():
        still.write_bytes(b"cut short")
    lab("compare", baseline, variant, "--out", "out")
    assert path.read_bytes() == first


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


LAYOUT = Layout(864, 550)  # Its text starts on a whole pixel, so drawings can be compared exactly.


def ink(picture):
    bright = picture.convert("L").point(lambda value: 255 if value > 128 else 0)
    return np.asarray(bright.crop(bright.getbbox())).tolist()


def ink_in_font(words, font):
    picture = Image.new("RGB", (400, 100), "#111111")
    ImageDraw.Draw(picture).text((40, 20), words, "#e8e8e8", font)
    return ink(picture)


def ink_in_label(name):
    return ink(Image.fromarray(_bar(Label(name, "", "", None), LAYOUT)))


@pytest.fixture
def no_fonts(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    text._typeset.cache_clear()
    yield
    text._typeset.cache_clear()


@pytest.mark.parametrize("system", ["has no fontconfig", "has no font", "lacks the script", "has the script"])
@pytest.mark.parametrize("name", ["群像", "жук", "مرحب", "कमल", "한글", "take 群"])
def test_labels_draw_any_script(name, system, no_fonts, tmp_path, monkeypatch):
    font, matched = ImageFont.truetype(text._UNIFONT, LAYOUT.text_size), tmp_path / "matched.otf"
    if system != "has no fontconfig":
        (tmp_path / "fc-match").write_text(f"#!/bin/sh\nprintf %s '{matched}'\n")
        (tmp_path / "fc-match").chmod(0o755)
    if system == "lacks the script":
        matched.write_bytes(ImageFont.load_default().font_bytes)
    if system == "has the script":  # The bundled font is taken away, so only the system's can draw the name.
        matched.symlink_to(text._UNIFONT)
        monkeypatch.setattr(text, "_UNIFONT", tmp_path / "absent.otf")
    assert ink_in_label(name) == ink_in_font(name, font)
    assert ink_in_font(name[-1], font) != ink_in_font("\U0010ffff", font), "the bundled font draws a box"


def test_labels_spell_out_a_character_that_no_font_has(no_fonts):
    assert ink_in_label("a🎬") == ink_in_font("a[U+1F3AC]", ImageFont.truetype(text._UNIFONT, LAYOUT.text_size))


@pytest.mark.parametrize("letter", "群жمक한")
def test_labels_draw_no_box_with_the_fonts_that_are_really_installed(letter):
    _, font = text._typeset(letter, LAYOUT.text_size)
    assert ink_in_label(letter) == ink_in_font(letter, font) != ink_in_font("\U0010ffff", font)
