"""A pack's requirements.txt, installed around the host's torch and kept as wheels for the next container."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from screentest.errors import BadInput, ServiceFailed
from screentest.experiment.limits import MAX_PROSE_BYTES
from screentest.host import tree
from screentest.host.cache import Cache, CacheEntry
from screentest.host.programs import run
from screentest.host.python import TORCH, Python
from screentest.masking import without_credentials
from screentest.store.files import id_of, read_text

log = logging.getLogger(__name__)
_PIP_SETTINGS = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_INPUT": "1", "PIP_ROOT_USER_ACTION": "ignore"}


def read_lines(path: Path, warnings: list[str], parents: tuple[Path, ...] = ()) -> Iterator[str]:
    """Leave out pip's options, since another index is how a pack brings another torch."""
    if path.resolve() in parents or not (parents or path.exists()):
        return
    for line in read_text(path, MAX_PROSE_BYTES).replace("\\\n", "").split("\n"):
        line = re.sub(r"^(-e|--editable)[\s=]*", "", re.sub(r"(^|\s)#.*|\s--hash[\s=]\S+", "", line).strip())
        if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*([^\s\0][^\0]*)", line):
            yield from read_lines(path.parent / included[1], warnings, (*parents, path.resolve()))
        elif line.startswith("-"):
            warnings.append(f"`{without_credentials(line)}` in {path.name} is passed over: pip's own settings hold.")
        elif line:
            yield line


def _name_and_version(wheel: str) -> tuple[str, str]:
    name, version, *_ = [*wheel.split("-"), ""]
    return canonicalize_name(name), version


class Requirements:
    def __init__(self, lines: list[str], entry: CacheEntry, python: Python, cache: Cache, warnings: list[str]) -> None:
        self._entry, self._python, self._cache, self._warnings = entry, python, cache, warnings
        self._named: list[Requirement] = []
        self._addresses: dict[str, Path] = {}
        """Each URL or path has a folder for its wheel."""
        for line in lines:
            requirement = None
            with suppress(InvalidRequirement):
                requirement = None if re.fullmatch(r"\S+\.whl", line) and "@" not in line else Requirement(line)
            if requirement and not python.applies(requirement):
                continue
            name = canonicalize_name(requirement.name) if requirement else _name_and_version(line.split("/")[-1])[0]
            if name in TORCH:
                has = python.versions.get(name)
                if not (has and requirement and not requirement.url and requirement.specifier.contains(has, True)):
                    warnings.append(
                        f"it asks for {without_credentials(line)}; the host's {name} stays {has or 'absent'}."
                    )
            elif requirement and not requirement.url:
                self._named.append(requirement)
            else:
                self._addresses[line] = cache.wheels / id_of([entry.record.key.commit, line])

    def _wheels(self) -> dict[Path, Requirement]:
        """Map the wheel that each address gave to the requirement that it meets."""
        paths = (path for folder in self._addresses.values() for path in folder.glob("*.whl"))
        return {path: Requirement("==".join(_name_and_version(path.name))) for path in paths}

    def unmet(self) -> list[str]:
        unfetched = [without_credentials(line) for line, folder in self._addresses.items() if not folder.exists()]
        return unfetched + self._python.closure([*self._named, *self._wheels().values()])[1]

    def _pip(self, scratch: Path, *arguments: str | Path) -> None:
        run("pip", [*self._python.pip, *arguments], scratch, _PIP_SETTINGS)

    def _pins(self) -> dict[str, str]:
        """Pin torch, and the libraries that it must have at one exact version, some by way of cuda-toolkit."""
        names, waiting = {*TORCH}, self._python.requires("torch")
        while waiting:
            name = canonicalize_name((needed := waiting.pop()).name)
            if name not in names and any(clause.operator == "==" for clause in needed.specifier):
                names.add(name)
                waiting += self._python.requires(name, needed.extras)
        return {name: version for name, version in self._python.versions.items() if name in names}

    def _install(self, scratch: Path) -> bool:
        """Install the requirements, and return whether the kept wheels were enough."""
        pins, plan = self._pins(), scratch / "plan.json"
        (scratch / "pins.txt").write_text("".join(f"{name}=={version}\n" for name, version in pins.items()))
        wheels = [path for path, requirement in self._wheels().items() if requirement.name not in TORCH]
        command: list[str | Path] = ["install", "-c", "pins.txt", "--find-links", self._cache.wheels.as_uri()]
        command += [*map(str, self._named), *wheels]
        try:
            self._pip(scratch, *command, "--dry-run", "--report", plan, "--no-index")
            command.append("--no-index")
        except ServiceFailed:
            try:
                self._pip(scratch, *command, "--dry-run", "--report", plan)
            except ServiceFailed as error:
                held = ", ".join(f"{name} {pins[name]}" for name in TORCH if name in pins)
                raise ServiceFailed(
                    f"its requirements cannot be installed{held and f' beside {held}'}: {error}"
                ) from None
        # A pin does not stop another build of the same version, which a dependency can name by URL.
        planned = {canonicalize_name(item["metadata"]["name"]) for item in json.loads(plan.read_bytes())["install"]}
        if replaced := sorted(planned & pins.keys()):
            raise BadInput(f"its requirements would replace the host's {', '.join(replaced)}. Pin another commit.")
        self._pip(scratch, *command)
        self._python.survey()
        return "--no-index" in command

    def _keep_wheels(self, scratch: Path) -> None:
        """Keep a wheel even of what was installed already, since the next container may lack it."""
        names = self._python.closure([*self._named, *self._wheels().values()])[0]
        held = {_name_and_version(path.name) for path in [*self._cache.wheels.glob("*.whl"), *self._wheels()]}
        lacking = ["==".join(pin) for name in sorted(names) if (pin := (name, self._python.versions[name])) not in held]
        batches = [lacking] if lacking else []
        while batches:
            try:
                self._pip(scratch, "wheel", "--no-deps", "--wheel-dir=kept", *(batch := batches.pop()))
            except ServiceFailed:
                if len(batch) > 1:
                    batches += [[pin] for pin in batch]
                else:
                    self._warnings.append(f"no wheel of {batch[0]} could be kept, so sync cannot restore it offline.")
        for path in scratch.glob("kept/*.whl"):
            path.replace(self._cache.wheels / path.name)

    def meet(self, is_new: bool) -> bool:
        """Meet the requirements, and return whether anything was installed."""
        if not (unmet := self.unmet()) and not is_new:
            return False
        self._cache.wheels.mkdir(parents=True, exist_ok=True)
        with self._cache.scratch() as scratch:
            for line, folder in self._addresses.items():
                if not folder.exists():
                    work = tree.copy(self._entry.folder, scratch / f"{folder.name}-source")  # pip builds in place
                    self._pip(work, "wheel", "--no-deps", f"--wheel-dir={scratch / folder.name}", line)
                    if (scratch / folder.name).exists():
                        (scratch / folder.name).rename(folder)
            if unmet:
                log.info("Installing %s into %s ...", ", ".join(unmet), self._python.path)
                if self._install(scratch) and not is_new:
                    return True
            self._keep_wheels(scratch)
        return bool(unmet)
