"""These tests are live because they install from the package index."""

import json
import shutil
import subprocess
import sys
import tomllib
import zipfile
from functools import partial

import pytest
from packaging.requirements import Requirement

from tests.support.commands import ROOT


def run_in(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def copy_of_the_checkout(copy):
    for name in run_in("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy


def pinned_versions():
    return (ROOT / "constraints.txt").read_text()


def lowest_versions():
    lines = []
    for needed in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        floors = [each.version for each in needed.specifier if each.operator == ">="]
        assert floors, f"Give {needed.name} a lowest version in pyproject.toml."
        lines.append(f"{needed.name}=={floors[0]}")
    return "\n".join(lines)


@pytest.mark.live
@pytest.mark.parametrize("versions", [pinned_versions, lowest_versions])
def test_an_install_from_git_works_outside_the_checkout(versions, tmp_path, monkeypatch):
    run = partial(run_in, cwd=tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)  # It could put the checkout ahead of the install.
    copy = copy_of_the_checkout(tmp_path / "copy")
    for arguments in ("init -q", "add .", "-c user.name=test -c user.email=test@example.invalid commit -qm test"):
        run("git", *arguments.split(), cwd=copy)
    (tmp_path / "constraints.txt").write_text(versions())
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", "-q", "-c", "constraints.txt", f"git+{copy.as_uri()}")
    shutil.rmtree(copy)
    assert "demo" in run("env/bin/screentest", "--help")
    monkeypatch.setenv("COMFYUI_HEADER", "not for the demo")
    demo = json.loads(run("env/bin/screentest", "demo", "--json"))
    assert demo["rehearsal"]
    assert [(c["scene"], c["verdict"], c["n"], c["changed_after_renders"]) for c in demo["claims"]] == [
        ("crowded", "supported", 6, False),
        ("simple", "supported", 6, False),
    ]
    assert demo["choice"]["confirmed"]
    assert "no harm found" in demo["answer"]
    harms = {(harm["arm"], *harm["scenes"]): harm["consistent"] for harm in demo["harm"]}
    assert harms == {("sparse", "crowded"): ["popping"], ("turbo", "simple"): ["colour"]}
    for render in demo["renders"]:
        pops = render["measurement"]["popping"]["count"]
        assert pops >= 4 if (render["scene"], render["arm"]) == ("crowded", "sparse") else pops == 0
    assert (tmp_path / "screentest-demo/experiments/demo/report.html").is_file()
    run("env/bin/screentest", "init", "lab")
    assert "in order" in run("env/bin/screentest", "pipeline", "lint", "lab")


@pytest.mark.live
def test_what_buildah_takes_for_the_images_context_builds_the_whole_wheel_and_holds_no_secret(tmp_path):
    def wheel_of(name):
        folder = tmp_path / name  # Pip would look a bare name up in the index.
        run_in(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", f"{folder}-wheel", folder, cwd=tmp_path)
        with zipfile.ZipFile(next((tmp_path / f"{name}-wheel").glob("*.whl"))) as wheel:
            return {each.filename: each.CRC for each in wheel.infolist()}

    checkout = copy_of_the_checkout(tmp_path / "checkout")
    whole = wheel_of("checkout")
    for name in ("deploy/concourse/.env", "deploy/resource/.env", "deploy/key", ".screentest-secrets/git_private_key"):
        (checkout / name).parent.mkdir(exist_ok=True)
        (checkout / name).write_text("a secret")
    (tmp_path / "Dockerfile").write_text("FROM scratch\nCOPY . /\n")
    buildah = "buildah", "--root", tmp_path / "images", "--runroot", tmp_path / "run", "--storage-driver", "vfs"
    run_in(*buildah, "build", "--isolation", "chroot", "-f", "Dockerfile", "-o", "context", checkout, cwd=tmp_path)
    context = [path for path in (tmp_path / "context").rglob("*") if path.is_file()]
    assert [path for path in context if path.read_bytes() == b"a secret"] == []
    assert {tmp_path / "context" / name for name in ("constraints.txt", "deploy/resource/out")} <= set(context)
    assert wheel_of("context") == whole
