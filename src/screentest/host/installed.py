"""A pack's folder in custom_nodes: how it differs from its entry, and mending that without losing anything."""

import json
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from pathspec import GitIgnoreSpec

from screentest.host import tree
from screentest.host.cache import CacheEntry
from screentest.host.stale import is_self_test_result, made_stale
from screentest.host.tree import LEDGER, STAMP
from screentest.store.files import write_text

_SCRATCH = re.compile(r"\.[0-9a-f]{32}\.part|\.screentest\.part")
_CODE = re.compile(r"\.(py|pyc|pyd|dll|js|so(\.\d+)*)$")


@dataclass(frozen=True)
class PackDrift:
    kind: str
    """It is absent, unmanaged, uncached, commit, stamp, edited, missing, extra or requirement."""
    detail: str


def _read(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        if isinstance(document := json.loads(path.read_bytes()), dict):
            return document
    return {}


def _patterns(lines: Iterable[str]) -> GitIgnoreSpec:
    spec = GitIgnoreSpec([])
    for line in lines:
        with suppress(ValueError, re.error):  # git, too, passes over a line that it cannot read
            spec += GitIgnoreSpec.from_lines([line])
    return spec


class Installed:
    def __init__(self, folder: Path, keep: Iterable[str] = ()) -> None:
        self.folder = folder
        self._keep = _patterns(keep)

    @property
    def stamp(self) -> dict[str, Any]:
        return _read(self.folder / STAMP)

    @property
    def is_foreign(self) -> bool:
        """Data alone is nobody's pack: a new container has just that where a volume is mounted inside one."""
        if self.folder.is_symlink() or self.folder.is_file():
            return True
        names = {path.name for path in self.folder.glob("*")}
        if not names or names & {STAMP, LEDGER}:
            return False
        code = (name for name in tree.walk(self.folder) if _CODE.search(name) and not self._keep.match_file(name))
        return ".git" in names or any(code)

    def _survey(self, entry: CacheEntry) -> tuple[dict[str, str], dict[str, str | None]]:
        """Return the ledger and what is there now. Only our files are read: the rest may be gigabytes of models."""
        ledger = _read(self.folder / LEDGER)
        names = tree.walk(self.folder)
        known = ledger.keys() | entry.record.files.keys()
        return ledger, {name: tree.checksum(self.folder / name) if name in known else None for name in names}

    def _differences(self, entry: CacheEntry, ledger: dict[str, str], there: dict[str, str | None]) -> list[PackDrift]:
        wanted, found = entry.record.files, []
        kernels = {kernel.path for kernel in entry.record.kernels}  # the stamp vouches for these, so none is kept
        for name, checksum in wanted.items():
            if there.get(name) != checksum:
                is_owners = self._keep.match_file(name) and there.get(name) != ledger.get(name, checksum)
                # The owner may also have put a link to another disk in place of the file's folder.
                if name in kernels or not (is_owners and there.keys() & {name, *map(str, PurePosixPath(name).parents)}):
                    found.append(PackDrift("edited" if name in there else "missing", name))
        if extra := sorted(there.keys() - wanted.keys()):
            rules = entry.folder / ".gitignore"
            ignored = _patterns(rules.read_text("utf-8-sig", "replace").splitlines() if rules.is_file() else [])
            for name in extra:
                is_data = ignored.match_file(name) or is_self_test_result(name)
                is_written = is_data and not _CODE.search(name) and name not in ledger
                if not (is_written or self._keep.match_file(name)):
                    found.append(PackDrift("extra", name))
        return found

    def drift(self, entry: CacheEntry, stamp: dict[str, Any]) -> list[PackDrift]:
        found = self._differences(entry, *self._survey(entry))
        return found if self.stamp == stamp else [*found, PackDrift("stamp", STAMP)]

    def mend(self, entry: CacheEntry, stamp: dict[str, Any], aside: Path) -> tuple[bool, list[str]]:
        """Return whether anything changed, and the extra files that stay. What a person changed moves to `aside`.

        It goes file by file, so that data beside the code never moves. The stamp is away until the folder is whole.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        for path in self.folder.glob(".*.part"):
            if _SCRATCH.fullmatch(path.name):
                path.unlink()
        ledger, there = self._survey(entry)
        differences = self._differences(entry, ledger, there)
        new = [drift.detail for drift in differences if drift.kind != "extra"]
        nearest = {name.rpartition("/")[0] for name in new}
        folders = {str(parent) for name in nearest for parent in PurePosixPath(name, "file").parents}
        extra = [drift.detail for drift in differences if drift.kind == "extra"]
        old = {name for name in extra if name in ledger or _CODE.search(name)} | (there.keys() & {*new, *folders})
        blocked = tuple(f"{name}/" for name in new if name not in there and (self.folder / name).is_dir())
        old |= {name for name in there if name.startswith(blocked)}
        written = there.keys() - entry.record.files.keys() - set(extra)
        unkept = (name for name in written if is_self_test_result(name) or not self._keep.match_file(name))
        stale = made_stale([*new, *old], unkept)
        staying = [name for name in extra if name not in old]
        if not (new or old) and self.stamp == stamp and ledger == entry.record.files:
            return False, staying
        write_text(self.folder / LEDGER, json.dumps(ledger))
        (self.folder / STAMP).unlink(missing_ok=True)
        for name in [*stale, *sorted(old - stale)]:  # those first, in case we are killed
            self._take_out(name, None if name in ledger and there[name] == ledger[name] else aside)
        for name in (name.rstrip("/") for name in blocked if (self.folder / name).exists()):
            self._take_out(name, aside / "folders")  # what the survey does not see: empty folders, a .git
        for name in nearest:
            (self.folder / name).mkdir(exist_ok=True, parents=True)
        scratch = self.folder / ".screentest.part"
        for name in new:
            shutil.copy(f"{entry.folder}/{name}", scratch, follow_symlinks=False)
            shutil.move(scratch, f"{self.folder}/{name}")
        write_text(self.folder / LEDGER, json.dumps(entry.record.files))
        write_text(self.folder / STAMP, json.dumps(stamp, indent=2) + "\n")
        return True, staying

    def _take_out(self, name: str, aside: Path | None) -> None:
        path = self.folder / name
        if aside:
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, aside / name)
        else:
            path.unlink()
        # Python would trust old bytecode for a file of the same size and second.
        shutil.rmtree(path.with_name("__pycache__"), ignore_errors=True)
        with suppress(OSError):
            os.removedirs(path.parent)  # the ledger stops this at the pack's own folder
