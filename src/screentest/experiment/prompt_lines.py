"""Reads prompts from a list of lines, or from a spreadsheet's one column."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from screentest.errors import BadInput
from screentest.experiment.prompt_table import RULE, PromptRow, Warn

MARKER = re.compile(
    r"\s*(?:[-*+–—]\s+(?:\[[ xX]\]\s+)?|[•◦▪●·‣\uf0b7]\s*|\(?\d{1,3}(?:[.)、\uff0e\uff09](?!\d)\s*|\t|: | [-–] )"
    r"|#\d+[.:]?\s+|(?i:prompt) ?\d+ ?[.:)]\s+)"
)
_REMARK = re.compile(r"\s*(#+(\s|$)|// )")
_IN_QUOTES = re.compile(r'"([^"]*)",?|“([^“”]*)”,?')


def _quoted_cell(lines: Sequence[str], start: int) -> tuple[str, int] | None:
    """Returns the text of a row that is one cell in quotes, and how many lines it takes."""
    for delimiter in ",;\t":
        rest = (f"{lines[index].strip(' ')}\n" for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, strict=True)
        try:
            cell, *others = next(reader)
        except csv.Error:
            continue
        if not "".join(others).strip():
            return cell, reader.line_num
    return None


def _cells(lines: Sequence[str], start: int, padding: str) -> Iterator[tuple[int, str]]:
    index = start
    while index < len(lines):
        line, length = lines[index], 1
        if line.lstrip(" ").startswith('"') and (quoted := _quoted_cell(lines, index)):
            line, length = quoted
        elif line.lstrip(" ").startswith('"') and line.count('"') % 2:
            raise BadInput(f"line {index + 1} opens a quote that is never closed. Close it, or remove it.")
        else:
            line = "" if _REMARK.match(line) else line.rstrip(f"{padding} ")
        if not RULE.fullmatch(line):
            yield index, line
        index += length


def _unmarked(line: str) -> str:
    if not (marker := MARKER.match(line)):
        return line.strip()
    text = line[marker.end() :].strip()
    quoted = _IN_QUOTES.fullmatch(text)
    return quoted[1] or quoted[2] or "" if quoted else text


def listed_prompts(lines: Sequence[str], start: int, padding: str, warn: Warn) -> list[PromptRow]:
    """`padding` is what a spreadsheet ends a row with for its empty columns."""
    cells = list(_cells(lines, start, padding))
    if cells[1:] and cells[0][1].rstrip().endswith(":"):
        warn(f"line {cells.pop(0)[0] + 1} is taken for a title.")
    marked = {index for index, line in cells if MARKER.match(line)}
    if len(marked) == len(cells) - 1 > 1 and cells[0][0] not in marked:
        raise BadInput(
            f"line {cells[0][0] + 1} may be the list's title or a prompt. Remove it, or mark it as they are."
        )
    entries: list[PromptRow] = []
    for index, line in cells:
        if entries and marked and index not in marked and line[0].isspace():
            entries[-1] = replace(entries[-1], prompt=f"{entries[-1].prompt} {line.strip()}")
            continue
        if len(marked) > 1 and index not in marked:
            warn("a line with no number or bullet is a prompt of its own. To join it to the one above, indent it.")
        if text := _unmarked(line):
            entries.append(PromptRow(f"line {index + 1}", text))
    paragraphs = re.split(r"\n\s*\n", "\n".join(lines[start:]).strip())
    if not marked and sum("\n" in each for each in paragraphs) > 1 and len(entries) > len(paragraphs):
        warn("each line is a prompt, not each paragraph. Put a prompt of several lines in double quotes.")
    return entries
