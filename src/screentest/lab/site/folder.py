"""The folder that a site is written in. It may hold other people's files, and those are never touched."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from screentest.errors import BadInput
from screentest.store.checksums import checksum
from screentest.store.files import atomically
from screentest.store.records import Versioned
from screentest.store.store import read_record, write_record

LIST = ".screentest-site.json"


class SiteFiles(Versioned):
    sha256: dict[str, list[str]]
    """A file is ours while it has one of these checksums. It has two while a run replaces it."""


class SiteFolder:
    def __init__(self, root: Path) -> None:
        if root.exists() and not root.is_dir():
            raise BadInput(f"{root}: this is not a folder. Pass another --out.")
        self.root = root
        self._listed = dict(read_record(root / LIST, SiteFiles).sha256) if (root / LIST).exists() else {}
        self._written: dict[str, list[str]] = {}

    def _is_inside(self, name: str) -> bool:
        """The list can be edited, and a link may lead to anyone's files."""
        return (self.root / name).resolve() == self.root / name and (self.root / name).is_relative_to(self.root)

    def _is_ours(self, name: str) -> bool:
        path = self.root / name
        return self._is_inside(name) and path.is_file() and checksum(path) in self._listed.get(name, ())

    def is_taken(self, name: str) -> bool:
        return not self._is_inside(name) or ((self.root / name).exists() and not self._is_ours(name))

    def refuse_if_taken(self, names: Iterable[str]) -> None:
        for name in names:
            if self.is_taken(name):
                raise BadInput(
                    f"{self.root / name}: screentest did not write this, or it has been changed since, so it is left "
                    "as it is. Move it away, or pass another --out."
                )

    def take(self, staged: Path) -> None:
        """Copies in the files under `staged`. They are listed first, so that a killed run still knows its own."""
        made = {path.relative_to(staged).as_posix(): checksum(path) for path in staged.rglob("*") if path.is_file()}
        present = {name for name in made if (self.root / name).is_file() and checksum(self.root / name) == made[name]}
        changed = sorted(made.keys() - present)
        self.refuse_if_taken(changed)
        self._listed |= {name: [*self._listed.get(name, ()), made[name]] for name in changed}
        if changed:
            write_record(self.root / LIST, SiteFiles(sha256=self._listed))
        for name in changed:
            with atomically(self.root / name) as scratch:
                shutil.copyfile(staged / name, scratch)
        self._written |= {name: [sha256] for name, sha256 in made.items() if name in self._listed}

    def remove_the_rest(self) -> int:
        """Removes what earlier runs wrote and this one did not. Returns how many files that was."""
        gone = [name for name in self._listed.keys() - self._written.keys() if self._is_ours(name)]
        for name in gone:
            (self.root / name).unlink()
            for parent in PurePosixPath(name).parents[:-1]:
                with suppress(OSError):  # It holds more.
                    (self.root / parent).rmdir()
        write_record(self.root / LIST, SiteFiles(sha256=dict(sorted(self._written.items()))))
        return len(gone)
