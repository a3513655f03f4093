"""Bounds on what an experiment may hold, far above real use. Past them, input is refused at once."""

from pathlib import Path

from screentest.errors import BadInput

MAX_WORKFLOW_BYTES = 32 * 2**20
MAX_PROSE_BYTES = 2**20
MAX_NESTING = 64
MAX_NODES = 2_000
MAX_RENDERS = 10_000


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
