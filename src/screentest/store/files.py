"""Atomic writes, text files, checksums and file names."""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from screentest.errors import BadInput

_MAX_NAME_PART_BYTES = 56  # three parts, a seed and a counter must fit in a file name's 255 bytes
_MAX_STEM = 72


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def made_once(path: Path, write: Callable[[Path], None]) -> Path:
    """Encoders do not repeat their bytes, and new bytes would be a new asset in the archive."""
    if not path.exists():
        with atomically(path) as scratch:
            write(scratch)
    return path


def remove_scratch(folder: Path) -> None:
    """Clear what killed writers left. The caller must know that no living one is at work there."""
    for scratch in folder.rglob(".*.part"):
        scratch.unlink()


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="replace"))


def write_bytes(path: Path, content: bytes) -> None:
    if not (path.is_file() and path.read_bytes() == content):
        with atomically(path) as scratch:
            scratch.write_bytes(content)


def link_or_copy(source: Path, target: Path) -> None:
    if target.exists() and target.samefile(source):
        return
    with atomically(target) as scratch:
        try:
            scratch.hardlink_to(source)
        except OSError:
            shutil.copyfile(source, scratch)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def id_of(checksums: Iterable[str]) -> str:
    """One name for the contents of several files."""
    return hashlib.sha256(" ".join(checksums).encode()).hexdigest()[:32]


def safe_name(text: str) -> str:
    """`text` as part of a file name, in its own script. A name that had to change gains a short hash."""
    cleaned = re.sub(r"""[\x00-\x20\x7f/\\:*?"'<>|%#&$`;\[\]()\ud800-\udfff]+|\.{2,}""", "-", text).strip(".-")
    if cleaned == text and 0 < len(text.encode()) <= _MAX_NAME_PART_BYTES:
        return text
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:6]
    stem = cleaned.encode()[: _MAX_NAME_PART_BYTES - 7].decode(errors="ignore")
    return f"{stem or 'name'}-{digest}"


def short_stem(stem: str) -> str:
    """Windows allows a whole path 260 characters. The end stays, since it names the arm and the seed."""
    if len(stem) <= _MAX_STEM:
        return stem
    return f"{stem[:24]}-{id_of([stem])[:6]}-{stem[32 - _MAX_STEM :]}"


def read_text(path: Path, max_bytes: int) -> str:
    """A text file as people save them: UTF-8 or UTF-16, with or without a BOM, any line ending."""
    try:
        if path.exists() and not path.is_file():
            raise BadInput(f"{path}: this is not a file.")
        if (size := path.stat().st_size) > max_bytes:
            raise BadInput(f"{path}: {size:,} bytes is over the limit of {max_bytes:,}.")
        return decode_text(path.read_bytes(), path)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from error


def decode_text(data: bytes, path: Path | str) -> str:
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise BadInput(f"{path}: line {line} is not UTF-8 text. Save the file as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")
