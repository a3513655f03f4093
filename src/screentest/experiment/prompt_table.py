"""Reads prompts from rows and columns, as a spreadsheet saves them or a person types them."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from screentest.errors import BadInput

DELIMITERS = "\t;,|"
PROMPT_KEYS = ("prompt", "prompts", "positive prompt", "prompt text", "text", "caption", "description", "positive")
NAME_KEYS = ("name", "scene", "scene name", "title", "label", "id")
_SURE_KEYS = PROMPT_KEYS[:4]
_TITLE_LINES = 5
RULE = re.compile(r"[-=*_`~|:,;\"\s]*")
"""A blank line, an empty row, or a line drawn across the page."""
Warn = Callable[[str], None]
_ADD_HEADER = "Add a first line that names the columns, such as `name,prompt`, or just `prompt` if there is one."


@dataclass(frozen=True)
class PromptRow:
    where: str
    prompt: str
    name: str = ""


@dataclass(frozen=True)
class Header:
    index: int
    delimiter: str
    keys: list[str]


def key_of(cell: str) -> str:
    return " ".join(cell.lower().replace("_", " ").strip(' \t\xa0"*#:').split())


def find_header(lines: Sequence[str], delimiters: str, is_table: bool) -> Header | None:
    """A title may stand above it, and may itself be `Prompts`. A word such as `text` counts only in a first row."""
    filled = [index for index, line in enumerate(lines) if not RULE.fullmatch(line)][:_TITLE_LINES]
    for index in reversed(filled):
        line = lines[index]
        for delimiter in sorted(delimiters, key=line.count, reverse=True):
            keys = [key_of(cell) for cell in line.split(delimiter)]
            is_terse = all(len(key.split()) <= 3 for key in keys)
            is_plain = all(key in (*PROMPT_KEYS, *NAME_KEYS, "") for key in keys) or f"{delimiter} " not in line
            known = PROMPT_KEYS if is_table and is_plain and index == filled[0] else _SURE_KEYS
            if is_terse and any(key in known for key in keys):
                return Header(index, delimiter, keys)
    return None


def _rows(lines: Sequence[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yields each row's first line, from 0, and its cells up to the last that is filled."""
    reader = csv.reader(
        (f"{line.rstrip(' ')}\n" for line in lines[start:]), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    index = start
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if not RULE.fullmatch("".join(cells)):
                yield index, cells
            index = start + reader.line_num
    except csv.Error as error:
        raise BadInput(
            f'line {index + 1} has a quote that does not end its cell. Put the whole cell in quotes, and write "" for '
            "a quote inside it."
        ) from error


def _column(keys: Sequence[str], wanted: Sequence[str]) -> int | None:
    key = next((key for key in wanted if key in keys), None)
    if key and keys.count(key) > 1:
        raise BadInput(f"two columns are named {key}. Rename one.")
    return keys.index(key) if key else None


def under_header(lines: Sequence[str], header: Header, warn: Warn) -> Iterator[PromptRow]:
    keys, delimiter = header.keys, header.delimiter
    prompt, name = _column(keys, PROMPT_KEYS) or 0, _column(keys, NAME_KEYS)
    if unused := [key for column, key in enumerate(keys) if key and column not in (prompt, name)]:
        warn(f"these columns are not used: {', '.join(unused)}.")
    width = max(column for column, key in enumerate(keys) if key) + 1
    spaced = f"{delimiter} "
    for index, cells in _rows(lines, header.index + 1, delimiter):
        *before, rest = lines[index].split(delimiter, prompt)
        is_bare = '"' not in "".join(before) + rest.lstrip()[:1]
        # In prose a space follows a comma, so the prompt may go on into what reads as the next cell.
        runs_on = is_bare and len(cells) > prompt + 1 and rest.partition(delimiter)[2].startswith(" ")
        if len(cells) > width and is_bare and prompt == width - 1 and (runs_on or width == len(keys)):
            cells = [*cells[:prompt], rest.rstrip(spaced)]
        elif len(cells) > width:
            raise BadInput(f"line {index + 1} has more cells than the header. Put its prompt in double quotes.")
        elif runs_on and delimiter != "\t" and spaced not in lines[header.index]:
            raise BadInput(f"line {index + 1}: its prompt may end at a `{delimiter}` or not. Put it in double quotes.")
        cells += [""] * (len(keys) - len(cells))
        is_numbered = name is None or (keys[name] == "id" and cells[name].isdecimal())
        yield PromptRow(f"line {index + 1}", cells[prompt], "" if name is None or is_numbered else cells[name])


def _has_columns(line: str, delimiter: str) -> bool:
    """In prose a space follows a comma, and in a table none does."""
    unquoted = re.sub(r'"[^"]*("|$)', "q", line).strip().rstrip(f"{delimiter} ")
    return bool(re.search(rf"{re.escape(delimiter)}(?! |(?<=\d.)\d{{3}}\b)", unquoted))


def delimiter_of(lines: Sequence[str], delimiters: str) -> str | None:
    """Returns what parts the columns of a file with no header, or None if it has one column."""
    starts, is_in_quotes = [], False
    for line in lines:
        if not (is_in_quotes or RULE.fullmatch(line)):
            starts.append(line)
        is_in_quotes ^= line.count('"') % 2 == 1
    for delimiter in delimiters:
        if sum(_has_columns(line, delimiter) for line in starts) * 2 > len(starts):
            return delimiter
        firsts = {found[0] for line in starts if (found := re.match(rf"[\w-]+{re.escape(delimiter)} ", line))}
        if len(firsts) == len(starts) > 1:
            raise BadInput(f"the word before each line's first `{delimiter}` may be a name or not. {_ADD_HEADER}")
    return None


def without_header(lines: Sequence[str], delimiter: str) -> list[PromptRow]:
    """Only one column may have several words in a cell. Row numbers are dropped, and one other column is the names."""
    rows = list(_rows(lines, 0, delimiter))
    width = max((len(cells) for _, cells in rows), default=0)
    columns = [[cells[n] if n < len(cells) else "" for _, cells in rows] for n in range(min(width, 50))]
    worded = [column for column in columns if not all(re.fullmatch(r"\d*[.)]?|\W", cell) for cell in column)]
    prompts = [column for column in worded if any(" " in cell for cell in column)] if worded[1:] else worded
    if len(prompts) != 1 or len(worded) > 2 or width > len(columns):
        raise BadInput(f"it seems to have {width} columns, and which holds the prompts is not clear. {_ADD_HEADER}")
    names = next((column for column in worded if column is not prompts[0]), [""] * len(rows))
    return [PromptRow(f"line {row[0] + 1}", *cells) for row, *cells in zip(rows, prompts[0], names, strict=True)]


def refuse_unknown_header(entries: Sequence[PromptRow]) -> None:
    if entries[2:] and " " not in entries[0].prompt.strip() and all(" " in each.prompt for each in entries[1:]):
        raise BadInput(f"{entries[0].where} may be a header or a prompt. {_ADD_HEADER}")
