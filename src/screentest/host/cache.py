"""Packs as they were fetched and as they were built, ready to copy. An entry appears whole or not at all."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import BaseModel

from screentest.host import tree
from screentest.host.binaries import KernelFile
from screentest.store.files import id_of


class CacheKey(BaseModel):
    """A commit alone is the pack as fetched."""

    commit: str
    recipe: str | None = None
    archs: list[str] = []
    cuda: str | None = None
    glibc: str | None = None
    abi: str | None = None
    """A torch extension is tied to this Python and torch."""


class CacheRecord(BaseModel):
    format: Literal[1] = 1
    key: CacheKey
    kernels: list[KernelFile] = []
    glibc_needed: str = "0"
    warnings: list[str] = []
    files: dict[str, str]


@dataclass
class CacheEntry:
    folder: Path
    record: CacheRecord

    def prefer(self) -> None:
        """Of builds that fit equally, later syncs take this one."""
        (self.folder.parent / "entry.json").touch()


def first_whole(entries: Iterable[CacheEntry]) -> CacheEntry | None:
    return next((e for e in entries if e.folder.is_dir() and tree.checksums(e.folder) == e.record.files), None)


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.wheels = folder / "wheels"

    def log(self, name: str) -> Path:
        return self.folder / "logs" / f"{name}.log"

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        (self.folder / "scratch").mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.folder / "scratch", ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def clear_scratch(self) -> None:
        shutil.rmtree(self.folder / "scratch", ignore_errors=True)

    def entries(self, commit: str) -> list[CacheEntry]:
        """List the commit's entries, with the preferred one first."""
        found = []
        for path in sorted(self.folder.glob(f"packs/{commit}/*/entry.json"), key=lambda p: -p.stat().st_mtime_ns):
            with suppress(ValueError):  # a damaged entry is made again
                record = CacheRecord.model_validate(json.loads(path.read_bytes()))
                found.append(CacheEntry(path.with_name("files"), record))
        return found

    def get(self, key: CacheKey) -> CacheEntry | None:
        return first_whole(entry for entry in self.entries(key.commit) if entry.record.key == key)

    def put(self, folder: Path, record: CacheRecord) -> CacheEntry:
        """Move `folder`, which must lie in a scratch folder, into the cache."""
        target = self.folder / "packs" / record.key.commit / id_of([record.key.model_dump_json()])
        (staged := folder.with_name("entry")).mkdir()
        folder.rename(staged / "files")
        (staged / "entry.json").write_text(json.dumps(record.model_dump()))
        shutil.rmtree(target, ignore_errors=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        staged.rename(target)
        return CacheEntry(target / "files", record)
