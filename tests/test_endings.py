"""Status 1 means a failed gate, and nothing else may end in it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from screentest.cli import main, resource
from tests.support.graphs import blurred, noise

SECRETS = ("hunter", "T0KEN", "swordfish", "sk-FAKE", "opensesame")
URL = "http://me:hunter@127.0.0.1:1/?token=T0KEN"


@pytest.fixture
def crash(monkeypatch, tmp_path, capsys):
    """Runs an entry point in this process, with a fault planted in it."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(main, "_tune_process", lambda: None)
    monkeypatch.setattr("logging.Logger.addHandler", lambda *_: None)
    monkeypatch.setenv("IMMICH_API_KEY", "opensesame")

    def run(entry, target, kind, *arguments):
        def fail(*_, **__):
            raise kind(f"no luck at {URL} with {SECRETS[2]}, {SECRETS[4]} or {SECRETS[3]!r}")

        monkeypatch.setattr(target, fail)
        monkeypatch.setattr("sys.argv", ["screentest", *arguments])
        with pytest.raises(SystemExit) as ending:
            entry()
        out, err = capsys.readouterr()
        return ending.value.code, out, err.strip().splitlines()[-1]

    return run


@pytest.mark.parametrize("kind", [RuntimeError, MemoryError, EOFError, SystemExit])
def test_a_crash_has_its_own_status_and_a_traceback_with_no_secret(crash, kind):
    arguments = "check", "trial", "--host", URL, "--header", "X-Key: swordfish", "--json"
    status, out, line = crash(main.main, "screentest.stages.check.check", kind, *arguments)
    kept = Path(line.rpartition(" is in ")[2]).read_text()
    assert (status, json.loads(out)) == (70, {"errors": [line.removeprefix("error: ")]})
    assert f"{kind.__name__}: no luck at ***" in kept
    assert "in fail" in kept
    assert not [secret for secret in SECRETS if secret in line + kept]


def test_a_crash_of_the_resource_has_that_status_too(crash):
    status, out, line = crash(resource.main, "screentest.concourse.protocol.serve", KeyError, "check")
    assert (status, out) == (70, "")
    assert "The traceback is in" in line


def test_a_loop_of_links_is_bad_input(lab):
    lab.experiment(baseline=noise(), blur=blurred())
    lab.store.symlink_to(lab.store.name)
    assert ".screentest" in lab("check", "trial", status=2).err


def test_a_closed_pipe_is_no_failed_gate():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as closed:
        assert subprocess.run([sys.executable, "-m", "screentest", "--help"], stdout=closed).returncode == 141


def test_other_scripts_reach_a_cp1252_console(lab):
    lab.write("screentest.toml", "[metrics.'顔']\ncommand = ['true']")
    said = lab.finish(lab.start("metrics", env={"PYTHONIOENCODING": "cp1252"}, cwd=lab.folder))
    assert "\\u9854" in said.out
