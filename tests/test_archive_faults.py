"""What goes wrong around Immich, injected into the stand-in."""

import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from screentest.archive.server import parse_server
from screentest.errors import BadInput
from tests.support.graphs import edited, patched, scene
from tests.support.immich import KEY, StandIn

UPLOAD = ("POST", "/api/assets")


@pytest.fixture
def run(lab, host, stand_in):
    lab.experiment(baseline=scene(), sparse=patched())

    def run(*flags, status=0, **env):
        outcome = lab(
            "run", "trial", "--host", host.url, "--json", *flags, env=stand_in.account.env | env, status=status
        )
        stored = b"".join(path.read_bytes() for path in lab.folder.rglob("*") if path.is_file())
        assert KEY.encode() not in stored + (outcome.out + outcome.err).encode()
        return outcome

    return run


def on(stand_in, request, action):
    stand_in.intercept = lambda handler: (
        (handler.command, handler.path[: len(request[1])]) == request and action(handler)
    )


def on_upload(stand_in, action):
    stand_in.intercept = lambda handler: (handler.command, handler.path) == UPLOAD and action(handler)


def test_every_bad_setting_is_named_in_one_message_before_any_render(lab, host, run):
    [message] = run(IMMICH_URL="((immich_url))", IMMICH_API_KEY="", status=2).json["errors"]
    assert "IMMICH_URL is still a template" in message
    assert "IMMICH_API_KEY is empty" in message
    assert (
        "IMMICH_URL is not set; IMMICH_API_KEY is not set"
        in lab("run", "trial", "--host", host.url, "--archive", status=2).err
    )
    assert "IMMICH_URL is not a plain" in run(IMMICH_URL=KEY, status=2).err
    assert "IMMICH_URL is not a valid" in run(IMMICH_URL="http://127.0.0.256", status=2).err
    assert not host.posted
    assert run("--no-archive", IMMICH_API_KEY="").json["archive"] is None


@given(st.text(st.sampled_from("htps:/@?#[]a.1 (\né")), st.text())
@pytest.mark.slow
def test_any_settings_are_refused_or_give_a_root_and_a_sendable_key(url, key):
    try:
        server = parse_server(f"http://{url}", key, None)
    except BadInput:
        return
    assert not server.url.endswith("/")
    assert server.key.isascii()
    assert server.key.isprintable()


def test_a_redirect_an_old_server_and_missing_permissions_stop_the_preflight(host, run, stand_in):
    with StandIn("3.0.3").serving() as elsewhere:
        stand_in.intercept = lambda handler: handler.reply(301, "", Location=f"{elsewhere.account.url}/api")
        assert f"redirects to {elsewhere.account.url}" in run(status=2).err
        assert not elsewhere.requests
    stand_in.intercept = lambda handler: handler.reply(200, "<html>a login page</html>")
    assert "does not answer like Immich" in run(status=2).err
    stand_in.intercept = lambda handler: handler.reply(200, {"major": 1, "minor": 135, "patch": 3})
    assert "1.135.3, which is too old" in run(status=2).err
    on(stand_in, ("GET", "/api/api-keys"), lambda handler: handler.reply(401, {"message": f"bad key {KEY}"}))
    assert "IMMICH_API_KEY" in run(status=2).err
    stand_in.intercept = lambda handler: handler.hang_up()
    assert "--no-archive" in run(status=3).err
    stand_in.intercept, stand_in.permissions = lambda _: False, ["album.read", "asset.read", "album.create"]
    assert "asset.upload, album.update, albumAsset.create" in run(status=2).err
    assert not host.posted


@pytest.mark.slow
def test_after_an_outage_the_report_stands_and_the_given_command_finishes_the_job(lab, host, run, stand_in):
    on_upload(stand_in, lambda handler: len(stand_in.assets) > 1 and handler.reply(502, "<html>", Connection="close"))
    outcome = run(status=3)
    where, _, command = outcome.json["errors"][-1].partition(" To finish, run: ")
    assert str(Path(outcome.json["report"]).parent) in where
    assert "archive is not complete" in Path(outcome.json["report"]).read_text()
    stand_in.intercept = lambda _: False
    assert "Archived 6 files, 4 of them new" in lab(*shlex.split(command)[1:], env=stand_in.account.env).out
    assert "not complete" not in Path(outcome.json["report"]).read_text()
    assert len(host.posted) == 2
    assert not [method for method, _ in stand_in.requests if method == "DELETE"]


@pytest.mark.slow
def test_cut_uploads_and_lost_replies_are_retried_without_making_twins(run, stand_in):
    faults = {
        UPLOAD: [lambda handler: handler.rfile.read(500), lambda handler: handler.answer()],
        ("POST", "/api/albums"): [lambda handler: handler.answer()],
    }
    stand_in.intercept = lambda h: (
        faults.get((h.command, h.path)) and faults[h.command, h.path].pop(0)(h) and h.hang_up()
    )
    assert run().json["archive"]["archived"]
    assert (len(stand_in.assets), len(stand_in.albums), any(faults.values())) == (6, 1, False)


