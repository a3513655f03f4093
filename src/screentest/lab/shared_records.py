"""Reads shared records out of the mirror, in place, and tells the sound ones from the damaged."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from screentest import __version__
from screentest.git.repository import Mirror
from screentest.lab.first_summaries import completed
from screentest.lab.shared_files import Damage, damage_in, kind_of
from screentest.store.branch_records import Summary
from screentest.store.files import write_text
from screentest.store.store import R, parse_record

Blobs = Mapping[str, str]
"""It has the blob of each file, by path."""
_NOTE = TypeAdapter(dict[str, str])
_AT_ONCE = 500  # A lab's render records do not all fit in memory.


class BlobNote(dict[str, str]):
    """A blob for each path, kept in the mirror's folder. It is a cache, so a damaged one starts afresh."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with suppress(OSError, ValueError):
            self.update(_NOTE.validate_json(path.read_bytes()))

    def add(self, blobs: Blobs) -> None:
        if blobs.items() - self.items():
            self.update(blobs)
            write_text(self._path, json.dumps(self))


class SharedRecords:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._sound = BlobNote(mirror.folder / f"sound-{__version__}.json")

    def contents(self, files: Blobs) -> Iterator[tuple[str, bytes]]:
        paths = list(files)
        for some in (paths[start : start + _AT_ONCE] for start in range(0, len(paths), _AT_ONCE)):
            contents = self._mirror.read(files[path] for path in some)
            yield from ((path, contents[files[path]]) for path in some)

    def damage(self, files: Blobs) -> dict[str, Damage]:
        unread = {path: blob for path, blob in files.items() if self._sound.get(path) != blob and kind_of(path)}
        found = {path: damage for path, content in self.contents(unread) if (damage := damage_in(path, content))}
        self._sound.add({path: blob for path, blob in unread.items() if path not in found})
        return found

    def sound(self, files: Blobs, kind: type[R]) -> dict[str, R]:
        """Returns those of this kind that can be read, by path."""
        of_kind = {path: blob for path, blob in files.items() if kind_of(path) is kind}
        damaged = self.damage(of_kind)
        return {path: parse_record(text, kind, path) for path, text in self.contents(of_kind) if path not in damaged}

    def summaries(self, files: Blobs) -> dict[str, Summary]:
        found = self.sound(files, Summary)
        first = {path.removesuffix("summary.json") + "report.json": path for path in found if not found[path].design}
        reports = dict(self.contents({path: files[path] for path in first if path in files}))
        return found | {path: completed(found[path], reports.get(report, b"")) for report, path in first.items()}
