import os
import shutil
import subprocess

import pytest
import yaml

from screentest.lab.setup import init as stage
from screentest.lab.setup import shipped
from tests.support.commands import ROOT


def git(lab, *arguments):
    subprocess.run(["git", *arguments], cwd=lab.folder, check=True, capture_output=True)


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def test_a_new_lab_passes_lint_and_a_second_init_changes_nothing(lab):
    assert "screentest pipeline set" in lab("init", "new lab").out
    folder = lab.folder / "new lab"
    for name in (
        "branch-pipeline-template.yml",
        "tasks/render.yml",
        "deploy/Dockerfile",
        "deploy/concourse/compose.yml",
    ):
        assert (folder / name).read_bytes() == (ROOT / name).read_bytes()
    assert (folder / "EXPERIMENT_REGISTER.md").read_text() == stage.NEW_FILE
    assert (folder / "experiments").is_dir()
    assert os.access(folder / "deploy/resource/out", os.X_OK)
    lab("pipeline", "lint", "new lab")

    before = snapshot(folder)
    again = lab("init", "new lab", "--json").json
    assert (again["written"], again["differing"]) == ([], [])
    assert snapshot(folder) == before


@pytest.mark.parametrize(
    ("origin", "written"),
    [
        ("git@lab.test:a/b.git", "git@lab.test:a/b.git"),
        ("ssh://git@lab.test:2222/a.git", "ssh://git@lab.test:2222/a.git"),
        ("ssh://git:hunter2@lab.test/a.git", "ssh://git@lab.test/a.git"),
        ("https://me:hunter2@lab.test/a.git", "https://lab.test/a.git"),
        ("https://hunter2@lab.test/a.git", "https://lab.test/a.git"),
    ],
)
def test_the_settings_come_from_the_checkout_without_credentials(lab, origin, written):
    git(lab, "init", "-b", "1.10")
    git(lab, "remote", "add", "origin", origin)
    said = lab("init")
    values = yaml.safe_load((lab.folder / "pipelines/vars.yml").read_text())
    assert (values["repository"], values["main_branch"]) == (written, "1.10")
    assert "hunter2" not in said.out + said.err
    lab("pipeline", "lint")


def test_the_main_branch_is_not_the_one_that_is_checked_out(lab):
    git(lab, "init", "-b", "master")
    git(lab, "-c", "user.name=a", "-c", "user.email=a", "commit", "--allow-empty", "-m", "a")
    git(lab, "switch", "-c", "set-up")
    lab("init")
    assert "main_branch: master\n" in (lab.folder / "pipelines/vars.yml").read_text()
    assert "not the top" in lab("init", "below").err


def test_a_persons_files_are_kept(lab):
    own = {"tasks/plan.yml": b"mine", "EXPERIMENT_REGISTER.md": b"# Ours"}
    own["tasks/lint.yml"] = (ROOT / "tasks/lint.yml").read_bytes().replace(b"\n", b"\r\n")
    for name, content in {**own, ".gitignore": b"*.mp4\r\n.screentest"}.items():
        lab.write(name, content)
    assert lab("init", "--json").json["differing"] == [str(lab.folder / "tasks/plan.yml")]
    assert {name: (lab.folder / name).read_bytes() for name in own} == own
    assert (lab.folder / ".gitignore").read_bytes() == b"*.mp4\r\n.screentest\r\n.env\r\n"


def test_a_file_in_a_folders_place_stops_it_before_it_writes(lab):
    lab.write("tasks", "to do")
    assert "tasks: a folder is needed" in lab("init", status=2).err
    assert [path.name for path in lab.folder.iterdir()] == ["tasks"]


def test_secrets_in_the_checkouts_deploy_folder_are_not_copied(lab, tmp_path, monkeypatch):
    source = tmp_path / "checkout"
    for name in ("deploy", "pipelines"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("deploy/concourse/.env", "deploy/resource/.env", "deploy/concourse/id_ed25519"):
        (source / name).write_text("hunter2")
    monkeypatch.setattr(shipped, "packaged", source.joinpath)
    stage.init(lab.folder)
    assert not any(b"hunter2" in content for content, _ in snapshot(lab.folder).values())
