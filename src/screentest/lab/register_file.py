"""EXPERIMENT_REGISTER.md: a table between two marks, amid people's own prose."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from urllib.parse import quote

from screentest.errors import BadInput
from screentest.report.prose import as_markdown_text

FILE = "EXPERIMENT_REGISTER.md"
FORMAT = 1
_OPENING = f"<!-- screentest register, format {FORMAT}: from here to the closing mark, edits are overwritten -->"
_CLOSING = "<!-- end of the screentest register -->"
_BLOCK = re.compile(rf"<!-- screentest register, format (\d+).*?({_CLOSING}|\Z)", re.S)
_NUMBER = re.compile(r"<!-- number (\d+) (\[.*?\]) -->")
_HEADINGS = ("No.", "Experiment", "Branch", "Hypothesis", "State", "Figures", "GPU time", "Reviewed", "Links")
_MAX_REASON = 400
STUCK = ("blocked", "damaged")
NEW_FILE = f"# Experiment register\n\n{_OPENING}\n{_CLOSING}\n"
Numbers = dict[tuple[str, str], int]
"""They are by branch and experiment. A number is never given out again, so those of rows that are gone stay too."""


def in_brief(reasons: Sequence[str], shown: int = 4) -> str:
    more = f" (and {len(reasons) - shown} more)" if len(reasons) > shown else ""
    return " ".join(reason[:_MAX_REASON] for reason in reasons[:shown]) + more


@dataclass
class Row:
    branch: str
    name: str
    hypothesis: str = ""
    state: str = "pending"
    stage: str | None = None
    reason: str | None = None
    figures: list[str] = field(default_factory=list)
    gpu_s: float | None = None
    votes: int = 0
    links: dict[str, str] = field(default_factory=dict)
    number: int | None = None
    doubts: list[str] = field(default_factory=list)
    sentence: str | None = None
    """This is the report's answer, while that report stands."""
    place: int | None = None
    """This is its place in the queue for a GPU, from 1."""
    wait_s: float | None = None

    @property
    def is_said_by_sentence(self) -> bool:
        """A search's reason is its answer."""
        return bool(self.reason and self.sentence and self.reason in self.sentence and not self.doubts)

    @property
    def state_text(self) -> str:
        return self.state + (f" at {self.stage}" if self.stage else "") + (f": {self.reason}" if self.reason else "")

    @property
    def state_with_doubts(self) -> str:
        """This is for a table that has no figures beside the state."""
        is_told = not self.doubts or any(doubt[:_MAX_REASON] in self.state_text for doubt in self.doubts)
        return self.state_text if is_told else f"{self.state_text.rstrip('.')}. {in_brief(self.doubts)}"

    @property
    def awaits_review(self) -> bool:
        return "report" in self.links and not self.votes


def numbers_in(text: str) -> Numbers:
    block = _BLOCK.search(text)
    if block and int(block[1]) > FORMAT:
        raise BadInput(f"{FILE}: written in format {block[1]}, and this screentest reads up to {FORMAT}. Upgrade it.")
    if bool(block) != (_CLOSING in text) or (block and not block[2]):
        raise BadInput(f"{FILE}: one of the two marks around the table is gone. Put it back from the file's history.")
    try:
        found = ((json.loads(key), number) for number, key in _NUMBER.findall(block[0] if block else ""))
        return {(str(branch), str(name)): int(number) for (branch, name), number in found}
    except ValueError as error:
        raise BadInput(f"{FILE}: a `number` comment is damaged. Put it back from the file's history.") from error


def give_numbers(rows: Iterable[Row], numbers: Numbers) -> None:
    """A name that brings its own, as 019-sparse-attention does, keeps it if it is free."""
    rows = list(rows)
    new = [(row.branch, row.name) for row in rows if (row.branch, row.name) not in numbers]
    for key in new:
        if (own := re.match(r"0\d\d(?=[-_ ])", key[1])) and int(own[0]) not in numbers.values():
            numbers[key] = int(own[0])
    numbers.update(zip([key for key in new if key not in numbers], count(max(numbers.values(), default=0) + 1)))
    for row in rows:
        row.number = numbers[row.branch, row.name]


def in_order(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (not row.awaits_review, row.state not in STUCK, -(row.number or 0), row.name))


def duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 60:.0f} min" if seconds >= 60 else f"{seconds:.0f} s"


def _line(row: Row) -> str:
    cells = [
        *map(as_markdown_text, (row.number, row.name, row.branch, row.hypothesis, row.state_text)),
        "<br>".join(map(as_markdown_text, row.figures)),
        "" if row.gpu_s is None else duration(row.gpu_s),
        "**not yet**" if row.awaits_review else f"{row.votes} vote{'s' if row.votes > 1 else ''}" if row.votes else "",
        " · ".join(f"[{words}]({quote(url, safe=':/%[]?=&')})" for words, url in row.links.items()),
    ]
    return f"| {' | '.join(cells)} |"


def rewritten(text: str, rows: Iterable[Row], numbers: Mapping[tuple[str, str], int]) -> str:
    """Returns `text` with a new table, and all else as it was."""
    keys = {
        number: json.dumps(key).replace("--", "-\\u002d").replace(">", "\\u003e") for key, number in numbers.items()
    }
    table = [f"| {' | '.join(_HEADINGS)} |", "|---" * len(_HEADINGS) + "|", *map(_line, rows)]
    lines = [_OPENING, "", *table, "", *(f"<!-- number {n} {keys[n]} -->" for n in sorted(keys)), _CLOSING]
    newline = "\r\n" if "\r\n" in text else "\n"
    block = newline.join(lines)
    if found := _BLOCK.search(text := text or NEW_FILE):
        return text[: found.start()] + block + text[found.end() :]
    return text + newline * (1 if text.endswith("\n") else 2) + block + newline
