"""The album holds the present result, with a key of either kind. A real server runs the tests that its key suits."""

import json
import re
import shutil
import tarfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from screentest.archive.dates import dates_for
from screentest.archive.immich import Immich
from screentest.archive.items import COVER, Item
from screentest.archive.server import parse_server
from screentest.media.label import Label, Layout, _bar
from screentest.media.text import text_width, wrapped
from screentest.report.cover import _SENTENCE_SIZES, _WIDTH, _fitted
from tests.conftest import REAL_IMMICH
from tests.support.graphs import edited, node, patched, scene
from tests.support.immich import OPTIONAL, Account, StandIn

SERVERS = [pytest.param(version, marks=pytest.mark.slow) for version in ("2.7.5", "3.0.3", "3.2.0")]
SERVERS += ["real"] * all(REAL_IMMICH)


class Watched:
    """An experiment, and its album as a person finds it."""

    def __init__(self, lab, host, account):
        self.lab, self.host, self.account, self.name = lab, host, account, f"trial-{uuid4().hex[:6]}"

    def run(self, status=0, **workflows):
        self.lab.experiment(name=self.name, **workflows)
        outcome = self.lab("run", self.name, "--host", self.host.url, "--json", env=self.account.env, status=status)
        self.record = self.lab.store / "experiments" / self.name / "immich.json"
        return outcome

    def archive(self, status=0):
        return self.lab("archive", self.name, "--json", env=self.account.env, status=status)

    @property
    def album(self):
        return next(
            each for each in self.account.call("GET", "albums") if each["albumName"] == f"screentest: {self.name}"
        )

    def held(self, prefix="screentest"):
        """Lists in order the ids in the albums of that name, without the notice on a list's cover."""
        client = Immich(parse_server(self.account.url, self.account.key, None))
        albums = (album for album in client.albums() if album.album_name == f"{prefix}: {self.name}")
        assets = (self.asset(id) for album in albums for id in client.members(album.id))
        by_date = sorted(assets, key=lambda asset: datetime.fromisoformat(asset["fileCreatedAt"]))
        return [asset["id"] for asset in by_date if asset["originalFileName"] != "superseded.png"]

    def asset(self, id):
        return self.account.call("GET", f"assets/{id}")

    def said(self, id):
        return self.asset(id)["exifInfo"]["description"]

    def tags(self, id):
        return {tag["value"] for tag in self.asset(id)["tags"]}

    def add(self, id):
        self.account.call("PUT", f"albums/{self.album['id']}/assets", ids=[id])

    def add_a_photo(self):
        item = Item(self.lab.folder / "photo.png", "photo.png", {"note": "mine"}, datetime.now(UTC))
        Image.frombytes("L", (4, 4), uuid4().bytes).save(item.path)
        client = Immich(parse_server(self.account.url, self.account.key, None))
        self.add(id := client.upload(item.path, item.name, item.date, item.sidecar(item.date)))
        return id


def watched(server, lab, host, optional):
    if server != "real":
        with StandIn(server).serving() as stand_in:
            stand_in.permissions += optional
            yield Watched(lab, host, stand_in.account)
        return
    key = (account := Account(*REAL_IMMICH)).call("GET", "api-keys/me")
    held = [name for name in OPTIONAL if {name, "all"} & set(key["permissions"])]
    if key["name"] != "screentest-tests" or held != optional:
        pytest.skip("this needs a key named screentest-tests, with other optional permissions")
    yield Watched(lab, host, account)


@pytest.fixture(params=SERVERS)
def tidy(request, lab, host):
    yield from watched(request.param, lab, host, OPTIONAL)


@pytest.fixture(params=SERVERS)
def plain(request, lab, host):
    yield from watched(request.param, lab, host, [])


@pytest.fixture
def trial(lab, host, stand_in):
    stand_in.permissions.append("albumAsset.delete")
    return Watched(lab, host, stand_in.account)


def test_an_edit_takes_the_old_clips_out_and_a_revert_brings_them_back(tidy, host):
    tidy.run(baseline=scene(), sparse=patched(budget=0.3))
    cover, baseline, *old = first = tidy.held()
    photo, words = tidy.add_a_photo(), tidy.said(old[0])
    tidy.run(sparse=patched(budget=0.9))
    second = tidy.held()
    assert (len(second), set(first) & set(second), second[-1]) == (5, {baseline}, photo)
    assert tidy.album["albumThumbnailAssetId"] == second[0]
    assert tidy.said(second[2]).startswith("setting: sparse, budget 0.9")
    for id in (cover, *old):
        assert not tidy.asset(id)["isTrashed"]
        assert tidy.said(id).startswith("SUPERSEDED")
        assert "screentest/superseded" in tidy.tags(id)

    assert tidy.run(sparse=patched(budget=0.3)).json["archive"]["uploaded"] == 0
    assert (tidy.held(), tidy.album["albumThumbnailAssetId"]) == ([*first, photo], cover)
    assert (tidy.said(old[0]), "screentest/superseded" in tidy.tags(old[0])) == (words, False)
    assert len(host.posted) == 3

    tidy.add(second[2])  # a person wants this one beside the others
    tidy.archive()
    assert set(tidy.held()) == {*first, photo, second[2]}


