"""Finds and reads a file of prompts: lines, a table or JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from screentest.errors import BadInput, suggestion
from screentest.experiment import prompt_table
from screentest.experiment.limits import MAX_PROMPT_CHARACTERS, MAX_PROMPT_FILE_BYTES, MAX_PROMPTS, MAX_SCENE_NAME
from screentest.experiment.located import about
from screentest.experiment.pairing import find_child, fold
from screentest.experiment.prompt_lines import MARKER, listed_prompts
from screentest.experiment.prompt_table import DELIMITERS, NAME_KEYS, PROMPT_KEYS, RULE, PromptRow, Warn, key_of
from screentest.store.files import read_text

_SAVE_AS = "Save it as CSV UTF-8, or as plain text."
_OTHER_FILES = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): f"a spreadsheet or a Word file. {_SAVE_AS}",
    (b"{\\rtf", b"%PDF-"): f"a formatted document. {_SAVE_AS}",
    (b"<?xml", b"<!DOCTYPE", b"<!doctype", b"<html"): f"a web page or XML. {_SAVE_AS}",
    (b"version https://git-lfs",): "a Git LFS pointer, not the file. Run `git lfs pull`.",
}
_JSON_RULES = "It takes straight double quotes, no comments, and no comma after the last item."
_MAX_LINES = 50 * MAX_PROMPTS


def locate_prompts(name: str, folder: Path) -> Path:
    """A pipeline copies the folder, and must not be led to other files of its worker."""
    outside = BadInput(f"{name} is outside the experiment's folder. Put the file beside EXPERIMENT.md.")
    written, path = PureWindowsPath(name), folder
    if written.anchor or ".." in written.parts:
        raise outside
    for part in written.parts:
        if not ((child := find_child(path, part)) and child.exists()):
            hint = suggestion(part, (each.name for each in path.iterdir())) if path.is_dir() else ""
            raise BadInput(f"there is no file {name} beside EXPERIMENT.md.{hint}")
        path = child
    real, home = path.resolve(), folder.resolve()
    if not real.is_relative_to(home) or ".git" in real.relative_to(home).parts:
        raise outside
    return path


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            start = file.read(32)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from error
    for starts, kind in _OTHER_FILES.items():
        if start.startswith(starts):
            raise BadInput(f"{path}: this is {kind}")
    text = read_text(path, MAX_PROMPT_FILE_BYTES)
    if "\0" in text:
        raise BadInput(f"{path}: this is not UTF-8 text; it may be UTF-16 with no byte order mark. Save it as UTF-8.")
    # Pasted text brings spaces that do not break, and a chat's code fences.
    text = text.replace("\ufeff", "").replace("\x1a", "").replace("\xa0", " ")
    return re.sub(r"^```\w* *$", "", text, flags=re.M)


def _json_entry(where: str, item: object) -> PromptRow:
    fields = {key_of(key): value for key, value in item.items()} if isinstance(item, dict) else {"prompt": item}
    prompt = next((fields[key] for key in PROMPT_KEYS if key in fields), None)
    if not isinstance(prompt, str):
        raise BadInput(f'{where} is neither a text nor an object such as {{"name": "fox", "prompt": "A fox"}}.')
    return PromptRow(where, prompt, next((name for key in NAME_KEYS if isinstance(name := fields.get(key), str)), ""))


def _json_items(text: str) -> Iterator[tuple[str, object]]:
    try:
        whole = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise BadInput(f"line {error.lineno} is not valid JSON: {error.msg}. {_JSON_RULES}") from error
        for number, line in enumerate(text.split("\n"), 1):
            try:
                yield from [(f"line {number}", json.loads(line))] if line.strip() else []
            except json.JSONDecodeError as error:
                raise BadInput(f"line {number} is not valid JSON: {error.msg}. {_JSON_RULES}") from error
        return
    if isinstance(whole, dict):
        whole = next((items for key, items in whole.items() if key_of(key) == "prompts"), whole)
    yield from ((f"item {n}", item) for n, item in enumerate(whole if isinstance(whole, list) else [whole], 1))


def _from_json(text: str) -> list[PromptRow]:
    try:
        return [_json_entry(where, item) for where, item in _json_items(text)]
    except (RecursionError, ValueError) as error:
        raise BadInput("this JSON is too deeply nested, or holds too long a number, to be a list of texts.") from error


def _from_lines(lines: list[str], suffix: str, warn: Warn) -> list[PromptRow]:
    is_table, delimiters = suffix in (".csv", ".tsv"), DELIMITERS
    if declared := re.fullmatch(r'"?sep=([^\w"\s]|\t)"?[,;\s]*', lines[0], re.I):
        is_table, delimiters, lines = True, declared[1], ["", *lines[1:]]
    # In plain text only a tab parts columns, and a comma at the end of a line belongs to its prompt.
    parting = delimiters.replace("|", "") or delimiters if is_table and suffix != ".tsv" else "\t"
    if header := prompt_table.find_header(lines, delimiters, is_table):
        if not all(map(RULE.fullmatch, lines[: header.index])):
            warn(f"line {header.index + 1} is taken for the header, and what is above it for a title.")
        if len(header.keys) > 1:
            return list(prompt_table.under_header(lines, header, warn))
        return listed_prompts(lines, header.index + 1, "\t", warn)
    unmarked = lines if is_table else [line[found.end() :] if (found := MARKER.match(line)) else line for line in lines]
    delimiter = prompt_table.delimiter_of(unmarked, parting)
    entries = prompt_table.without_header(lines, delimiter) if delimiter else listed_prompts(lines, 0, parting, warn)
    if is_table or delimiter:
        prompt_table.refuse_unknown_header(entries)
    return entries


def _problems(entries: Sequence[PromptRow]) -> Iterator[str]:
    first_with: dict[tuple[str, str], PromptRow] = {}
    for entry in entries:
        if not entry.prompt:
            yield f"{entry.where} has no prompt. Give it one, or remove it."
        if len(entry.prompt) > MAX_PROMPT_CHARACTERS:
            yield f"{entry.where} is over the limit of {MAX_PROMPT_CHARACTERS:,} characters for a prompt."
        if len(entry.name) > MAX_SCENE_NAME:
            yield f"{entry.where}: its name is over the limit of {MAX_SCENE_NAME} characters."
        if odd := re.search("[\x00-\x08\x0e-\x1f\ud800-\udfff]", entry.prompt + entry.name):
            yield f"{entry.where} holds {odd[0]!a}, a control code or half of a character. Remove it."
        for kind, text in (("prompt", entry.prompt), ("name", entry.name)):
            if text and (twin := first_with.setdefault((kind, fold(" ".join(text.split()))), entry)) is not entry:
                yield f"{entry.where} is a duplicate: it has the same {kind} as {twin.where}. Change or remove one."


def read_prompts(path: Path, warn: Warn) -> list[PromptRow]:
    if not path.is_file():
        raise BadInput(f"{path}: this is not a file.")
    text, suffix = _text_of(path), path.suffix.lower()
    with about(str(path)):
        if text.count("\n") > _MAX_LINES:
            raise BadInput(f"it is over the limit of {_MAX_LINES:,} lines, for at most {MAX_PROMPTS:,} prompts.")
        # A prompt may start with a bracket too, as in `[Shot 1]` or `{red|blue}`.
        is_json = suffix in (".json", ".jsonl", ".ndjson") or re.match(r"""\s*([\[{]\s*){1,2}["']""", text)
        if is_json and text.strip():
            entries = _from_json(text)
        else:
            entries = _from_lines(text.split("\n"), suffix, lambda why: warn(f"{path.name}: {why}"))
        if not entries:
            raise BadInput("it holds no prompts. Write one on each line.")
        if len(entries) > MAX_PROMPTS:
            raise BadInput(f"{len(entries):,} prompts is over the limit of {MAX_PROMPTS:,}. Keep a sample of them.")
        entries = [replace(each, prompt=each.prompt.strip(), name=" ".join(each.name.split())) for each in entries]
        if problems := list(_problems(entries)):
            raise BadInput(*problems[:10])
    return entries
