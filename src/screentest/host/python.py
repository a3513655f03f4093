"""ComfyUI's Python, which is seldom ours, and what is installed in it."""

import json
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from screentest.errors import BadInput
from screentest.host.programs import answer

TORCH = ("torch", "torchvision", "torchaudio")
_ENVIRONMENTS = (".venv", "venv", "../.venv", "../venv")
_USUAL = (
    *(f"{folder}/{program}" for folder in _ENVIRONMENTS for program in ("bin/python", "Scripts/python.exe")),
    "../python_embeded/python.exe",  # of the portable build for Windows, which spells it so
)
# Reads metadata only: importing torch would take seconds.
_SURVEY = """
import sys
sys.path[:] = filter(None, sys.path)
import importlib.metadata, json, platform, sysconfig
found = [(m["Name"], m["Version"], m.get_all("Requires-Dist") or [])
         for m in (d.metadata for d in importlib.metadata.distributions()) if m and m["Name"]]
print(json.dumps([platform.python_version(), sysconfig.get_config_var("SOABI"), found[::-1]]))
"""


class Python:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.survey()

    def survey(self) -> None:
        done = answer(self.path, "-c", _SURVEY)
        try:
            self._version, self._tag, found = json.loads(done.stdout.splitlines()[-1])
        except (ValueError, IndexError):
            raise BadInput(f"{self.path} does not run as a Python. Name ComfyUI's with --python.") from None
        self.versions: dict[str, str] = {canonicalize_name(name): version for name, version, _ in found}
        self._requires = {canonicalize_name(name): requires for name, _, requires in found}

    @property
    def abi(self) -> str:
        return f"{self._tag} torch {self.versions.get('torch')}"

    @property
    def pip(self) -> list[str | Path]:
        """An environment that uv made has no pip of its own."""
        if "pip" in self.versions:
            return [self.path, "-m", "pip"]
        return [sys.executable, "-m", "pip", "--python", self.path]

    def applies(self, requirement: Requirement, extras: Iterable[str] = ()) -> bool:
        short = ".".join(self._version.split(".")[:2])
        facts = {"python_version": short, "python_full_version": self._version}
        marker = requirement.marker
        return not marker or any(marker.evaluate({**facts, "extra": extra}) for extra in ("", *extras))

    def requires(self, name: str, extras: Iterable[str] = ()) -> list[Requirement]:
        found = []
        for line in self._requires.get(canonicalize_name(name), []):
            with suppress(InvalidRequirement):
                found.append(Requirement(line))
        return [requirement for requirement in found if self.applies(requirement, extras)]

    def closure(self, requirements: Iterable[Requirement]) -> tuple[set[str], list[str]]:
        """Return the installed packages that these lead to, short of torch, and the requirements that are not met."""
        waiting, seen, names, unmet = list(requirements), set(), set[str](), []
        while waiting:
            requirement = waiting.pop()
            name = canonicalize_name(requirement.name)
            if requirement in seen or (name in TORCH and name in self.versions):
                continue
            seen.add(requirement)
            if name in self.versions and requirement.specifier.contains(self.versions[name], prereleases=True):
                names.add(name)
                waiting += self.requires(name, requirement.extras)
            else:
                unmet.append(f"{name}{requirement.specifier}")
        return names, sorted(set(unmet))


def find(comfyui: Path, given: str | None) -> Python:
    """A Python that was not named must have torch, or we might install into a stranger."""
    if given:
        return Python(Path(shutil.which(given) or given).absolute())  # not resolved, which would leave a venv
    usual = [str(comfyui / path) for path in _USUAL]
    for path in dict.fromkeys(filter(None, map(shutil.which, [*usual, "python", "python3"]))):
        with suppress(BadInput):
            if "torch" in (python := Python(Path(path).absolute())).versions:
                return python
    raise BadInput(f"no Python with torch is in {comfyui}/.venv or venv, or on the PATH. Name ComfyUI's with --python.")
