"""These tests are live because they install from the package index."""

import json
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support.commands import ROOT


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
    def run(*command, cwd=tmp_path):
        return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout

    monkeypatch.delenv("PYTHONPATH", raising=False)  # It could put the checkout ahead of the install.
    copy = tmp_path / "copy"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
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
