"""A folder of a site. It may hold other people's files, and those are never touched."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from screentest.errors import BadInput
from screentest.store.files import sha256_of
from screentest.store.records import Versioned
from screentest.store.store import read_record, write_record

LIST = ".screentest-site.json"


class SiteFiles(Versioned):
    sha256: dict[str, list[str]]
    """A file is ours while it has one of these checksums. It has two while a run replaces it."""
    made_from: str | None = None
    """This is a digest of all that they were made from. There is none until they are all in place."""


class SiteFolder:
    def __init__(self, root: Path) -> None:
        if root.resolve() != root or (root.exists() and not root.is_dir()):
            raise BadInput(f"{root}: this is not a folder. Move it away, or pass another --out.")
        self.root = root
        self.listed = read_record(root / LIST, SiteFiles) if (root / LIST).exists() else SiteFiles(sha256={})

    def _is_inside(self, name: str) -> bool:
        """The list can be edited, and a link may lead to anyone's files."""
        return (self.root / name).resolve() == self.root / name and (self.root / name).is_relative_to(self.root)

    def _has(self, name: str, checksums: Iterable[str]) -> bool:
        path = self.root / name
        return path.is_file() and self._is_inside(name) and sha256_of(path) in checksums

    def _is_ours(self, name: str) -> bool:
        return self._has(name, self.listed.sha256.get(name, ()))

    def _list(self, listed: SiteFiles) -> None:
        if listed != self.listed:
            write_record(self.root / LIST, listed)
        self.listed = listed

    def is_taken(self, name: str) -> bool:
        return not self._is_inside(name) or ((self.root / name).exists() and not self._is_ours(name))

    def refuse_if_taken(self, names: Iterable[str]) -> None:
        for name in filter(self.is_taken, names):
            raise BadInput(
                f"{self.root / name}: screentest did not write this, or it has been changed since, so it is left "
                "as it is. Move it away, or pass another --out."
            )

    def is_made_from(self, digest: str) -> bool:
        return self.listed.made_from == digest and all((self.root / name).is_file() for name in self.listed.sha256)

    def _remove(self, names: Iterable[str]) -> None:
        for name in filter(self._is_ours, names):
            (self.root / name).unlink()
            for parent in PurePosixPath(name).parents[:-1]:
                with suppress(OSError):  # It holds more.
                    (self.root / parent).rmdir()

    @contextmanager
    def replaced(self, made_from: str | None = None) -> Iterator[Path]:
        """Yields an empty folder, whose files then take the place of ours. One that is unchanged is not touched."""
        self.root.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".site-", dir=self.root) as scratch:
            yield (staged := Path(scratch))
            paths = sorted(path for path in staged.rglob("*") if path.is_file())
            made = {path.relative_to(staged).as_posix(): [sha256_of(path)] for path in paths}
            self.refuse_if_taken(changed := [name for name in made if not self._has(name, made[name])])
            old = self.listed.sha256
            if changed:  # They are listed first, so that a killed run still knows its own.
                self._list(SiteFiles(sha256=old | {name: [*old.get(name, ()), *made[name]] for name in changed}))
            for name in changed:
                (self.root / name).parent.mkdir(parents=True, exist_ok=True)
                (staged / name).replace(self.root / name)
        self._remove(old.keys() - made.keys())
        self._list(SiteFiles(sha256=made, made_from=made_from))

    def remove(self) -> None:
        self._remove(self.listed.sha256)
        (self.root / LIST).unlink(missing_ok=True)
        with suppress(OSError):  # It holds more.
            self.root.rmdir()
