"""`site` and `status` over a plain store, a release's store and the results branch."""

import json
import re
import shutil
import tarfile
from html import unescape
from statistics import median
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import tests.support.pack_nodes  # noqa: F401
from screentest.lab.site.listing import slug_of
from tests.support.commands import ROOT, Lab
from tests.support.faulty_host import FaultyHost
from tests.support.graphs import blurred, edited, node, noise

KEY = "FAKE-0000-abcd-1234"
ODD = "café & <b>"
SOFTER = "seeds: 5\nclaims: [{metric: look.sharpness, variant: lower}]"
pytestmark = pytest.mark.xdist_group("site")  # One worker takes them all, so the store is made once.


def keyed(graph):
    return edited(graph, {"7": node("Tune", image=graph["5"]["inputs"]["images"], key=KEY), "5.images": ["7", 0]})


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """`soft` and the odd one share a baseline, and `keyed` holds a secret and a local path."""
    folder = tmp_path_factory.mktemp("site")
    lab, host = Lab(folder / "lab"), FaultyHost(folder / "host")
    lab.experiment(SOFTER, "soft", "A blur <script>alert(1)</script> helps the harbour.", baseline=noise(), b=blurred())
    lab.experiment("seeds: 1", ODD, baseline=noise(), wide=blurred(2))
    prose = f"See /home/someone/notes/plan.txt, and log in with {KEY}."
    lab.experiment("seeds: 1", "keyed", prose, baseline=keyed(noise()), b=keyed(blurred()))
    with host.serving():
        lab("run", "soft", "--host", host.url)
        lab("run", "keyed", "--host", host.url)
        lab("run", ODD, "--host", host.url)
    return lab


@pytest.fixture
def store(made, lab):
    shutil.copytree(made.folder, lab.folder, dirs_exist_ok=True)
    return lab.store


def by_name(said):
    return {each["name"]: each for each in said.json["experiments"]}


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def card(folder, name):
    [found] = re.findall(
        rf'<article[^>]* id="e-{slug_of(name)}".*?</article>', (folder / "index.html").read_text(), re.S
    )
    return found


def dead_links(folder):
    for page in folder.rglob("*.html"):
        markup = re.sub(r"<script\b.*?</script>", "", page.read_text(), flags=re.S)
        for link in re.findall(r'\s(?:href|src|poster)="(?!https?:|data:|#)([^"#?]+)', markup):
            if link.startswith("/") or not (page.parent / unquote(unescape(link))).is_file():
                yield link


