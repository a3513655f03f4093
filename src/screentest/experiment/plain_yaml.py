"""YAML without its surprises: no aliases, no tags, no repeated keys, and every scalar is text."""

from collections.abc import Hashable, Iterator
from typing import Any, ClassVar

import yaml

from screentest.experiment.limits import MAX_NESTING

Keys = tuple[str, ...]


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for pydantic to type: to YAML, an arm named `off` is false and seed 010 is 8."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _refuse_excess(text: str) -> None:
    depth = 0
    for event in yaml.parse(text, _TextLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent):  # a few lines of them can expand without bound
            problem = "aliases are not supported; quote text that starts with *"
        elif getattr(event, "tag", None):
            problem = "tags are not supported; quote text that starts with !"
        elif depth > MAX_NESTING:
            problem = f"nested deeper than the limit of {MAX_NESTING} levels"
        else:
            continue
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]


def load(text: str) -> Any:
    _refuse_excess(text)
    return yaml.load(text, _TextLoader)


def _below(keys: Keys, node: yaml.Node) -> Iterator[tuple[Keys, yaml.Node]]:
    yield keys, node
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from _below((*keys, key.value), value)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _below(keys, item)


def nodes_of(text: str) -> Iterator[tuple[Keys, yaml.Node]]:
    """Yields each value as it was typed, after the keys that lead to it. The text must be one that loads."""
    if root := yaml.compose(text, _TextLoader):
        yield from _below((), root)
