"""One suite for the stand-ins, and for a real server whose key is named screentest-tests."""

import base64
import hashlib
import shutil
import subprocess
import uuid
from datetime import UTC, datetime
from pathlib import Path

import pytest

from screentest.archive.immich import DOWNLOAD_PERMISSION, Immich
from screentest.archive.server import parse_server
from screentest.errors import BadInput, ServiceFailed
from tests.support.graphs import patched, scene
from tests.support.immich import KEY, StandIn


@pytest.fixture
def name(lab, host):
    """A rendered experiment of its own, with names that XML and tags find hard."""
    name = f"<試験> & 'x' {uuid.uuid4().hex[:6]}"
    lab.experiment(
        "seeds: 2", name, "Sparse <b>costs</b> nothing.", **{"1.50_baseline": scene(), "1.50_a&b": patched()}
    )
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in ("init -q", "add .", "commit -qm test"):
        subprocess.run([*git, *arguments.split()], cwd=lab.folder, check=True)
    lab("render", name, "--host", host.url)
    return name


def archive(lab, immich, name, *flags, status=0):
    return lab("archive", name, "--json", *flags, env=immich.env, status=status)


@pytest.mark.slow
def test_an_album_holds_each_pair_together_and_twice_changes_nothing(lab, immich, name):
    result = archive(lab, immich, name).json
    [album] = immich.albums_of(name)
    cover, *shown = assets = immich.assets_in(album)
    facts = [dict(line.split(": ", 1) for line in asset["exifInfo"]["description"].splitlines()) for asset in shown]
    kinds = [("baseline", "labelled"), ("a&b", "labelled"), ("a&b", "side-by-side")]
    assert [(f["seed"], f["arm"], f["kind"]) for f in facts] == [(seed, *kind) for seed in "78" for kind in kinds]
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=lab.folder, text=True).strip()
    tags = {
        f"screentest/{tag}" for tag in (f"experiment/{name}", "scene/1.50", "arm/a&b", "seed/8", f"commit/{commit}")
    }
    assert tags < {tag["value"] for tag in shown[-1]["tags"]}
    assert (album["albumThumbnailAssetId"], album["order"]) == (cover["id"], "asc")
    assert all(words in album["description"] for words in ("Sparse <b>costs</b> nothing.", "SSIM", "Gates: passed"))
    assert all(datetime.fromisoformat(asset["fileCreatedAt"]) <= datetime.now(UTC) for asset in assets)

    originals = {asset["id"] for asset in result["archive"]["assets"]} - {asset["id"] for asset in assets}
    assert [immich.call("GET", f"assets/{id}")["originalFileName"][-13:] for id in originals] == ["_original.mp4"] * 4
    assert {immich.call("GET", f"assets/{id}")["visibility"] for id in originals} == {"archive"}
    assert {asset["visibility"] for asset in assets} == {"timeline"}
    lab("report", name)
    for report in (Path(result["report"]), Path(result["report"]).with_suffix(".md")):
        assert all(id in report.read_text() for id in (f"/albums/{album['id']}", shown[0]["id"], *originals))

    for path in lab.store.glob("experiments/*/clips/*.mp4"):
        path.write_bytes(path.read_bytes() + b"\0\0\0\10free")  # as if another encoder had made them again
    assert archive(lab, immich, name).json["archive"] == {**result["archive"], "uploaded": 0}
    [after] = immich.albums_of(name)
    # Immich's own jobs go on touching new assets, and that timestamp with them.
    assert {key for key in after if after[key] != album[key]} <= {"lastModifiedAssetTimestamp"}
    assert len(immich.assets_in(album)) == 7


@pytest.mark.slow
def test_a_renamed_album_follows_later_results(lab, immich, name, host):
    first = archive(lab, immich, name).json["archive"]
    immich.call("PATCH", f"albums/{first['album_id']}", albumName=f"screentest: renamed {name}")
    lab.experiment("seeds: 3", name, "Second thoughts.")
    later = lab("run", name, "--host", host.url, "--json", env={**immich.env, "IMMICH_URL": f"{immich.url}/api/"}).json
    [album] = immich.albums_of(f"renamed {name}")
    assert (later["archive"]["album_id"], later["archive"]["uploaded"]) == (album["id"], 6)
    assert all(words in album["description"] for words in ("Second thoughts.", "Pairs 3 of 3"))
    assert album["albumThumbnailAssetId"] == immich.assets_in(album)[0]["id"] not in str(first)
    assert not immich.albums_of(name)


def test_the_oldest_of_two_albums_of_one_name_is_used(lab, immich, name):
    older, _ = (immich.call("POST", "albums", albumName=f"screentest: {name}") for _ in range(2))
    outcome = archive(lab, immich, name)
    assert outcome.json["archive"]["album_id"] == older["id"]
    assert "2 albums are named" in outcome.err


@pytest.mark.slow
def test_two_archivers_at_once_agree(lab, immich, name):
    lab("report", name)
    shutil.copytree(lab.store, lab.folder / "copy")
    runs = [lab.start("archive", name, "--json", "--store", store, env=immich.env) for store in (lab.store, "copy")]
    first, second = (lab.finish(run).json["archive"] for run in runs)
    assert (first["album_id"], first["assets"]) == (second["album_id"], second["assets"])
    assert len(immich.assets_in({"id": first["album_id"]})) == 7


