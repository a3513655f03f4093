"""Runs the real command in a lab's folder."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

import pytest

from tests.support.forked import CONTEXT, run_main

ROOT = Path(__file__).parents[2]


def shared(path):
    """Other people's files, which lie beside the checkout or nowhere."""
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"{path} is not beside this checkout")
    return found


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


@dataclass
class Outcome:
    out: str
    err: str

    def expect(self, status, wanted):
        assert status == wanted, self.err + self.out[:2000]
        assert "Traceback" not in self.err
        return self

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is not strict JSON"))

    def renders(self, *keys):
        """The given keys of each render, by arm."""
        return {r["arm"]: r[keys[0]] if len(keys) == 1 else tuple(r[k] for k in keys) for r in self.json["renders"]}


class Lab:
    def __init__(self, folder):
        self.folder = folder
        self.store = folder / ".screentest"
        self._started = []
        folder.mkdir()

    def start(self, *arguments, env=None, cwd=None):
        process = subprocess.Popen(
            [sys.executable, "-m", "screentest", *map(str, arguments)],
            cwd=cwd or self.folder,
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._started.append(process)
        return process

    def finish(self, process, status=0, seconds=240):
        return Outcome(*process.communicate(timeout=seconds)).expect(process.returncode, status)

    def __call__(self, *arguments, status=0, env=None, cwd=None):
        with NamedTemporaryFile("r") as out, NamedTemporaryFile("r") as err:
            environment = {**os.environ, **(env or {})}
            settings = list(map(str, arguments)), cwd or self.folder, environment, out.name, err.name
            process = CONTEXT.Process(target=run_main, args=settings)
            process.start()
            process.join(240)
            process.kill()
            return Outcome(out.read(), err.read()).expect(process.exitcode, status)

    def close(self):
        for process in self._started:
            if process.poll() is None:
                process.kill()
                process.communicate()

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def experiment(self, front_matter="", name="trial", prose="The variant is harmless.", **workflows):
        self.write(f"{name}/EXPERIMENT.md", f"---\n{front_matter}\n---\n{prose}\n" if front_matter else prose)
        for stem, graph in workflows.items():
            self.write(f"{name}/{stem}.api.json", graph)
        return name

    def records(self):
        return [json.loads(path.read_text()) for path in self.store.glob("renders/*/*/render.json")]