def alter(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.mark.parametrize("clips", ["--clips", "--no-clips"])
def test_a_site_has_every_experiment_and_no_dead_link_secret_or_local_path(lab, made, clips):
    before, out = files_in(made.store), lab.folder / "site"
    said = lab("site", "--store", made.store, "--out", out, clips, "--json")
    soft = by_name(said)["soft"]
    assert set(by_name(said)) == {"soft", "keyed", ODD}
    assert soft["sentence"] == json.loads(before["experiments/soft/summary.json"])["sentence"]
    assert soft["sentence"].partition(": ")[2] in unescape(card(out, "soft"))
    assert all(words in card(out, "soft") for words in ("ImageBlur", "harbour", "soft/card.jpg", "report.html"))
    assert Image.open(soft["picture"]).format == "JPEG"
    assert list(dead_links(out)) == []
    written = files_in(out)
    assert any(name.endswith(".mp4") for name in written) == (clips == "--clips")
    for hidden in KEY, "/home/someone", str(made.folder.parent), str(lab.folder):
        assert [name for name, content in written.items() if hidden.encode() in content] == []
    assert not re.search(b"<script>alert|& <b>", written["index.html"])
    assert files_in(made.store) == before


def test_gpu_time_counts_each_render_once(lab, made):
    said = lab("site", "--store", made.store, "--no-clips", "--json")
    spent = sum(record["timing"]["total_s"] + (record["warm_up_s"] or 0) for record in made.records())
    assert said.json["spent_s"] == pytest.approx(spent, abs=0.01)


def test_a_card_can_be_found_by_its_model_file(lab, store):
    for path in store.glob("renders/*/*/render.json"):
        if (record := json.loads(path.read_text()))["arm"] == "wide":
            loader = node("UNETLoader", unet_name="h3_fp8.safetensors")
            alter(path, graph=edited(record["graph"], {"9": loader, "3.model": ["9", 0]}))
    listed = by_name(lab("site", "--no-clips", "--json"))
    assert (listed[ODD]["models"], listed["soft"]["models"]) == (["h3_fp8.safetensors"], [])
    assert "h3_fp8.safetensors" in card(lab.folder / "site", ODD)


def test_the_reports_own_picture_is_used(lab, store):
    Image.new("RGB", (1440, 480), "red").save(store / "experiments/soft/picture.jpg")
    picture = Image.open(by_name(lab("site", "--no-clips", "--json"))["soft"]["picture"])
    assert (picture.size, picture.getpixel((9, 9))) == ((720, 240), pytest.approx((255, 0, 0), abs=8))


def test_a_rebuild_touches_only_what_changed_and_never_other_peoples_files(lab, store):
    def stamps():
        return {name: (out / name).stat().st_mtime_ns for name in files_in(out)}

    out = lab.write("site/CNAME", "mine").parent
    lab("site")
    first, before = files_in(out), stamps()
    assert "Copying" not in lab("site").err
    assert stamps() == before
    lab("site", "--out", "again")
    assert files_in(lab.folder / "again") | {"CNAME": b"mine"} == first

    (out / "reports/soft/report.csv").unlink()
    lab("site")
    assert files_in(out) == first
    shutil.rmtree(store / "experiments/keyed")
    (page := store / "experiments/soft/report.html").write_text(page.read_text() + "An afterword.")
    said = lab("site", "--json")
    assert (said.json["removed"], re.findall("Copying (.*)", said.err)) == (1, ["soft"])
    assert (out / "reports/soft/report.html").read_text().endswith("An afterword.")
    assert (out / "CNAME").exists()
    assert not (out / "reports/keyed").exists()

    lab.write("site/index.html", "Edited by hand.")
    assert "left as it is" in lab("site", status=2).err
    assert (out / "index.html").read_text() == "Edited by hand."


@pytest.mark.parametrize("name", ["summary.json", "report.json", "keys.json", "report.html", "render.json"])
def test_damage_is_named_and_stops_no_other_experiment(lab, store, name):
    key = json.loads((store / "experiments/keyed/keys.json").read_text())["keys"][0]
    path = next((store / "renders" / key).glob("*/render.json"), None) if name == "render.json" else None
    (path or store / "experiments/keyed" / name).write_text("")
    said = lab("site", "--no-clips", "--json")
    assert by_name(said)["keyed"].items() >= {"verdict": "damaged", "tone": "bad", "sentence": None}.items()
    assert name in said.err
    assert name in card(lab.folder / "site", "keyed")
    assert by_name(said)["soft"]["sentence"]
    assert list(dead_links(lab.folder / "site")) == []
    assert by_name(lab("status", "--json"))["keyed"]["state"] == "damaged"


def test_a_report_that_cannot_be_copied_loses_its_old_copy_and_stops_no_other(lab, store):
    lab("site", "--no-clips")
    (store / "experiments/keyed/report.csv").write_text('"' + "x" * 200_000)
    listed = by_name(lab("site", "--no-clips", "--json"))
    assert (listed["keyed"]["verdict"], bool(listed["soft"]["report"])) == ("damaged", True)
    assert not (lab.folder / "site/reports/keyed").exists()


def test_no_doubt_is_hidden_and_a_doubted_card_is_not_green(lab, store):
    doubts = [f"Doubt number {number}." for number in range(5)]
    alter(store / "experiments/soft/summary.json", verdict="confirmed", tone="good", harm=None, doubts=[])
    assert by_name(lab("site", "--no-clips", "--json"))["soft"]["tone"] == "good"
    lab.write(".screentest/experiments/soft/refutations.json", {"format": 1, "claims": ["harm no_worse, with b"]})
    soft = by_name(lab("site", "--no-clips", "--json"))["soft"]
    assert (soft["verdict"], soft["tone"]) == ("confirmed with doubts", "unsure")
    assert "refuted the claim harm no_worse" in (lab.folder / "site/reports/soft/report.html").read_text()
    assert by_name(lab("status", "--json"))["soft"]["state"] == "confirmed with doubts"

    alter(store / "experiments/soft/summary.json", doubts=doubts)
    lab("site", "--no-clips")
    unfolded = card(lab.folder / "site", "soft").partition("<details")[0]
    assert all(words in unfolded for words in (*doubts, "refuted the claim"))


def test_a_workflow_is_followed_across_experiments_and_host_versions(lab, store):
    for path in store.glob("renders/*/*/render.json"):
        if (record := json.loads(path.read_text()))["arm"] == "wide":
            alter(path, environment=record["environment"] | {"pytorch_version": "9.9"})
    [trend] = lab("site", "--no-clips", "--json").json["trends"]
    visits = {(visit["experiment"], "torch 9.9" in visit["host"]): visit["arms"] for visit in trend["visits"]}
    assert [arm["arm"] for arm in visits[ODD, True]] == ["wide"]
    rows = json.loads((store / "experiments/soft/report.json").read_text())["measurements"]
    harms = sorted(row["harm"] for row in rows if row["arm"] == "b")
    baseline, variant = visits["soft", False]
    assert (baseline["harm"], variant["harm"], variant["pairs"]) == (None, harms[2], 5)
    times = [record["timing"] for record in lab.records() if (record["experiment"], record["arm"]) == ("soft", "b")]
    assert variant["seconds"] == median(timing["total_s"] for timing in times if not timing["cold"])
    assert "Changed: torch" in (lab.folder / "site/index.html").read_text()


@pytest.mark.live
def test_a_browser_on_a_phone_finds_by_node_and_word_and_keeps_the_search_in_the_address(lab, made):
    from playwright.sync_api import expect, sync_playwright

    lab("site", "--store", made.store)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, errors = browser.new_page(viewport={"width": 390, "height": 844}), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((lab.folder / "site/index.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        shown = page.locator(".card:visible h3")
        for words, names in {
            "tune": ["keyed"],
            "CAFE": [ODD],
            "zebra": [],
            'imageblur "the harbour"': ["soft"],
        }.items():
            page.get_by_role("searchbox").fill(words)
            expect(shown).to_have_text(names)
        page.reload()
        expect(shown).to_have_text(["soft"])
        shown.get_by_role("link").click()
        page.get_by_role("link", name="All experiments").click()
        expect(shown).to_have_count(3)
        assert errors == []


def test_status_reads_a_plain_store_outside_git(lab, store):
    (store / "experiments/keyed/summary.json").unlink()
    rows = by_name(lab("status", "--store", store, "--json", cwd=lab.folder.parent))
    assert rows["soft"]["sentence"]
    assert (rows["keyed"]["state"], rows["keyed"]["sentence"]) == ("rendered", None)
    assert "no report yet" in rows["keyed"]["reason"]
    assert "soft" in lab("status").out


def test_status_in_a_checkout_adds_what_only_the_named_store_knows(forge, lab, store):
    forge.push()
    assert by_name(lab("status", "--json"))["soft"]["reason"] == "no results"
    assert by_name(lab("status", "--store", store, "--json"))["soft"]["sentence"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("site --store nowhere", "no store here"),
        ("status --store nowhere", "no store here"),
        ("site --store .", "not its store"),
        ("site --out soft/EXPERIMENT.md", "not a folder"),
        ("site --out .screentest/experiments/soft", "store's own files"),
        ("site --results", "not a git checkout"),
    ],
)
def test_a_wrong_place_is_refused(lab, store, arguments, words):
    assert words in lab(*arguments.split(), status=2).err
    assert not (lab.folder / "site").exists()


def test_a_store_of_the_first_release_keeps_its_marks_and_votes(lab):
    with tarfile.open(ROOT / "tests/released/format-1/files.tar.xz") as archive:
        archive.extractall(lab.folder, filter="data")
    listed = by_name(lab("site", "--store", "lab/.screentest", "--json"))
    assert set(listed) == {"counted", "gated", "pinned", "sparse", "sweep"}
    assert all(each["picture"] and each["report"] and each["nodes"] for each in listed.values())
    assert (listed["gated"]["verdict"], listed["gated"]["tone"]) == ("confirmed with doubts", "unsure")
    assert "changed after its renders existed" in card(lab.folder / "site", "sparse")
    unwatched, _, watched = (lab.folder / "site/index.html").read_text().partition('id="watched"')
    assert ('id="e-gated"' in unwatched, 'id="e-sparse"' in watched) == (True, True)
    assert list(dead_links(lab.folder / "site")) == []


def test_the_results_branch_gives_the_same_site_to_every_worker(forge, lab, store):
    Image.new("RGB", (96, 32), "red").save(store / "experiments/soft/picture.jpg")
    lab("results", "push")

    def site():
        folder = forge.folder()
        said = lab("site", "--repository", forge.remote.as_uri(), "--no-clips", "--json", cwd=folder)
        return by_name(said), folder / "site"

    (listed, first), (_, second) = site(), site()
    assert set(listed) == {"soft", "keyed", ODD}
    assert all(each["sentence"] and each["report"] for each in listed.values())
    assert listed["soft"]["picture"]
    assert list((first / "reports/soft").glob("*/*.svg"))
    assert files_in(first) == files_in(second)
    assert list(dead_links(first)) == []
    assert not any(KEY.encode() in content for content in files_in(first).values())

    shutil.copytree(first, kept := forge.folder() / "site", copy_function=shutil.copyfile)
    assert "Copying" not in lab("site", "--repository", forge.remote.as_uri(), "--no-clips", cwd=kept.parent).err
    assert files_in(kept) == files_in(first)
    assert by_name(lab("site", "--results", "--json"))["soft"]["report"]
    assert list((lab.folder / "site/reports/soft/clips").glob("*.mp4"))

    forge.edit_results({"experiments/keyed/keys.json": "{"})
    listed, _ = site()
    assert (listed["keyed"]["verdict"], bool(listed["soft"]["sentence"])) == ("damaged", True)


@given(st.text(), st.text())
def test_names_get_plain_and_different_folders(one, other):
    assert re.fullmatch(r"[a-z0-9][a-z0-9-]{0,49}", slug_of(one))
    assert (slug_of(one) == slug_of(other)) == (one == other)
