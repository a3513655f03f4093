"""Concourse's YAML files, parsed so that each text and mapping remembers where it was written."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Self

import yaml

from screentest.errors import BadInput
from screentest.experiment.limits import MAX_NESTING, MAX_PROSE_BYTES
from screentest.store.files import read_text

MAX_VALUES = 100_000
_TAG = "tag:yaml.org,2002:"


class Text(str):
    place: str

    def __new__(cls, text: str, place: str) -> Self:
        self = super().__new__(cls, text)
        self.place = place
        return self


class YamlMap(dict[Any, Any]):
    def __init__(self, items: Any, place: str) -> None:
        super().__init__(items)
        self.place = place

    def at(self, key: object) -> str:
        return next((own.place for own in self if own == key and isinstance(own, Text)), self.place)

    def without(self, *keys: object) -> "YamlMap":
        return YamlMap({key: value for key, value in self.items() if key not in keys}, self.place)


def tables(node: object) -> Iterator[YamlMap]:
    """Yield every mapping in `node`, at any depth."""
    if isinstance(node, YamlMap):
        yield node
    for child in node.values() if isinstance(node, YamlMap) else node if isinstance(node, list) else ():
        yield from tables(child)


def texts(node: object) -> Iterator[Text]:
    """Yield every text in `node`, keys included."""
    if isinstance(node, Text):
        yield node
    for child in (*node, *node.values()) if isinstance(node, YamlMap) else node if isinstance(node, list) else ():
        yield from texts(child)


class _Loader(yaml.SafeLoader):
    # To Concourse, a date or a lone = is text, and 12e3 is a number.
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag not in (f"{_TAG}timestamp", f"{_TAG}value")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def place(self, node: yaml.Node) -> str:
        return f"{self.name}: line {node.start_mark.line + 1}"

    def text(self, node: Any) -> Text:
        return Text(self.construct_scalar(node), self.place(node))

    def table(self, node: Any) -> YamlMap:
        return YamlMap(self.construct_mapping(node, deep=True), self.place(node))


_Loader.add_implicit_resolver(f"{_TAG}float", re.compile(r"[-+]?[0-9]+(\.[0-9]*)?[eE][-+]?[0-9]+$"), "-+0123456789")
_Loader.add_constructor(f"{_TAG}str", _Loader.text)
_Loader.add_constructor(f"{_TAG}map", _Loader.table)


def _check_expanded(root: yaml.Node, loader: _Loader) -> None:
    """A few lines of aliases can expand without bound, so they are counted before anything is built."""
    size, waiting = 0, [(root, 0)]
    while waiting:
        node, depth = waiting.pop()
        size += 1 + len(node.value) // 100
        if depth > MAX_NESTING:
            raise RecursionError
        if size > MAX_VALUES:
            raise BadInput(f"{loader.name}: its aliases expand past the limit of {MAX_VALUES:,} values. Use fewer.")
        if isinstance(node, yaml.SequenceNode):
            waiting += [(child, depth + 1) for child in node.value]
        elif isinstance(node, yaml.MappingNode):
            waiting += [(child, depth + 1) for pair in node.value for child in pair]
            seen = set()
            for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
                if key.value in seen:
                    raise BadInput(f"{loader.place(key)}: {key.value} is given twice. Keep one.")
                seen.add(key.value)


def parse_document(text: str, name: str) -> YamlMap:
    """Parse the first document, which is all that Concourse reads."""
    try:
        loader = _Loader(text)
        loader.name = name
        root = loader.get_node() if loader.check_node() else None
        if root:
            _check_expanded(root, loader)
        document = root and loader.construct_document(root)
    except RecursionError:
        raise BadInput(f"{name}: nested deeper than {MAX_NESTING} levels. Does an anchor hold its own alias?") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # the last three: a tag that lies
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or "a character or a value cannot be read"
        problem = re.sub(r" '[^<'][^']{2,}'", "", problem)  # what it quotes may be a secret
        raise BadInput(
            f"{name}:{f' line {mark.line + 1}:' if mark else ''} this is not valid YAML: {problem}. "
            "Indent with spaces, and put text that holds : # * or ! in quotes."
        ) from None
    if not isinstance(document, YamlMap):
        raise BadInput(f"{name}: this must hold keys and values, such as `name: value`.")
    return document


def read_document(path: Path) -> YamlMap:
    return parse_document(read_text(path, MAX_PROSE_BYTES), str(path))
