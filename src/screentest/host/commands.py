"""What the `host` commands do to one ComfyUI folder."""

import logging
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from screentest.errors import BadInput, ScreentestError, ServiceFailed
from screentest.git.repository import without_password
from screentest.host import gpu, manifest, python, tree
from screentest.host.cache import Cache, CacheEntry, CacheKey, CacheRecord
from screentest.host.installed import Installed, PackDrift
from screentest.host.manifest import OWN, ListedPack
from screentest.host.requirements import Requirements, read_lines
from screentest.host.supply import Supply, archs_of
from screentest.host.system import command_line, is_windows
from screentest.packaged import packaged
from screentest.store.files import id_of

log = logging.getLogger(__name__)


@dataclass
class PackState:
    name: str
    url: str
    path: Path
    commit: str | None
    changed: bool = False
    kernels: list[dict[str, Any]] = field(default_factory=list)
    drift: list[PackDrift] = field(default_factory=list)
    set_aside: Path | None = None
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    exit_status: int = 0


def _own_entry() -> CacheEntry:
    files = tree.checksums(folder := packaged("comfy_nodes"))
    key = CacheKey(commit=id_of(f"{name} {files[name]}" for name in files))
    return CacheEntry(folder, CacheRecord(key=key, files=files))


class ComfyFolder:
    def __init__(self, comfyui: Path, state: Path | None, given_python: str | None) -> None:
        self.comfyui = comfyui.absolute()
        self.custom_nodes = self.comfyui / "custom_nodes"
        self.state = (state or comfyui / "user/screentest").absolute()
        self.manifest_path = self.state / "packs.toml"
        if not comfyui.is_dir() or self.comfyui.name == "custom_nodes":
            raise BadInput(f"{comfyui} is not ComfyUI's folder. Give --comfyui the folder that holds custom_nodes.")
        if self.state.resolve().is_relative_to(self.custom_nodes.resolve()):
            raise BadInput(f"{self.state} would vanish with custom_nodes. Give --state a folder outside it.")
        self._given_python = given_python and (
            str(Path(given_python).absolute()) if Path(given_python).name != given_python else given_python
        )
        self._python = cache(lambda: python.find(self.comfyui, self._given_python or self._manifest().python))
        self._cache = Cache(self.state / "cache")
        self._supply = Supply(self._cache, self._python)

    def _manifest(self) -> manifest.Manifest:
        return manifest.read(self.manifest_path)

    def _listed(self) -> list[ListedPack]:
        """A manifest that is not there may be a volume that is not mounted, which must not pass for no drift."""
        if not self.manifest_path.exists():
            raise BadInput(f"{self.manifest_path} does not exist. `screentest host add` starts it; --state moves it.")
        return self._manifest().packs

    def unlisted(self) -> list[str]:
        names = {path.name for path in self.custom_nodes.glob("*") if path.is_dir() or path.suffix == ".py"}
        return sorted(names - {pack.name for pack in self._listed()} - {"__pycache__"})

    @contextmanager
    def _alone(self) -> Iterator[None]:
        self.state.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.state / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("Waiting for another `screentest host` command ...")
            lock.acquire()
        try:
            self._cache.clear_scratch()
            yield
        finally:
            lock.release()

    @contextmanager
    def _working_on(self, pack: ListedPack) -> Iterator[PackState]:
        """One pack's failure does not stop the others."""
        state = PackState(pack.name, pack.url, self.custom_nodes / pack.name, pack.commit)
        try:
            yield state
        except ScreentestError as error:
            state.errors, state.exit_status = error.problems, error.exit_status
        except OSError as error:
            state.errors, state.exit_status = [f"{error}."], BadInput.exit_status

    def _refuse_foreign(self, pack: ListedPack, path: Path) -> None:
        if path.name != pack.name or Installed(path, pack.keep).is_foreign:
            moved = command_line(*(["move"] if is_windows() else ["mv", "-T"]), str(path), f"{path}.disabled")
            raise BadInput(f"{path} is not in screentest's care, and is left alone. To replace it: {moved}")

    def _cached(self, pack: ListedPack) -> CacheEntry | None:
        if pack.url == OWN:
            return _own_entry()
        if not pack.commit:
            command = command_line("screentest", "host", "add", pack.url, "--comfyui", str(self.comfyui))
            raise BadInput(f"the manifest pins it to no commit. Run: {command}")
        return self._supply.cached(pack, pack.commit)

    def _requirements(self, entry: CacheEntry, warnings: list[str]) -> Requirements | None:
        lines = list(read_lines(entry.folder / "requirements.txt", warnings))
        return Requirements(lines, entry, self._python(), self._cache, warnings) if lines else None

    def _stamp(self, pack: ListedPack, entry: CacheEntry, state: PackState) -> dict[str, Any]:
        key, kernels = entry.record.key, entry.record.kernels
        archs = (archs_of(pack) or key.archs) if kernels else []
        state.commit = key.commit
        state.kernels = [
            {**k.model_dump(), "native": gpu.fit(k.architectures, archs) == "native"} for k in kernels if archs
        ]
        state.warnings += entry.record.warnings
        if key.cuda and (problem := gpu.driver_problem(key.cuda)):
            state.warnings.append(problem)
        if (
            key.cuda
            and (here := gpu.detected_archs())
            and all(gpu.fit(k.architectures, here) == "none" for k in kernels)
        ):
            state.warnings.append(
                f"it is built for {gpu.named(archs)}, and the GPU is {gpu.named(here)}. Change --arch."
            )
        return {"format": 1, "url": pack.url, "commit": key.commit, "kernels": state.kernels}

    def _install(self, pack: ListedPack, entry: CacheEntry, state: PackState) -> None:
        aside = self.state / "set-aside" / f"{pack.name}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        changed, staying = Installed(state.path, pack.keep).mend(entry, self._stamp(pack, entry, state), aside)
        state.changed |= changed
        state.drift = [PackDrift("extra", name) for name in staying]
        if aside.exists():
            state.set_aside = aside
            state.warnings.append(
                f"files that were changed by hand, or that told of an old library, are now in {aside}"
            )

    def add(self, url: str, ref: str | None, settings: dict[str, Any]) -> PackState:
        """Nothing is recorded or replaced until the pack is fetched, built and has its requirements."""
        if url == OWN and (settings or not _own_entry().record.key.commit.startswith(ref or "")):
            raise BadInput(f"The pack {OWN} follows the installed screentest. Leave out --ref and build settings.")
        if ref is not None and (ref[:1] in ("", "-", "+") or ":" in ref):
            raise BadInput(f"--ref {ref!r} is not a branch, tag or commit.")
        if url not in (OWN, "") and Path(url).exists():
            url = Path(os.path.normpath(Path(url).absolute())).as_posix()
        settings = {**settings, "url": without_password(url)}
        name = manifest.amended(None, settings).name
        with self._alone():
            # Forges ignore case, and ComfyUI would load both spellings, with either one's nodes winning.
            old = next((pack for pack in self._manifest().packs if pack.name.lower() == name.lower()), None)
            if old and old.name != name:
                if len({u.lower().rstrip("/").removesuffix(".git") for u in (old.url, settings["url"])}) > 1:
                    raise BadInput(f"{name} would load beside {old.name}. Take that out of {self.manifest_path} first.")
                settings["url"] = old.url
            pack = manifest.amended(old, settings)
            with self._working_on(pack) as state:
                for path in self.custom_nodes.glob("*"):
                    if path.name.lower() == name.lower():
                        self._refuse_foreign(pack, path)
                if self._given_python:
                    self._python()
                if url == OWN:
                    entry = _own_entry()
                else:
                    entry = self._supply.made(pack, self._supply.fetched(url, ref))
                    pack = manifest.amended(pack, {"commit": entry.record.key.commit})
                if requirements := self._requirements(entry, state.warnings):
                    state.changed = requirements.meet(is_new=True)
                manifest.record(self.manifest_path, pack, self._given_python)
                if url != OWN:
                    entry.prefer()
                if "__init__.py" not in entry.record.files:
                    state.warnings.append("it has no __init__.py at its top, so ComfyUI will not load it.")
                if old and old.url != pack.url:
                    state.warnings.append(f"it came from {old.url} until now.")
                self._install(pack, entry, state)
        return state

    def sync(self) -> list[PackState]:
        states = []
        self._listed()
        with self._alone():
            self.custom_nodes.mkdir(exist_ok=True)  # ComfyUI does not start without it
            for pack in self._listed():
                with self._working_on(pack) as state:
                    states.append(state)
                    self._refuse_foreign(pack, state.path)
                    cached = self._cached(pack)
                    entry = cached or self._supply.made(pack, self._supply.fetched(pack.url, pack.commit))
                    if requirements := self._requirements(entry, state.warnings):
                        state.changed = requirements.meet(is_new=not cached)
                    self._install(pack, entry, state)
        return states

    def _drift(self, pack: ListedPack, state: PackState) -> Iterator[PackDrift]:
        installed, entry = Installed(state.path, pack.keep), self._cached(pack)
        stamp = self._stamp(pack, entry, state) if entry else {}
        if installed.is_foreign:
            yield PackDrift("unmanaged", "screentest did not install this folder")
        elif not state.path.exists():
            yield PackDrift("absent", "its folder is gone")
        elif (commit := installed.stamp.get("commit")) not in (None, state.commit):
            yield PackDrift("commit", f"{commit} is installed")
        elif entry:
            yield from installed.drift(entry, stamp)
        if not entry:
            yield PackDrift("uncached", "the cache has no whole copy for these settings and this machine")
        elif requirements := self._requirements(entry, state.warnings):
            yield from (PackDrift("requirement", unmet) for unmet in requirements.unmet())

    def status(self) -> list[PackState]:
        """Writes nothing."""
        states = []
        for pack in self._listed():
            with self._working_on(pack) as state:
                states.append(state)
                state.drift.extend(self._drift(pack, state))
        return states

    def check_packs(self) -> str:
        """For the selftest: no drift, and no pack whose kernels are all for other GPUs."""
        states, here = self.status(), gpu.detected_archs()
        problems = [f"{s.name} differs from the manifest: see `host status`." for s in states if s.drift or s.errors]
        for state in states:
            if here and state.kernels and all(gpu.fit(k["architectures"], here) == "none" for k in state.kernels):
                problems.append(f"{state.name} has no kernel for {gpu.named(here)}.")
        if problems:
            raise ServiceFailed(*problems)
        return f"{len(states)} in the manifest, all in place"
