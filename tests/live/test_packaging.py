"""Live because it installs from the package index."""

import shutil
import subprocess
import sys

import pytest

from tests.support.commands import ROOT


@pytest.mark.live
def test_an_install_from_git_works_outside_the_checkout(tmp_path):
    def run(*command, cwd=tmp_path):
        return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout

    copy = tmp_path / "copy"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    for arguments in ("init -q", "add .", "-c user.name=test -c user.email=test@example.invalid commit -qm test"):
        run("git", *arguments.split(), cwd=copy)
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", "-q", "-c", ROOT / "constraints.txt", f"git+{copy.as_uri()}")
    shutil.rmtree(copy)
    assert "rehearsal" in run("env/bin/screentest", "demo")
    assert (tmp_path / "screentest-demo/experiments/demo/report.html").is_file()
