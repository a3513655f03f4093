"""Concourse's own client, which holds the login."""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from screentest.concourse.documents import read_document
from screentest.errors import BadInput, ServiceFailed
from screentest.masking import without_credentials

_TIMEOUT_S = 120
_PULL_TIMEOUT_S = 900  # A check may first have to pull the image.
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class NotFound(ServiceFailed):
    pass


def pipeline_ref(name: str, instance_vars: Mapping[str, object] | None = None) -> str:
    """Fly reads each value as YAML, where 1.10 and true are no text unless they are quoted."""
    pairs = (
        (key if re.fullmatch(r"[\w-]+", key) else f'"{key}"') + ":" + json.dumps(value, ensure_ascii=False)
        for key, value in (instance_vars or {}).items()
    )
    return f"{name}/{','.join(pairs)}" if instance_vars else name


def _targets() -> dict[Any, Any]:
    flyrc = Path(os.environ.get("FLY_HOME") or Path.home()) / ".flyrc"
    known = read_document(flyrc).get("targets") if flyrc.is_file() and flyrc.stat().st_size else None
    return known if isinstance(known, dict) else {}


@dataclass(frozen=True)
class Login:
    url: str
    team: str


@dataclass(frozen=True)
class Fly:
    target: str

    def _no_such_target(self) -> BadInput:
        return BadInput(f"fly has no target {self.target}. Log in: {self.command('login', '-c', 'URL')}")

    def login(self) -> Login:
        if not (known := _targets().get(self.target)):
            raise self._no_such_target()
        return Login(without_credentials(str(known.get("api"))), str(known.get("team") or "main"))

    def command(self, *arguments: str) -> str:
        """Write out the command for a person to paste into a shell."""
        return shlex.join(["fly", "-t", self.target, *arguments])

    def _call(self, *arguments: str, timeout_s: int = _TIMEOUT_S) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                ["fly", "-t", self.target, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=timeout_s,
            )
        except subprocess.TimeoutExpired:
            raise ServiceFailed(f"fly {arguments[0]} did not end in {timeout_s} s. Is Concourse running?") from None

    def log_of(self, build_id: int) -> str:
        """The build must have ended."""
        return _COLOUR.sub("", self._call("watch", "-b", str(build_id)).stdout)

    def check(self, resource: str) -> bool:
        """Has Concourse look at the resource now, and returns whether that went well."""
        return not self._call("check-resource", "-r", resource, timeout_s=_PULL_TIMEOUT_S).returncode

    def run(self, *arguments: str) -> str:
        if not (done := self._call(*arguments)).returncode:
            return done.stdout
        said = without_credentials(" ".join(_COLOUR.sub("", done.stderr).split()))
        if "unknown target" in said:
            raise self._no_such_target()
        if "not authorized" in said:
            raise BadInput(f"fly is logged out of {self.target}. Log in: {self.command('login')}")
        if "could not reach" in said:
            raise ServiceFailed(f"fly cannot reach {self.target}. Start Concourse, or see its URL in `fly targets`.")
        raise (NotFound if "not found" in said else ServiceFailed)(f"fly {arguments[0]} failed: {said}")

    def rows(self, *arguments: str) -> list[dict[str, Any]]:
        try:
            return json.loads(self.run(*arguments, "--json")) or []
        except ValueError:
            raise ServiceFailed(f"fly {arguments[0]} did not print JSON. Update it: {self.command('sync')}") from None

    def watch(self, job: str, build: str) -> int:
        """Stream the log. Return 0 if the build succeeded, 1 if it failed, and more if it errored or was aborted."""
        return subprocess.call(["fly", "-t", self.target, "watch", "-j", job, "-b", build], stdin=subprocess.DEVNULL)


def open_fly(target: str | None) -> Fly:
    if not shutil.which("fly"):
        raise BadInput("fly is not on the PATH. Download it from the foot of your Concourse's web page.")
    if target := target or os.environ.get("FLY_TARGET"):
        return Fly(target)
    if not (known := _targets()):
        raise BadInput("fly has no target yet. Log in: fly -t lab login -c URL")
    if len(known) > 1:
        raise BadInput(f"fly has several targets. Choose with --target or FLY_TARGET: {', '.join(map(str, known))}.")
    return Fly(str(next(iter(known))))
