"""Reads EXPERIMENT.md: free prose, under optional YAML front matter."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from screentest.errors import BadInput, suggestion
from screentest.experiment import plain_yaml
from screentest.experiment.front_matter import (
    Bounds,
    Claim,
    Controls,
    Declared,
    Evidence,
    Factor,
    Find,
    FrontMatter,
    NeededPack,
    Prompts,
    References,
    SceneSettings,
    Section,
    UpTo,
)
from screentest.experiment.limits import MAX_PROSE_BYTES
from screentest.experiment.misread_settings import misread_settings
from screentest.experiment.spelling import keyword, with_plain_spaces
from screentest.experiment.stray_settings import stray_settings
from screentest.store.files import read_text

_MAX_OBJECTIONS = 10
_HOMES = {
    "up_to": "seeds: {up_to: 20}",
    "lowest": "find: {lowest: time.total_s}",
    "highest": "find: {highest: ssim}",
    "share": "claims: [{metric: harm, variant: no_worse, margin: 1, share: 0.8}]",
    "set": "scenes: {NAME: {set: {Class.input: value}}}",
    "insert": "arms: {NAME: {insert: {class: EasyCache, after: UNETLoader}}}",
    "bypass": "arms: {NAME: {bypass: LoraLoaderModelOnly}}",
    "replace": "arms: {NAME: {replace: {node: VAEDecode, class: VAEDecodeTiled}}}",
}


@dataclass(frozen=True)
class Page:
    settings: FrontMatter
    prose: str
    objections: Sequence[str] = ()
    """Each stops new renders. Results that are stored under such a page still open, with a mark."""


def read_experiment_md(path: Path) -> Page:
    return parse_experiment_md(read_text(path, MAX_PROSE_BYTES), path)


def parse_experiment_md(text: str, path: Path | str) -> Page:
    header, prose = _split(text, path)
    try:
        data, settings = _read_header(header, path)
    except BadInput:  # only now, since a page that reads as it stands must keep that reading
        header = with_plain_spaces(header)
        data, settings = _read_header(header, path)
    lines_above = text.count("\n") - prose.count("\n")
    found = [
        *misread_settings(header, settings),
        *((lines_above + line, why) for line, why in stray_settings(prose, data)),
    ]
    # The file's folder is left out, since these sentences are shared as marks.
    objections = [f"{Path(path).name}: line {line + 1}: {why}" for line, why in found[:_MAX_OBJECTIONS]]
    return Page(settings, prose, objections)


def _split(text: str, path: Path | str) -> tuple[str, str]:
    """Returns the front matter and the prose. Blank lines stand for the opening fence, so that line numbers hold."""
    if opening := re.match(r"\s*---[ \t]*\n", text):
        rest = text[opening.end() :]
        if closing := re.search(r"^(---|\.\.\.)[ \t]*$\n?", rest, re.M):
            return "\n" * opening[0].count("\n") + rest[: closing.start()], rest[closing.end() :]
        if re.search(rf"^({'|'.join(FrontMatter.model_fields)}):", rest, re.M):
            raise BadInput(f"{path}: the front matter is never closed. End it with a line of three dashes.")
    return "", text


def _read_header(header: str, path: Path | str) -> tuple[object, FrontMatter]:
    try:
        data = plain_yaml.load(header) or {}
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f" line {mark.line + 1}:" if mark else ""
        problem = getattr(error, "problem", None) or error
        advice = "Put text that holds : or # in quotes, and a pattern in single quotes."
        raise BadInput(f"{path}:{line} the front matter is not valid YAML: {problem}. {advice}") from error
    if not isinstance(data, dict):
        raise BadInput(f"{path}: the front matter must be keys and values, such as `seeds: 12`.")
    empty = [key for key, value in data.items() if value is None and keyword(key) in FrontMatter.model_fields]
    try:
        return data, FrontMatter.model_validate({key: value for key, value in data.items() if key not in empty})
    except ValidationError as error:
        raise BadInput(*(f"{path}: {_problem(each, empty)}" for each in error.errors())) from error


def _problem(error: Any, empty: Sequence[str]) -> str:
    # An arm's edits are read as a list, though most are not written as one.
    keys = [key for key in error["loc"] if error["loc"][0] != "arms" or not isinstance(key, int)]
    where = ".".join(map(str, keys)) or "the front matter"
    if error["type"] != "extra_forbidden":
        wanted = "give keys and values, such as {name: value}" if error["type"] == "model_type" else error["msg"]
        return f"{where}: {wanted.removeprefix('Value error, ')}."
    sections: dict[str, type[Section]] = {
        "evidence": Evidence,
        "scenes": SceneSettings,
        "claims": Claim,
        "gates": Bounds,
        "golden": Bounds,
        "packs": NeededPack,
        "references": References,
        "sweep": Factor,
        "controls": Controls,
        "seeds": UpTo,
        "find": Find,
        "prompts": Prompts,
        "environments": Declared,
    }
    if home := _HOMES.get(str(keyword(where))):
        return f"{where}: unknown key here. It goes inside another, as in `{home}`."
    if error["loc"][0] == "scenes" and "." in str(error["loc"][-1]):
        return f"{where}: unknown key. An input goes under `set`, as in `{_HOMES['set']}`."
    if empty and len(error["loc"]) == 1 and not suggestion(where, FrontMatter.model_fields):
        return f"{where}: unknown key. If it belongs to `{empty[-1]}`, which is empty, indent it."
    known = sections.get(error["loc"][0], FrontMatter).model_fields
    return f"{where}: unknown key.{suggestion(str(error['loc'][-1]), known) or ' Keys: ' + ', '.join(known) + '.'}"