def test_a_key_that_cannot_take_clips_out_marks_them_and_unmarks_them(plain):
    plain.run(baseline=scene(), sparse=patched(budget=0.3))
    cover, baseline, *old = first = plain.held()
    plain.add_a_photo()
    before = set(plain.held())
    assert "Give the key albumAsset.delete" in plain.run(sparse=patched(budget=0.9)).err
    new = set(plain.held()) - before
    assert (len(new), plain.held("superseded")) == (3, [cover, *old])
    assert plain.album["albumThumbnailAssetId"] in new
    lines = plain.album["description"].splitlines()
    assert lines[3].startswith("SUPERSEDED, but still here: 3 files")
    assert lines[-3:] == sorted(plain.asset(id)["originalFileName"] for id in (cover, *old))

    plain.run(sparse=patched(budget=0.3))
    assert (set(plain.held("superseded")), plain.album["albumThumbnailAssetId"]) == (new, first[0])
    plain.run(sparse=patched(budget=0.9))
    assert plain.held("superseded") == [cover, *old]
    albums = [album for album in plain.account.call("GET", "albums") if album["albumName"].endswith(plain.name)]
    assert len(albums) == 3
    assert not {album["albumThumbnailAssetId"] for album in albums} & {cover, baseline}


def turbo(steps):
    return edited(scene(), {"6": node("RehearsalTurbo", image=["3", 0], steps=steps), "4.images": ["6", 0]})


def test_a_new_baseline_changes_what_is_said_of_a_clip_unless_a_person_has_edited_it(tidy):
    tidy.run(baseline=scene(), turbo=turbo(2))
    cover, baseline, variant, beside = tidy.held()
    assert [id for id in (cover, baseline, variant, beside) if "screentest/flagged" in tidy.tags(id)] == [
        variant,
        beside,
    ]
    lead = dict(line.split(": ", 1) for line in tidy.said(variant).splitlines()[:4])
    assert (list(lead), "flagged for" in lead["harm"]) == (["setting", "took", "harm", "pops"], True)
    sentence, harm, pops = tidy.album["description"].splitlines()[:3]
    assert (sentence.split(":")[0], harm.split(",")[0], "pops" in pops.lower()) == (
        "Keep the baseline",
        "Harm with turbo",
        True,
    )

    tidy.run(baseline=turbo(3))
    assert tidy.held()[2] == variant
    assert "flagged" not in f"{tidy.said(variant)} {tidy.tags(variant)}"

    tidy.account.call("PUT", f"assets/{variant}", description="Look at the left edge.")
    tidy.run(baseline=scene())
    assert (tidy.said(variant), "screentest/flagged" in tidy.tags(variant)) == ("Look at the left edge.", True)


@pytest.mark.slow
def test_figures_that_the_key_cannot_rewrite_are_disowned(trial):
    trial.run(baseline=scene(), sparse=patched())
    assert "Give the key asset.update" in trial.run(baseline=turbo(2)).err
    assert "Earlier figures stand beside 1 file:" in trial.album["description"].splitlines()[3]


@pytest.mark.slow
@pytest.mark.parametrize("arm", ["baseline", "sparse"])
def test_a_clip_that_the_store_has_lost_is_not_superseded(trial, lab, arm):
    trial.run(baseline=scene(), sparse=patched())
    _, *clips = trial.held()
    [original] = lab.store.glob(f"renders/*/*/*{arm}*.mp4")
    original.unlink()
    assert "its clip is gone" in trial.archive().err
    assert trial.held()[1:] == clips


def test_what_a_lost_store_archived_is_taken_out_too(trial):
    trial.run(baseline=scene(), sparse=patched())
    first, photo = trial.held(), trial.add_a_photo()
    trial.record.unlink()
    trial.run(sparse=patched(budget=0.9))
    assert (len(trial.held()), set(trial.held()) & {*first, photo}) == (5, {first[1], photo})


