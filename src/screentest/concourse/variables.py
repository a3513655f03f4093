"""((source:path.field)): what Concourse takes for a var, and how it pastes in the value."""

import posixpath
import re
import string
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from screentest.concourse.documents import Text, YamlMap
from screentest.errors import BadInput, Problems

LOCAL = "."
# Stand-ins for values that only a running build has. YAML text cannot hold them, and they survive being pasted.
UNKNOWN, SECRET = "\0", "\1"
ABSENT = object()
_ALLOWED = frozenset(string.digits + '_-/.:@"')  # and the letters of any script


@dataclass(frozen=True)
class Var:
    source: str
    path: str
    fields: tuple[str, ...] = ()


def find_vars(text: str) -> Iterator[str]:
    """Yield what stands between the brackets of each var."""
    return (name for name in re.findall(r"\(\(([^()]+)\)\)", text) if all(c.isalpha() or c in _ALLOWED for c in name))


def _split(text: str, separator: str, limit: int = 0) -> list[str]:
    return re.split(rf'{re.escape(separator)}(?=[^"]*(?:"[^"]*"[^"]*)*$)', text, maxsplit=limit)


def parse_var(name: str) -> Var:
    if name.count('"') % 2:
        raise BadInput("has a quote that is never closed. Close it")
    *source, rest = _split(name, ":", 1)
    parts = [part.replace('"', "") for part in _split(rest, ".")]
    parts = [part if part.startswith("/") else posixpath.normpath(f"/{part}")[1:] for part in parts]
    if not all(parts):
        raise BadInput("has an empty part. Write it as ((name)), ((name.field)) or ((source:name))")
    return Var("".join(source).replace('"', ""), parts[0], tuple(parts[1:]))


def is_known(text: str) -> bool:
    return UNKNOWN not in text and SECRET not in text


def static(values: Mapping[Any, Any]) -> Callable[[Var], object]:
    """Look up the vars that are given when a pipeline is set. Any other is left in place."""
    return lambda var: ABSENT if var.source else values.get(var.path, ABSENT)


def _field_of(value: object, var: Var) -> object:
    for field in var.fields:
        if value is ABSENT or value in (UNKNOWN, SECRET):
            break
        if not isinstance(value, YamlMap) or field not in value:
            raise BadInput(f"asks for the field {field}, which {var.path} lacks. Add it, or mend the name")
        value = value[field]
    return value


def interpolate(node: Any, look_up: Callable[[Var], object], problems: Problems) -> Any:
    """`look_up` gives a value or ABSENT, or raises BadInput with the end of a sentence about the var."""
    if isinstance(node, YamlMap):
        keys = [interpolate(key, look_up, problems) for key in node]
        keys = [new if isinstance(new, str) else old for new, old in zip(keys, node, strict=True)]
        return YamlMap(zip(keys, interpolate(list(node.values()), look_up, problems), strict=True), node.place)
    if isinstance(node, list):
        return [interpolate(item, look_up, problems) for item in node]
    if not isinstance(node, Text):
        return node
    text = str(node)
    for name in find_vars(node):
        try:
            var = parse_var(name)
            if (value := _field_of(look_up(var), var)) is ABSENT:
                continue
            if not isinstance(value, str) and node == f"(({name}))":
                return value
            if not isinstance(value, str) and type(value) is not int:
                raise BadInput("stands inside a longer text, so its value must be text too. Put the value in quotes")
        except BadInput as error:
            problems.append(f"{node.place}: (({name})) {error}.")
            value = UNKNOWN
        text = text.replace(f"(({name}))", str(value))
    return Text(text, node.place)
