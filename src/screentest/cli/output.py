"""Results go to stdout, as text or as one JSON document; progress and errors go to stderr."""

import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from screentest.report.tables import Table


def printable(text: str) -> str:
    """A title or a log line must not be able to drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def say(*lines: object, prefix: str = "", file: TextIO | None = None) -> None:
    for line in lines:
        print(printable(f"{prefix}{line}"), file=file or sys.stdout, flush=True)


def complain(kind: str, lines: Iterable[str]) -> None:
    say(*lines, prefix=f"{kind}: ", file=sys.stderr)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False, default=lambda path: str(Path(path).absolute())), flush=True)


def print_table(table: "Table") -> None:
    from rich import box, console, text
    from rich import table as rich_table

    if not table.rows:
        return
    drawn = rich_table.Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in table.headings:
        drawn.add_column(text.Text(printable(heading)), overflow="fold")
    for row in table.rows:
        drawn.add_row(*(text.Text(printable(cell)) for cell in row))
    console.Console(width=None if sys.stdout.isatty() else 200).print(drawn)
    say(*table.notes, "")
