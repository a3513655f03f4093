"""A folder's files and their checksums. Links count as files and are never followed."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from screentest.store.files import sha256_of

STAMP = ".screentest-pack.json"
LEDGER = ".screentest-files.json"  # what we put there, which tells an old version's file from a person's
_NOT_CONTENT = ("__pycache__", ".git", STAMP, LEDGER)  # a fork made from an installed pack holds our two as well


def walk(folder: Path | str, prefix: str = "") -> Iterator[str]:
    with os.scandir(folder) as entries:
        found = sorted((entry.name, entry.path, entry.is_dir(follow_symlinks=False)) for entry in entries)
    for name, path, is_folder in found:
        if name not in _NOT_CONTENT:
            yield from walk(path, f"{prefix}{name}/") if is_folder else [prefix + name]


def checksum(path: Path) -> str:
    if path.is_symlink():
        return f"link:{path.readlink()}"
    return sha256_of(path) if path.is_file() else "special"


def checksums(folder: Path) -> dict[str, str]:
    return {name: checksum(folder / name) for name in walk(folder)}


def copy(source: Path, target: Path) -> Path:
    return shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(*_NOT_CONTENT))
