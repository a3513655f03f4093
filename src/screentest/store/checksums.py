"""Checksums that are asked for again and again in one run."""

from functools import cache
from pathlib import Path

from screentest.store.files import sha256_of


@cache
def _checksum(path: Path, *_state: int) -> str:
    return sha256_of(path)


def checksum(path: Path) -> str:
    """Reads the file again only if it has been written to."""
    state = path.stat()
    return _checksum(path, state.st_ino, state.st_size, state.st_mtime_ns)
