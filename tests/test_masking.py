"""No credential in a URL is printed or stored."""

import json

import pytest

from screentest.masking import without_credentials
from tests.support.forge import git
from tests.support.graphs import scene


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:FAKE@forge/lab.git", "https://forge/lab.git"),
        ("https://FAKE@forge/lab.git@v1", "https://forge/lab.git@v1"),
        ("https://me:FA@KE@forge/lab.git", "https://forge/lab.git"),
        ("https://me:FA/K?E#@forge/lab.git", "https://forge/lab.git"),
        ("me:FAKE@forge:8188/lab.git", "forge:8188/lab.git"),
        ("at 'http://forge/a?private_token=FAKE/': 404", "at 'http://forge/a?private_token=***': 404"),
        ("See http://forge?a=FA@KE&b=FAKE#FAKE.", "See http://forge?a=***&b=***#***."),
        ("http://forge/a?FAKE== http://forge/#access_token=FAKE", "http://forge/a?*** http://forge/#access_token=***"),
        ("'/lab.git?token=FAKE' is not a repository", "'/lab.git?token=***' is not a repository"),
        ('{"a":"ws://host/?t=FAKE","b":1}', '{"a":"ws://host/?t=***","b":1}'),
        ("http://ci/builds/1?vars.branch=%22a%22&t=FAKE", "http://ci/builds/1?vars.branch=%22a%22&t=***"),
    ],
)
def test_credentials_are_taken_out(text, shown):
    assert without_credentials(text) == without_credentials(shown) == shown


@pytest.mark.parametrize(
    "text",
    [
        "git@forge:lab.git",
        "ssh://git@forge/lab.git",
        "http://[::1]:8188/a@b",
        "http://host:8188/a@b",
        "Is it http://host/a? Or #2, (cat:1.2)?",
    ],
)
def test_other_text_stays(text):
    assert without_credentials(text) == text


def stored(folder):
    return b"".join(bytes(path) + path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("form", ["http://me:FAKE@{}/lab.git?private_token=FAKE#FAKE", "file:///lab.git?token=FAKE"])
def test_a_repositorys_token_is_in_no_error_and_no_record(forge, lab, host, form):
    url = form.format(host.url.removeprefix("http://"))
    said = lab("branch", "plan", "--repository", url, status=3).err
    assert "lab.git" in said
    assert b"FAKE" not in said.encode() + stored(lab.store)
    assert json.loads((lab.store / "branches/main/plan.json").read_text())["problems"]


def test_a_token_in_a_lock_or_a_builds_link_reaches_the_host_alone(forge, lab, host):
    lab("pipeline", "add-gpu", "gpu", host.url)
    git(lab.folder, "clone", "-q", "-b", "gpu-locks", forge.remote, clone := forge.folder())
    (clone / "gpus/unclaimed/gpu").write_text(url := f"{host.url}?token=FAKE")
    git(clone, "commit", "-qam", "By hand")
    git(clone, "push", "-q")
    forge.branch("trial")
    lab.experiment(baseline=scene())
    forge.push()
    build = forge.build("trial")
    build.url += "?access_token=FAKE"
    build.plan()
    taken = build.call("out", "gpu", forge.folder(), params={"acquire": ["gpu"]})
    got = build.get("gpu", taken.json["version"])
    assert (build.artifacts["gpu"] / "metadata").read_text() == url
    build.render(url)
    status = lab("status", "--json")
    shared = git(forge.remote, "log", "-p", "results") + git(forge.remote, "log", "gpu-locks")
    assert "FAKE" not in shared + "".join(each.out + each.err for each in (taken, got, build.said, status))
    assert build.put("release").json["version"]["released"] == "gpu"
