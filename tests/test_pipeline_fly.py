import os
import re
import shutil
import subprocess

import pytest
import yaml

from tests.support.commands import ROOT
from tests.support.fly import ScriptedFly

BUILDS = 'builds -p experiments/branch:"feature/x"'
CLAIM = (  # as the pool resource words it
    "claiming: rtx3090\nBuild URL: http://127.0.0.1:8080/teams/doctor/pipelines/experiments"
    "/jobs/run-changed-workflows/builds/1?vars.branch=%22feature%2Fx%22 "
)


def git(folder, *arguments):
    return subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def fly(tmp_path, monkeypatch):
    fly = ScriptedFly(tmp_path / "bin")
    monkeypatch.setenv("PATH", f"{fly.folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("FLY_HOME", str(tmp_path))
    monkeypatch.setenv("FLY_TARGET", "lab")
    return fly


@pytest.fixture
def origin(lab, tmp_path, monkeypatch):
    for name in ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"):
        monkeypatch.setenv(name, "someone")
    monkeypatch.delenv("SCREENTEST_REPOSITORY", raising=False)
    git(tmp_path, "init", "--bare", "-b", "main", "origin.git")
    git(tmp_path, "clone", "origin.git", lab.folder)
    return tmp_path / "origin.git"


@pytest.fixture
def claim(lab, origin, host, tmp_path):
    def claim(message=CLAIM):
        lab("pipeline", "add-gpu", "rtx3090", host.url)
        git(tmp_path, "clone", "-b", "gpu-locks", origin, "pool")
        git(tmp_path / "pool", "mv", "gpus/unclaimed/rtx3090", "gpus/claimed")
        git(tmp_path / "pool", "commit", "-m", message)
        git(tmp_path / "pool", "push")

    return claim


def findings(lab, status=1):
    return {(f["kind"], f["subject"]): f for f in lab("pipeline", "doctor", "--json", status=status).json["findings"]}


@pytest.fixture
def _sound(lab, fly, origin):
    """Main has the lab's files, the base pipeline was set from them, and only sound instances are left."""
    lab("init")
    for arguments in ("checkout -B main", "add -A", "commit -m Lab", "push origin main"):
        git(lab.folder, *arguments.split())
    values = yaml.safe_load((lab.folder / "pipelines/vars.yml").read_text())
    base = yaml.safe_dump(yaml.safe_load((lab.folder / "pipelines/base.yml").read_text()), default_style='"')
    base = re.sub(r"\(\((\w+)\)\)", lambda var: values.get(var[1], var[0]), base)
    rows = [row for row in fly.replies["pipelines --json"]["out"] if row["id"] <= 6]
    fly.answer({"pipelines --json": {"out": rows}, "get-pipeline -p screentest": {"out": base}})


@pytest.mark.skipif(not shutil.which("fly"), reason="fly is not on the PATH")
@pytest.mark.parametrize(
    ("file", "more"), [("pipelines/base.yml", []), ("branch-pipeline-template.yml", ["-vbranch=x"])]
)
def test_the_real_fly_accepts_the_pipelines(file, more):
    command = ["fly", "validate-pipeline", "--strict", "-c", file, "-l", "pipelines/vars.yml", *more]
    subprocess.run(command, cwd=ROOT, check=True)


def test_set_refuses_placeholders_and_faults_then_sets_and_unpauses(lab, fly):
    lab("init")
    values, task = lab.folder / "pipelines/vars.yml", lab.folder / "tasks/render.yml"
    task.rename(task.with_suffix(".old"))
    refused = lab("pipeline", "set", status=2).err
    assert all(word in refused for word in ("render.yml", " repository is", "image_repository is", "immich_url is"))
    assert fly.calls == []

    task.with_suffix(".old").rename(task)
    values.write_text(values.read_text().replace("example.org", "lab.test"))
    assert "unchanged" in lab("pipeline", "set", "--target", "other").out
    files = ["-c", str(values.with_name("base.yml")), "-l", str(values)]
    assert fly.calls == [
        ["-t", "other", "set-pipeline", "--non-interactive", "-p", "screentest", *files],
        ["-t", "other", "unpause-pipeline", "-p", "screentest"],
    ]


@pytest.mark.parametrize("branch", ["feature/x", "1.10", "true", "größe"])
def test_trigger_quotes_the_branch(lab, fly, branch):
    job = f'experiments/branch:"{branch}"/run-changed-workflows'
    assert f"fly -t lab watch -j '{job}' -b 1" in lab("pipeline", "trigger", branch).out
    assert fly.calls[-1] == ["-t", "lab", "trigger-job", "-j", job]


def test_trigger_watches_the_build_of_the_job_asked_for(lab, fly):
    assert "succeeded" in lab("pipeline", "trigger", "feature/x", "--watch").out
    started = fly.replies['trigger-job -j experiments/branch:"true"/run-changed-workflows']
    job = 'experiments/branch:"true"/archive'
    fly.answer({f"trigger-job -j {job}": started, f"watch -j {job} -b 1": fly.replies["ABORTED"]})
    assert "aborted" in lab("pipeline", "trigger", "true", "--job", "archive", "--watch", status=3).out


@pytest.mark.parametrize(("branch", "said"), [("featur/x", "Did you mean feature/x?"), ("by-hand", "unpause-pipeline")])
def test_trigger_starts_no_build_that_cannot_run(lab, fly, branch, said):
    assert said in lab("pipeline", "trigger", branch, status=2).err
    assert [call[2] for call in fly.calls] == ["pipelines"]


@pytest.mark.parametrize(
    ("reply", "status", "said"),
    [("LOGGED OUT", 2, "fly -t lab login"), ("NO SUCH TARGET", 2, "login -c URL"), ("DOWN", 3, "cannot reach lab")],
)
def test_trouble_with_fly_comes_with_its_fix(lab, fly, reply, status, said):
    fly.answer({"pipelines --json": fly.replies[reply]})
    assert said in lab("pipeline", "trigger", "true", status=status).err


def test_without_fly(lab):
    assert "not on the PATH" in lab("pipeline", "doctor", status=2, env={"PATH": str(lab.folder)}).err


def test_the_only_target_needs_no_naming(lab, fly, tmp_path, monkeypatch):
    monkeypatch.delenv("FLY_TARGET")
    assert "no target yet" in lab("pipeline", "trigger", "true", status=2).err
    (tmp_path / ".flyrc").write_text("targets:\n  home: {team: main}\n")
    lab("pipeline", "trigger", "true")
    assert fly.calls[-1][:2] == ["-t", "home"]
    (tmp_path / ".flyrc").write_text("targets:\n  home: {team: main}\n  work: {team: main}\n")
    assert "home, work" in lab("pipeline", "trigger", "true", status=2).err


def test_doctor_names_each_fault_and_changes_nothing(lab, fly, origin, claim):
    claim()
    before = git(origin, "show-ref")
    found = findings(lab)
    assert set(found) == {
        ("baked_secret", "screentest"),
        ("baked_secret", 'experiments/branch:"adopted"'),
        ("wrong_parent", 'experiments/branch:"adopted"'),
        ("leftover_vars", 'experiments/branch:"by-hand"'),
        ("no_parent", 'experiments/branch:"by-hand"'),
        ("look_alike", "experiments/branch:1.1"),
        ("look_alike", "experiment-19"),
        ("paused", 'experiments/branch:"by-hand"'),
        ("stale_lock", "lock rtx3090"),
        ("no_lab_files", "The branch main"),
    }
    assert "supplies: immich_url." in found["leftover_vars", 'experiments/branch:"by-hand"']["problem"]
    text = lab("pipeline", "doctor", status=1).out
    assert "\n  fly -t lab archive-pipeline -p experiments/branch:1.1\n" in text
    assert "hunter2" not in text + str(found)
    assert {call[2] for call in fly.calls} == {"pipelines", "jobs", "get-pipeline", "builds", "workers", "resources"}
    assert git(origin, "show-ref") == before
    assert not lab.store.exists()


@pytest.mark.usefixtures("_sound")
def test_doctors_command_frees_a_stale_lock(lab, fly, claim, tmp_path):
    claim()
    [stale] = findings(lab).values()
    subprocess.run(["sh", "-c", *stale["mend"]], check=True, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert findings(lab, status=0) == {}


@pytest.mark.usefixtures("_sound")
def test_the_lock_of_a_running_build_is_not_stale(lab, fly, claim):
    claim()
    fly.replies[f"{BUILDS} --count 500 --json"]["out"][0]["status"] = "started"
    fly.answer({'get-pipeline -p experiments/branch:"true"': fly.replies["NOT FOUND"]})  # archived just now
    assert findings(lab, status=0) == {}


@pytest.mark.parametrize("message", [CLAIM, "taken by hand"])
@pytest.mark.usefixtures("_sound")
def test_a_lock_whose_build_cannot_be_told_is_named_with_its_age(lab, fly, claim, message):
    claim(message)
    fly.answer({f"{BUILDS} --count 500 --json": fly.replies["NOT FOUND"]})
    assert "held for 0 h" in findings(lab)["unknown_lock", "lock rtx3090"]["problem"]


@pytest.mark.usefixtures("_sound")
def test_doctor_fails_a_lab_in_which_nothing_can_run(lab, fly, origin, host):
    lab("pipeline", "add-gpu", "rtx3090", host.url)
    assert findings(lab, status=0) == {}

    fly.replies["workers --json"]["out"][0]["state"] = "stalled"
    fly.replies["resources -p"]["out"][0]["build"]["status"] = "errored"
    parent, other = fly.replies["jobs -p screentest --json"]["out"]
    parent["finished_build"]["status"], other["paused"] = "failed", True
    fly.answer()
    host.intercept = lambda handler, *_: handler.hang_up()
    git(origin, "config", "receive.unpackLimit", "not a number")  # which stops a push, and no fetch
    found = findings(lab)
    kinds = {"no_worker", "stalled_worker", "failing_check", "last_build", "paused", "host_down", "cannot_push"}
    assert {kind for kind, _ in found} == kinds
    assert "not in a git directory" in found["last_build", "screentest/set-branch-pipelines"]["problem"]


def test_doctor_on_a_lab_that_is_not_set_up(lab, fly, origin):
    fly.answer({"pipelines --json": {"out": "[]"}})
    assert [kind for kind, _ in findings(lab)] == ["no_lab_files", "no_base", "no_gpu"]
    shutil.rmtree(origin)
    assert [kind for kind, _ in findings(lab)] == ["no_base", "locks_unread"]


def test_add_gpu(lab, origin):
    lab("pipeline", "add-gpu", "rtx3090", "gpu1:8188/")
    assert "own container" in lab("pipeline", "add-gpu", "b", "http://localhost:8188", "--repository", origin).err
    assert git(origin, "show", "gpu-locks:gpus/unclaimed/rtx3090") == "http://gpu1:8188\n"


@pytest.mark.parametrize("url", ["http://me:hunter2@gpu1", "http://gpu1?token=hunter2", "ftp://me:hunter2@gpu1"])
def test_add_gpu_keeps_credentials_out_of_git(lab, origin, url):
    assert "hunter2" not in lab("pipeline", "add-gpu", "a", url, status=2).err
    assert git(origin, "for-each-ref") == ""
