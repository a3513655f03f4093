"""The files that are made from renders. One that is damaged is removed, so that it is made again."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from screentest.errors import BadInput
from screentest.store.checksums import checksum
from screentest.store.records import MadeFiles
from screentest.store.store import read_record, write_record

log = logging.getLogger(__name__)
_LIST = ".checksums.json"


def _listed(folder: Path) -> dict[str, str]:
    with suppress(BadInput, FileNotFoundError):  # it is only a cache
        return read_record(folder / _LIST, MadeFiles).sha256
    return {}


def remove_damaged(folder: Path, paths: Iterable[Path], verify: Callable[[Path], None]) -> None:
    """`verify` raises for a damaged file. It is asked only about those that have no checksum yet."""
    listed = _listed(folder)
    for path in filter(Path.exists, paths):
        with suppress(BadInput):
            if path.name not in listed:
                verify(path)
                continue
            if checksum(path) == listed[path.name]:
                continue
        log.warning("%s is damaged, so it is made again.", path)
        path.unlink()


def note_made(folder: Path, paths: Iterable[Path]) -> None:
    if found := {path.name: checksum(path) for path in paths if path.exists()}:
        write_record(folder / _LIST, MadeFiles(sha256=_listed(folder) | found))