@pytest.mark.slow
def test_a_duplicate_in_the_trash_is_named_and_restored_only_when_asked(lab, immich, name):
    if not {"all", "asset.delete"} & set(immich.call("GET", "api-keys/me")["permissions"]):
        pytest.skip("the key cannot use the trash")
    asset = archive(lab, immich, name).json["archive"]["assets"][5]
    immich.call("DELETE", "assets", ids=[asset["id"]])
    said = archive(lab, immich, name, status=3).err
    assert f"trash, and left there: {asset['name']}" in said
    assert said.rstrip().endswith("--restore")
    assert immich.call("GET", f"assets/{asset['id']}")["isTrashed"]
    assert archive(lab, immich, name, "--restore").json["archive"]["uploaded"] == 0
    assert len(immich.assets_in(*immich.albums_of(name))) == 7


@pytest.mark.parametrize(
    ("version", "knows_filters", "field"),
    [
        ("2.7.5", False, "albumIds"),
        ("3.0.3", False, "albumIds"),
        ("3.2.0", True, "filter"),
        ("3.2.0", False, "albumIds"),
    ],
)
def test_an_album_is_listed_whole_and_without_its_trash_in_each_servers_own_words(version, knows_filters, field):
    with StandIn(version).serving() as server:
        server.knows_filters = knows_filters
        server.assets = {name: {"id": name, "isTrashed": name == "b"} for name in "abcdefghz"}
        server.members = {"album": set("abcdefgh")}
        assert Immich(parse_server(server.account.url, KEY, None)).members("album") == set("acdefgh")
    assert server.searches[-1].keys() & {"albumIds", "filter"} == {field}


def test_archiving_to_3_2_sends_no_deprecated_field(lab, name):
    with StandIn("3.2.0").serving() as server:
        first = archive(lab, server.account, name).json["archive"]
        assert archive(lab, server.account, name).json["archive"] == {**first, "uploaded": 0}
    assert len(server.members[first["album_id"]]) == 7
    assert {field for search in server.searches for field in search} == {"size", "filter", "cursor"}


def downloader(account):
    return Immich(parse_server(account.url, account.key, None), permissions=[DOWNLOAD_PERMISSION])


def test_an_original_comes_back_byte_for_byte(lab, immich, name, tmp_path):
    if not {"all", DOWNLOAD_PERMISSION} & set(immich.call("GET", "api-keys/me")["permissions"]):
        pytest.skip("the key cannot download")
    client, path = downloader(immich), tmp_path / "back"
    assert not client.download(str(uuid.uuid4()), path)
    assert not path.exists()
    for asset in archive(lab, immich, name).json["archive"]["assets"]:
        assert client.download(asset["id"], path)
        checksum = base64.b64encode(hashlib.sha1(path.read_bytes()).digest()).decode()
        assert checksum == immich.call("GET", f"assets/{asset['id']}")["checksum"]


def test_downloading_needs_its_own_permission_and_no_other(stand_in, tmp_path):
    stand_in.permissions = [DOWNLOAD_PERMISSION]
    client = downloader(stand_in.account)
    stand_in.permissions = ["asset.read"]
    with pytest.raises(ServiceFailed, match=r"asset\.download\. Add it in Immich"):
        client.download("clip", tmp_path / "back")
    with pytest.raises(BadInput, match=r"permissions: asset\.download\."):
        downloader(stand_in.account)


def test_a_cut_download_starts_over(stand_in, tmp_path):
    def cut(handler):
        stand_in.intercept = lambda again: again.reply(200, b"whole")
        return handler.reply(200, b"longer, but cut", **{"Content-Length": 99}) and handler.hang_up()

    client, stand_in.intercept = downloader(stand_in.account), cut
    assert client.download("clip", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == b"whole"


def test_a_proxys_answer_is_neither_a_file_nor_a_lost_asset(stand_in, tmp_path):
    client = downloader(stand_in.account)
    with StandIn("3.0.3").serving() as elsewhere:
        for said, answer in {
            "redirects": lambda handler: handler.reply(302, "", Location=f"{elsewhere.account.url}/{KEY}"),
            "web page": lambda handler: handler.reply(200, "<h1>Log in</h1>", **{"Content-Type": "text/html"}),
            "HTTP 404": lambda handler: handler.reply(404, "404 page not found"),
        }.items():
            stand_in.intercept = answer
            with pytest.raises(ServiceFailed, match=said) as failure:
                client.download("clip", tmp_path / "back")
            assert KEY not in str(failure.value)
    assert not elsewhere.requests
    assert not (tmp_path / "back").exists()


def test_a_wrong_path_or_key_stops_the_preflight(lab, immich):
    lab.experiment(baseline=scene())
    assert "Archiving to" in lab("check", "trial", env=immich.env).out
    assert "IMMICH_URL" in lab("check", "trial", env={**immich.env, "IMMICH_URL": f"{immich.url}/photos"}, status=2).err
    said = lab("check", "trial", env={**immich.env, "IMMICH_API_KEY": "wr0ng"}, status=2).err
    assert "Invalid API key. Check IMMICH_API_KEY" in said
    assert "wr0ng" not in said