@pytest.mark.parametrize("stand_in", ["2.7.5", "3.0.3"], indirect=True)
def test_a_full_quota_is_not_retried(run, stand_in):
    on_upload(stand_in, lambda handler: handler.reply(*stand_in.recorded["over quota"], Connection="close"))
    assert "Quota has been exceeded." in run(status=3).err
    assert stand_in.requests.count(UPLOAD) == 1


def test_a_proxys_413_names_the_size_and_what_got_through_is_in_the_album(run, stand_in):
    on_upload(
        stand_in,
        lambda handler: stand_in.requests.count(UPLOAD) > 4 and handler.reply(413, "<html>", Connection="close"),
    )
    assert "MiB) is too large for a proxy" in run(status=3).err
    assert [len(members) for members in stand_in.members.values()] == [2]


@pytest.mark.parametrize(("success", "words"), [(False, "no_permission"), (True, "said that it was added")])
def test_an_add_that_failed_inside_a_200_is_a_failure(run, stand_in, success, words):
    def pretend(handler):
        ids = json.loads(handler.rfile.read(int(handler.headers["content-length"])))["ids"]
        return handler.reply(
            200, [{"id": id, "success": success, **({} if success else {"error": words})} for id in ids]
        )

    on(stand_in, ("PUT", "/api/albums"), pretend)
    assert words in run(status=3).err


def test_nothing_is_called_archived_before_it_reads_back(lab, host, stand_in):
    lab("render", lab.experiment(baseline=scene()), "--host", host.url)
    stand_in.jobs_paused = True
    outcome = lab("archive", "trial", "--wait", "0.1", env=stand_in.account.env, status=3)
    assert "has not shown its description" in outcome.err
    assert "Archived" not in outcome.out
    stand_in.jobs_paused = False
    on(
        stand_in,
        ("GET", "/api/assets/"),
        lambda handler: handler.reply(200, {**handler.answer()[1], "checksum": "AA=="}),
    )
    assert "another checksum" in lab("archive", "trial", env=stand_in.account.env, status=3).err
    stand_in.intercept = lambda _: False
    assert "Archived 3 files, 0 of them new" in lab("archive", "trial", env=stand_in.account.env).out


def test_a_sidecar_that_was_dropped_fails_every_time(lab, host, stand_in):
    def drop(handler):
        status, body = handler.answer()
        stand_in.unread[body["id"]] = {"exifInfo": {"description": "", "exifImageWidth": 96}}
        return handler.reply(status, body)

    on_upload(stand_in, drop)
    lab("render", lab.experiment(baseline=scene()), "--host", host.url)
    for _ in range(2):
        assert "its description" in lab("archive", "trial", "--wait", "0", env=stand_in.account.env, status=3).err


def test_altered_and_damaged_files_are_not_archived_but_superseded_originals_are(lab, host, stand_in):
    lab("run", lab.experiment("seeds: 3", baseline=scene()), "--host", host.url)
    lab.experiment("seeds: 2")
    [original], [labelled] = lab.store.glob("renders/*/*/*seed7*"), lab.store.glob("experiments/*/clips/*seed8*")
    original.write_bytes(original.read_bytes().replace(b"RehearsalSampler", b"rehearsalsampler"))
    labelled.write_bytes(labelled.read_bytes()[:500])
    said = lab("archive", "trial", env=stand_in.account.env, status=3).err
    assert f"{original.name} is gone, or is no longer what was rendered" in said
    assert f"{labelled.name} is damaged" in said
    names = [asset["originalFileName"] for asset in stand_in.assets.values()]
    assert [name.split("_")[3] for name in names if "original" in name] == ["seed8", "seed9"]
    assert labelled.name in names  # it was made again


@pytest.mark.slow
def test_one_file_that_is_always_cut_does_not_hold_up_the_rest(run, stand_in):
    on_upload(stand_in, lambda handler: stand_in.requests.count(UPLOAD) <= 5 and handler.hang_up())
    assert "MiB) was cut" in run(status=3).err
    assert len(stand_in.assets) == 5


def test_an_album_that_somebody_shares_is_not_taken_and_a_failed_gate_is_archived_too(lab, run, stand_in):
    shared = stand_in.account.call("POST", "albums", albumName="screentest: trial")["id"]
    stand_in.albums[shared]["albumUsers"] = [{"user": {"id": "somebody"}, "role": "owner"}]
    lab.experiment(sparse=edited(patched(), {"4.audio": None}))
    archived = run(status=1, IMMICH_PUBLIC_URL="https://photos.example/").json["archive"]
    assert archived["album_id"] != shared
    assert archived["album_url"].startswith("https://photos.example/albums/")
    assert "lacks 100% of the sound" in stand_in.albums[archived["album_id"]]["description"]
    lab("archive", "trial", env=stand_in.account.env)
