"""`lab up` as far as it goes without a Concourse, and `init --upgrade`."""

import shutil

import pytest
import yaml

from screentest.lab.setup.shipped import RELEASED
from tests.support.commands import ROOT
from tests.support.dial import dialled
from tests.support.forge import git

pytestmark = pytest.mark.usefixtures("_without_docker")
ANSWERS = "--image", "lab.test/screentest:1", "--gpu", "rtx3090=gpu1:8188"
TEMPLATE, VARS = "branch-pipeline-template.yml", "pipelines/vars.yml"


def up(lab, *arguments, **options):
    return lab("lab", "up", *arguments, "--json", status=1, **options).json


def left(said):
    return [chore["kind"] for chore in said["left"]]


def texts(lab):
    files = (path for path in lab.folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(lab.folder).as_posix(): path.read_bytes() for path in files}


def test_it_names_all_that_is_left_at_once_and_a_second_run_changes_nothing(forge, lab):
    assert left(up(lab)) == ["image_repository", "gpu", "concourse"]
    lab.write("notes.txt", "Mine, and not for main.")
    assert left(first := up(lab, *ANSWERS)) == ["concourse"]
    assert forge.show("gpu-locks:gpus/unclaimed/rtx3090") == "http://gpu1:8188"
    assert yaml.safe_load(forge.show(f"main:{VARS}"))["image_tag"] == "1"
    assert forge.git("status", "--short") == "?? notes.txt"
    before = texts(lab), git(forge.remote, "show-ref")
    assert up(lab) == first
    assert (texts(lab), git(forge.remote, "show-ref")) == before


def test_no_secret_is_shown_or_committed(forge, lab):
    said = lab("lab", "up", *ANSWERS, "--webhooks", "--notify", status=1, env={"SCREENTEST_NOTIFY": "json://hunter2"})
    forge.push()
    kept = list((lab.folder / ".screentest-secrets").glob("[!.]*"))
    assert {(path.name, path.stat().st_mode & 0o77) for path in kept} == {("git_private_key", 0), ("webhook_token", 0)}
    public = said.out + said.err + git(forge.remote, "log", "--all", "-p")
    assert not any(secret in public for secret in ("hunter2", *(max(p.read_text().split(), key=len) for p in kept)))
    assert yaml.safe_load(forge.show(f"main:{VARS}"))["secrets"] == ["git_private_key", "webhook_token", "notify_urls"]


def test_a_lab_that_runs_elsewhere_gets_no_second_concourse(forge, lab):
    forge.git("push", "origin", "main:results")
    before = git(forge.remote, "show-ref")
    assert "--target" in lab("lab", "up", *ANSWERS, status=2).err
    assert git(forge.remote, "show-ref") == before


def test_a_protected_main_gets_a_branch_to_merge(forge, lab):
    forge.refuse("refs/heads/main")
    assert left(up(lab, *ANSWERS)) == ["merge", "concourse"]
    git(forge.remote, "update-ref", "refs/heads/main", "screentest-setup")
    assert left(up(lab)) == ["concourse"]
    assert forge.git("status", "--short") == ""


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--image", "Not an image"], "--image"),
        (["--immich-url", "http://me:hunter2@immich"], "--immich-url"),
        (["--gpu", "a=http://me:hunter2@gpu1"], "no login"),
        (["--host-key", "SHA256:abc"], "ssh-ed25519"),
        (["--notify"], "SCREENTEST_NOTIFY"),
    ],
)
def test_an_unfit_answer_stops_it_before_it_writes(forge, lab, arguments, said):
    before, error = texts(lab), lab("lab", "up", *arguments, status=2).err
    assert (said in error, "hunter2" in error, texts(lab)) == (True, False, before)


def test_immich_can_be_left_out_and_put_back(lab):
    lab("init", "--no-immich")
    lab("pipeline", "lint")
    jobs = yaml.safe_load((lab.folder / TEMPLATE).read_text())["jobs"]
    assert [job["name"] for job in jobs] == ["run-changed-workflows", "compare"]
    assert not any(b"immich" in texts(lab)[name].lower() for name in (TEMPLATE, VARS))
    assert "--upgrade --immich" in lab("init", "--immich", status=2).err
    lab("init", "--upgrade", "--immich")
    lab("pipeline", "lint")
    assert texts(lab)[TEMPLATE] == (ROOT / TEMPLATE).read_bytes()


def test_a_lab_without_immich_comes_to_a_verdict(forge, lab, host):
    lab("init", "--no-immich")
    lab("pipeline", "add-gpu", "rtx3090", host.url)
    forge.push()
    forge.files = lab.folder
    forge.branch("soft")
    claim = "seeds: 5\nclaims: [{metric: look.sharpness, variant: lower}]"
    lab.experiment(claim, name="experiments/soft", baseline=dialled(), soft=dialled(soft="1"))
    forge.push()
    (build := forge.build("soft")).plan()
    build.render(host.url)
    build.compare()
    assert [row["state"] for row in lab("status", "--json").json["experiments"]] == ["confirmed"]


def edit(lab, name, old, new):
    text = (lab.folder / name).read_bytes().decode()
    assert old in text
    lab.write(name, text.replace(old, new))


@pytest.fixture(params=[["1a"], ["1a", "1b"]], ids=lambda releases: releases[-1])
def released(request, lab):
    for release in request.param:
        shutil.copytree(RELEASED / release, lab.folder, dirs_exist_ok=True)
    edit(lab, VARS, "example.org", "lab.test")
    return lab


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_upgrade_keeps_a_labs_settings_edits_and_line_endings(released, ending):
    edit(released, TEMPLATE, "icon: image-album", "icon: camera")
    edit(released, VARS, "# The settings", "---\n# Our settings")
    for name in (TEMPLATE, VARS):
        edit(released, name, "\n", ending)
    settings = yaml.safe_load(texts(released)[VARS])
    released("pipeline", "lint")
    assert "init --upgrade" in released("init").err
    released("init", "--upgrade")
    released("pipeline", "lint")
    wanted = (ROOT / TEMPLATE).read_text().replace("icon: image-album", "icon: camera").replace("\n", ending)
    assert texts(released)[TEMPLATE].decode() == wanted
    assert settings.items() < yaml.safe_load(texts(released)[VARS]).items()
    assert released("init", "--upgrade", "--json").json["upgraded"] == []


def test_a_conflict_is_shown_and_changes_nothing_until_it_is_marked(released):
    edit(released, "tasks/register.yml", "--push", "--push, --json")
    before = texts(released)
    assert all(words in released("init", "--upgrade", status=2).err for words in ("--push, --json", "--stalled"))
    assert texts(released) == before
    [conflict] = released("init", "--mark-conflicts", "--json", status=2).json["conflicts"]
    assert conflict.endswith("tasks/register.yml")
    assert "register.yml" in released("pipeline", "lint", status=2).err
    assert "still holds a conflict" in released("init", "--upgrade", status=2).err
