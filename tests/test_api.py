"""The Python API gives what the commands print."""

import subprocess
import sys
from pathlib import Path

import pytest

import screentest
from tests.support.clips import tone, walkers, write_clip
from tests.support.graphs import blurred, noise


def assert_mirrors(value, document):
    if isinstance(document, dict):
        for key, part in document.items():
            assert_mirrors(value[key] if isinstance(value, dict) else getattr(value, key), part)
    elif isinstance(document, list):
        for both in zip(value, document, strict=True):
            assert_mirrors(*both)
    else:
        assert (str(value) if isinstance(value, Path) else value) == document


@pytest.fixture(autouse=True)
def _in_the_lab(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)


def test_clips_are_measured_as_the_commands_measure_them(lab):
    for name, seed in ("old", 1), ("new", 2):
        (lab.folder / name).mkdir()
        write_clip(lab.folder / name / "yard_seed1.mp4", walkers(6, seed=seed), tone(0.25))
    a, b = "old/yard_seed1.mp4", Path("new/yard_seed1.mp4")
    assert_mirrors(screentest.analyze(a), lab("analyze", a, "--json").json)
    assert_mirrors(screentest.compare(a, b, out="out"), lab("compare", a, b, "--out", "out", "--json").json)
    assert not lab.store.exists()
    assert_mirrors(screentest.compare_folders("old", "new"), lab("compare", "old", "new", "--json").json)


def test_an_experiment_is_run_and_loaded(lab, host):
    front = "seeds: 2\nclaims: [{metric: look.sharpness, variant: lower}]\ngates: {ssim: {min: 0.999}}"
    lab.experiment(front, baseline=noise(), blur=blurred())
    ran = screentest.run("trial", host=host.url, store=Path("kept"))
    assert (ran.exit_status, ran.claims[0].verdict, ran.renders[0].reused) == (1, "undecided", False)
    loaded = screentest.load("trial", store="kept")
    assert_mirrors(loaded, lab("report", "trial", "--store", "kept", "--json", status=1).json)
    assert [(row["arm"], row["seed"], row["ssim"] is None) for row in loaded.rows()] == [
        ("baseline", 1, True),
        ("blur", 1, False),
        ("baseline", 2, True),
        ("blur", 2, False),
    ]
    with pytest.raises(AttributeError):
        loaded.claims[0].verdict = "supported"


def test_what_a_command_refuses_is_raised(lab, host):
    with pytest.raises(screentest.BadInput, match="No host is set"):
        screentest.run(lab.experiment(baseline=noise()))
    host.intercept = lambda handler, *_: handler.hang_up()
    with pytest.raises(screentest.ServiceFailed, match="unreachable"):
        screentest.run("trial", host=host.url)


def test_importing_it_loads_nothing_else_and_every_public_name_is_there():
    code = "import sys; before = set(sys.modules); import screentest; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["screentest"]
    assert [getattr(screentest, name).__name__ for name in screentest.__all__] == screentest.__all__