@pytest.mark.slow
def test_a_removal_that_did_not_happen_is_a_failure_and_the_clips_are_marked(trial, stand_in):
    trial.run(baseline=scene(), sparse=patched())
    stand_in.intercept = lambda handler: handler.command == "DELETE" and handler.reply(200, [], Connection="close")
    assert (
        "did not take what is superseded out of the album: 3 files"
        in trial.run(sparse=patched(budget=0.9), status=3).err
    )
    assert len(trial.held("superseded")) == 3
    stand_in.intercept = lambda _: False
    trial.archive()
    assert (len(trial.held()), "SUPERSEDED" in trial.album["description"]) == (4, False)


@pytest.mark.slow
def test_an_album_of_the_first_release_is_tidied_and_no_clip_is_sent_again(lab, host, stand_in, tmp_path):
    with tarfile.open(Path(__file__).parent / "released/format-1/files.tar.xz") as archive:
        archive.extractall(tmp_path / "released", filter="data")
    shutil.copytree(tmp_path / "released/lab", lab.folder, dirs_exist_ok=True)
    held = json.loads((tmp_path / "released/immich.json").read_text())
    [(album, members)] = held["members"].items()
    stand_in.assets, stand_in.albums, stand_in.members = dict(held["assets"]), held["albums"], {album: set(members)}
    stand_in.permissions += OPTIONAL
    old_cover = held["albums"][album]["albumThumbnailAssetId"]
    assert lab("archive", "experiments/counted", "--json", env=stand_in.account.env).json["archive"]["uploaded"] == 1
    assert stand_in.members[album] ^ set(members) == {old_cover, stand_in.albums[album]["albumThumbnailAssetId"]}
    for id, asset in held["assets"].items():
        assert asset["visibility"] == ("timeline" if id in members else "archive")
        assert asset["exifInfo"]["description"].startswith("SUPERSEDED" if id == old_cover else "setting: ")


@pytest.mark.slow
def test_the_demo_is_archived_only_when_asked(lab, stand_in):
    lab("demo", env=stand_in.account.env)
    assert not stand_in.requests
    said = lab("demo", "--archive", env=stand_in.account.env).out
    assert sorted(album["albumName"] for album in stand_in.albums.values()) == [
        "screentest: demo",
        "screentest: demo-find",
    ]
    assert all(f"/albums/{id}" in said for id in stand_in.albums)
    claimed, searched = (album["description"].splitlines() for album in stand_in.albums.values())
    assert re.fullmatch(r"Pops a clip: 0\.0 → \d\.\d with sparse in crowded\.", claimed[2])
    assert re.match(r"Harm at that setting: 0 of .* At the others: [1-9]", searched[1])
    clips = [asset for asset in stand_in.assets.values() if "crowded_sparse" in asset["originalFileName"]]
    assert {bool(re.search(r"\npops: \d+, at \d\.\d", clip["exifInfo"]["description"])) for clip in clips} == {True}


NOW = datetime(2030, 1, 1, tzinfo=UTC)


@given(st.lists(st.tuples(st.integers(-3000, 3000), st.integers(1, 9)), min_size=1, max_size=12))
def test_dates_give_the_order_and_none_is_in_the_future(blocks):
    def album(cover, baseline, more):
        items = [Item(Path(), cover, {}, NOW, COVER)]
        for block, (offset_ms, size) in enumerate(sorted(blocks)):
            names = [baseline, *range(size + more)]
            date = NOW + timedelta(milliseconds=offset_ms)
            items += [Item(Path(), f"{block} {name}", {}, date, f"{block} {baseline}") for name in names]
        return items

    given_dates = {}
    for items in album("cover", "baseline", 0), album("later cover", "edited baseline", 2):
        dates = dates_for(items, given_dates, NOW)
        in_order = [dates[item.name] for item in items]
        assert in_order == sorted(set(in_order))
        assert in_order[-1] <= NOW
        assert all(dates.get(name, date) == date for name, date in given_dates.items())
        given_dates |= dates


def test_a_long_word_is_broken_and_a_long_sentence_is_cut_rather_than_shrunk():
    name = "long_name" * 30
    rows = wrapped(f"{name} is fast", 72, _WIDTH)
    assert "".join(rows).replace(" ", "") == f"{name}isfast"
    assert all(text_width(row, 72) <= _WIDTH for row in rows)
    rows, size = _fitted("a long sentence " * 100, _SENTENCE_SIZES, 800)
    assert (size, len(rows), rows[-1][-1]) == (72, 9, "…")


@pytest.mark.parametrize("size", [(1344, 768), (832, 480), (96, 64)])
def test_a_label_reads_in_a_row_of_immichs_grid(size):
    layout = Layout(*size)
    bar = _bar(Label("a-long-experiment-name", "crowded", "HHH", 123456), layout).astype(int)
    capitals = ((bar[..., 0] > 200) & (bar[..., 2] < 150)).any(axis=1).sum()  # the arm's colour
    assert capitals * 235 / (layout.shown_size[1] + layout.bar_height) >= 10
