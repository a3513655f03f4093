"""A lab's repository, and single steps of the shipped pipelines in the folders that Concourse would give them.

The tests spell out which step follows which: nothing here runs a pipeline.
"""

import json
import os
import re
import subprocess
import sys
import uuid
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile

import yaml

from tests.support.commands import ROOT, Outcome, wait_until
from tests.support.forked import CONTEXT, run_main

AUTHOR = ["-c", "user.name=lab", "-c", "user.email=lab@localhost", "-c", "commit.gpgsign=false"]


def git(folder, *arguments):
    return subprocess.check_output(["git", *AUTHOR, *map(str, arguments)], cwd=folder, text=True).strip()


def _steps(value):
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _steps(child)


class Forge:
    def __init__(self, folder, lab):
        """The lab's folder becomes a checkout."""
        self.lab, self.remote, self._folder, self._numbers = lab, folder / "remote.git", folder, count()
        git(folder, "init", "-q", "--bare", "-b", "main", self.remote)
        git(self.remote, "config", "uploadpack.allowFilter", "true")
        git(lab.folder, "init", "-q", "-b", "main")
        git(lab.folder, "remote", "add", "origin", self.remote)
        lab.write(".gitignore", ".screentest\n")
        self.push()
        self.from_scratch = False
        """Whether the resource's executables are started as Concourse starts them, which is slow."""
        self.meanwhile = lambda said: None
        """Runs beside each call of the resource, and can read what it has said so far."""
        self.kill_when = None
        """A call of the resource that begins while this is set is killed once it holds."""
        self.programs = []
        self.files = ROOT
        """The pipelines and tasks are read from here."""
        self.vars = {
            **yaml.safe_load((ROOT / "pipelines/vars.yml").read_text()),
            "repository": self.remote.as_uri(),
            "git_private_key": "a key that file:// does not ask for",
            "immich_api_key": "unused",
            "news": "",
            "retry": "none",
        }

    def git(self, *arguments):
        return git(self.lab.folder, *arguments)

    def branch(self, name, start="main"):
        self.git("checkout", "-q", "-B", name, start)

    def push(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Work")
        self.git("push", "-qf", "origin", "HEAD")

    def show(self, name):
        return git(self.remote, "show", name)

    def results(self):
        return git(self.remote, "-c", "core.quotePath=false", "ls-tree", "-r", "--name-only", "results").splitlines()

    def refuse(self, refs):
        """From now on the remote takes no push to these, as if they were protected."""
        (hook := self.remote / "hooks/update").parent.mkdir(exist_ok=True)
        hook.write_text(f'#!/bin/sh\ncase "$1" in {refs}) echo protected; exit 1;; esac\n')
        hook.chmod(0o755)

    def over_ssh(self):
        """Reaches the remote through an `ssh` that runs its command here. Returns a count of the connections."""
        (calls := (folder := self.folder()) / "calls").touch()
        (folder / "ssh").write_text(f'#!/bin/sh\necho >> {calls}\nfor last; do :; done\nexec sh -c "$last"\n')
        (folder / "ssh").chmod(0o755)
        self.programs.insert(0, str(folder))
        self.vars["repository"] = f"git@forge.invalid:{self.remote}"
        return lambda: len(calls.read_text())

    def edit_results(self, files, branch="results"):
        """Commits by hand to the results branch. Each value is a text, or fields to set in the record."""
        git(self._folder, "clone", "-q", "-b", branch, self.remote, clone := self.folder())
        for name, content in files.items():
            (path := clone / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else json.dumps(json.loads(path.read_text()) | content))
        git(clone, "add", "-A")
        git(clone, "commit", "-qm", "Edit")
        git(clone, "push", "-q")

    def folder(self):
        (folder := self._folder / f"build-{next(self._numbers)}").mkdir()
        return folder

    def build(self, branch=None):
        return Build(self, branch)


class Build:
    """Of the branch's instance or, without one, of the base pipeline."""

    def __init__(self, forge, branch):
        self.forge, self.branch, self.artifacts = forge, branch, {}
        self.source = {}
        """These keys are added to the source of every resource."""
        self.url = f"http://ci.invalid/builds/{uuid.uuid4().hex}"
        file = "branch-pipeline-template.yml" if branch else "pipelines/base.yml"
        self._pipeline = yaml.safe_load((forge.files / file).read_text())

    def _filled(self, fields):
        known = {**self.forge.vars, "branch": self.branch}
        return {
            name: known[var[1]] if (var := re.fullmatch(r"\(\((\w+)\)\)", str(value))) else value
            for name, value in fields.items()
        }

    def _step(self, kind, name):
        return next(step for step in _steps(self._pipeline["jobs"]) if step.get(kind) == name)

    def _mounted(self, names):
        folder = self.forge.folder()
        for name in names:
            subprocess.check_call(["cp", "-a", self.artifacts[name], folder / name])
        return folder

    def clone(self, name, branch):
        """As the git resource leaves it: one branch, detached, with main beside it."""
        folder = self.artifacts[name] = self.forge.folder() / name
        git(folder.parent, "clone", "-q", "--single-branch", "-b", branch, self.forge.remote, folder)
        git(folder, "checkout", "-q", "--detach")
        git(folder, "fetch", "-q", "origin", "main:main")

    def lock(self, url):
        self.artifacts["gpu"] = self.forge.folder()
        (self.artifacts["gpu"] / "metadata").write_text(f"{url}\n")

    def task(self, name, status=0, background=False):
        step = self._step("task", name)
        task = yaml.safe_load((self.forge.files / step["file"].removeprefix("main/")).read_text())
        assert task["run"]["path"] == "screentest"
        if {"name": "branches"} in task.get("inputs", []) and "branches" not in self.artifacts:
            self.get("branches", self.check("branches").json[0])
        folder = self._mounted(each["name"] for each in task.get("inputs", []))
        for each in task.get("outputs", []):
            self.artifacts[each["name"]] = folder / each["name"]
            self.artifacts[each["name"]].mkdir(exist_ok=True)
        unset = dict.fromkeys(task.get("params") or (), "")  # Concourse gives a task these as empty variables.
        options = {"env": unset | self._filled(step.get("params", {})), "cwd": folder}
        if background:
            return self.forge.lab.start(*task["run"]["args"], **options)
        return self.forge.lab(*task["run"]["args"], status=status, **options)

    def call(self, executable, resource, *arguments, status=0, **request):
        source = next(each["source"] for each in self._pipeline["resources"] if each["name"] == resource)
        env = {
            **os.environ,
            "PATH": os.pathsep.join([*self.forge.programs, str(Path(sys.executable).parent), os.environ["PATH"]]),
            "TMPDIR": str(self.forge.remote.parent),
            "BUILD_URL": self.url,
            "BUILD_PIPELINE_INSTANCE_VARS": json.dumps({"branch": self.branch}),
        }
        request = json.dumps({"source": self._filled(source) | self.source, **request})
        if self.forge.from_scratch:
            command = [ROOT / "deploy/resource" / executable, *arguments]
            done = subprocess.run(command, input=request, capture_output=True, text=True, env=env, cwd="/")
            return Outcome(done.stdout, done.stderr).expect(done.returncode, status)
        with NamedTemporaryFile() as out, NamedTemporaryFile() as err:
            settings = [executable, *map(str, arguments)], "/", env, out.name, err.name, request
            process = CONTEXT.Process(target=run_main, args=settings, daemon=True)
            kill_when = self.forge.kill_when
            process.start()
            if kill_when:
                wait_until(kill_when)
                process.kill()
            self.forge.meanwhile(Path(err.name).read_text)
            process.join(240)
            process.kill()
            return Outcome(out.read().decode(), err.read().decode()).expect(process.exitcode, status)

    def check(self, resource, version=None, status=0):
        return self.call("check", resource, status=status, **({"version": version} if version else {}))

    def get(self, resource, version):
        self.artifacts[resource] = self.forge.folder()
        return self.call("in", resource, self.artifacts[resource], version=version)

    def _put(self, step, status):
        request = {"params": self._filled(step["params"])} if "params" in step else {}
        return self.call(
            "out", step.get("resource", step["put"]), self._mounted(step["inputs"]), status=status, **request
        )

    def put(self, name, status=0):
        return self._put(self._step("put", name), status)

    def acquire(self, *names, status=0):
        said = self._put({**self._step("put", "gpu"), "params": {"acquire": names}}, status)
        if status:
            return None
        self.get("gpu", said.json["version"])
        return (self.artifacts["gpu"] / "metadata").read_text()

    def put_errored(self, name):
        return self._put(self._step("put", name)["on_error"], 0)

    def hook(self, name, job="run-changed-workflows"):
        return self._put(next(each for each in self._pipeline["jobs"] if each["name"] == job)[name], 0)

    def publish(self, after="plan"):
        step = self._step("task", after)
        return self._put(step.get("ensure") or step["on_failure"], 0)

    def plan(self, status=0):
        """Returns the values of the `across` that takes the lock."""
        self.clone("experiment", self.branch)
        self.said = self.task("plan", status)
        self.publish()
        return None if status else json.loads((self.artifacts["plan"] / "locks.json").read_text())

    def render(self, url, status=0):
        self.lock(url)
        self.said = self.task("render", status)
        self.publish()

    def compare(self, status=0):
        self.said = self.task("compare", status)
        self.publish()
