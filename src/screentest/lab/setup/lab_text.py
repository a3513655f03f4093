"""Edits a lab's files as text, so that their comments, line endings and encoding stay."""

import codecs
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

import yaml

from screentest.concourse.documents import parse_document
from screentest.concourse.layout import VARS
from screentest.experiment.limits import MAX_PROSE_BYTES
from screentest.store.files import atomically, read_text

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
# A top-level key, with the lines that its value goes on in.
_ENTRY = re.compile(r"(?m)^(\w+) *:.*\n(?:(?:(?:#.*)?\n)*[ \]-].*\n)*")


def read_lab_file(path: Path) -> str:
    text = read_text(path, MAX_PROSE_BYTES)
    return text if text.endswith("\n") else f"{text}\n"


def rewrite(path: Path, text: str) -> None:
    """The file keeps its byte order mark, its line endings and its mode. A link to it stays one."""
    held = path.read_bytes()
    bom, codec = next((each for each in _BOMS.items() if held.startswith(each[0])), (b"", "utf-8"))
    ending = "\r\n" if "\r\n".encode(codec) in held else "\n"
    with atomically(path.resolve()) as scratch:
        scratch.write_bytes(bom + text.replace("\n", ending).encode(codec))
        shutil.copymode(path, scratch)


def entries(text: str) -> dict[str, str]:
    """Returns each var's lines."""
    return {found[1]: found[0] for found in _ENTRY.finditer(text)}


def with_entries(text: str, wanted: Mapping[str, str]) -> str:
    """Only the vars that the text has are replaced."""
    return _ENTRY.sub(lambda found: wanted.get(found[1], found[0]), text)


def with_values(text: str, values: Mapping[str, str | list[str]]) -> str:
    held, present = parse_document(text, str(VARS)), entries(text)
    lines = {
        name: yaml.safe_dump(
            {name: value}, allow_unicode=True, width=2**16, default_flow_style=None if type(value) is list else False
        )
        for name, value in values.items()
        if held.get(name) != value
    }
    return with_entries(text, lines) + "".join(line for name, line in lines.items() if name not in present)


def with_secret(text: str, name: str, is_wanted: bool = True) -> str:
    """A secret has no line of its own, since even an empty one would hide the credential manager's value."""
    listed = [str(each) for each in parse_document(text, str(VARS)).get("secrets") or []]
    if (name in listed) != is_wanted:
        listed = [*listed, name] if is_wanted else [each for each in listed if each != name]
    return with_values(with_entries(text, {name: ""}), {"secrets": listed})
