"""Finds the node inputs that `Class.input`, `title.input` or `id.input` names, and gives them new values."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from screentest.errors import BadInput, suggestion
from screentest.experiment.graph import Graph, Link, Place, comparable
from screentest.experiment.matching import match_nodes
from screentest.experiment.pairing import BASELINE, fold
from screentest.experiment.secrets import Secrets

_TRUTHS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


class Target(NamedTuple):
    node: str
    input: str
    keys: tuple[str, ...] = ()
    """These lead into an input that is a dictionary, as a LoRA stack's are."""

    @property
    def place(self) -> Place:
        return Place(self.node, self.input)

    def is_in(self, graph: Graph) -> bool:
        return self.input in graph.nodes[self.node].inputs

    def value_in(self, graph: Graph) -> Any:
        value: Any = graph.nodes[self.node].inputs.get(self.input)
        for key in self.keys:
            value = value[key]
        return value

    def __str__(self) -> str:
        return ".".join([self.node, self.input, *self.keys])


def _after(prefix: str, text: str) -> str | None:
    """Returns what follows the prefix and a dot. Folding can change a length, so the dots are counted."""
    *start, rest = text.split(".", prefix.count(".") + 1)
    return rest if start and fold(".".join(start)) == fold(prefix) else None


def _path_to(name: str, entries: Mapping[str, Any]) -> tuple[str, ...]:
    """A key may hold dots itself. The path is empty if there is no such entry."""
    if exact := next((key for key in entries if fold(key) == fold(name)), None):
        return (exact,)
    for key, value in entries.items():
        if isinstance(value, dict) and (rest := _after(key, name)):
            if not (path := _path_to(rest, value)):
                raise BadInput(f"{key} has no entry {rest}. It has: {', '.join(value) or 'none'}.")
            return (key, *path)
    return ()


def _targets(graph: Graph, inputs: Iterable[tuple[str, str | None]]) -> list[Target]:
    """An optional input that the export left out can be named too; the host's check catches a wrong name."""
    named = {Target(id, name) for id, name in inputs if name}
    paths = ((each.node, _path_to(each.input, graph.nodes[each.node].inputs)) for each in named)
    return sorted({Target(id, path[0], path[1:]) for id, path in paths if path} or named)


def _by_name(selector: str, graph: Graph) -> list[Target]:
    names = ((id, name) for id in graph.live for name in (graph.nodes[id].class_type, graph.nodes[id].title))
    return _targets(graph, ((id, _after(name, selector)) for id, name in names))


def _by_id(selector: str, graph: Graph) -> list[Target]:
    return _targets(graph, ((id, _after(id, selector)) for id in graph.live))


def targets_in(selector: str, graph: Graph) -> list[Target]:
    return _by_name(selector, graph) or _by_id(selector, graph)


def targets_by_arm(selector: str, graphs: Mapping[str, Graph]) -> dict[str, list[Target]]:
    """Ids differ between exports, so an id is the baseline's, unless only a variant's node of that id has the input."""
    named = {arm: _by_name(selector, graph) for arm, graph in graphs.items()}
    if any(named.values()):
        return named
    own = {arm: _by_id(selector, graph) for arm, graph in graphs.items()}
    held = {arm: [each for each in own[arm] if each.is_in(graph)] for arm, graph in graphs.items()}
    if any(held.values()) and not held[BASELINE]:
        return held
    if not own[BASELINE]:
        return own
    return {arm: _counterparts(own[BASELINE], graphs[BASELINE], graph) for arm, graph in graphs.items()}


def _counterparts(targets: list[Target], baseline: Graph, graph: Graph) -> list[Target]:
    if graph is baseline:
        return targets
    twins = match_nodes(baseline, graph)
    kept = (each for each in targets if twins.get(each.node) in graph.live)
    return _targets(graph, ((twins[each.node], ".".join([each.input, *each.keys])) for each in kept))


def nearest_selector(selector: str, graphs: Iterable[Graph]) -> str:
    nodes = [(id, graph.nodes[id]) for graph in graphs for id in sorted(graph.live)]
    known = (f"{by}.{name}" for id, node in nodes for by in (node.class_type, node.title, id) for name in node.inputs)
    return suggestion(selector, known)


def held_values(targets: Iterable[Target], graph: Graph) -> set[str]:
    """A link counts as its source, since ids differ between files."""
    values = (target.value_in(graph) for target in targets)
    return {graph.hashes[v.node] if isinstance(v, Link) else json.dumps(comparable(v)).strip('"') for v in values}


def typed(text: str, like: object) -> Any:
    """Front matter is all text, so a value takes the type of the one that it replaces."""
    if isinstance(like, str):
        return text
    if isinstance(like, dict):
        raise BadInput(f"this is a dictionary. Add a dot and one of its entries: {', '.join(like)}.")
    truth, number = _TRUTHS.get(text.lower()), None
    if re.fullmatch(r"[-+]?(\d{1,400}\.?\d*|\.\d+)(e[-+]?\d+)?", text, re.I | re.A) and math.isfinite(float(text)):
        number = int(text) if re.fullmatch(r"[-+]?\d+", text) else float(text)
    value = truth if isinstance(like, bool) else number
    if like is None or isinstance(like, Link):
        return next(each for each in (number, truth, text) if each is not None)
    if value is None:
        raise BadInput(f"{text} is not {'true or false' if isinstance(like, bool) else 'a number'}.")
    return value


def _with_entry(whole: Any, keys: tuple[str, ...], value: object) -> object:
    return {**whole, keys[0]: _with_entry(whole[keys[0]], keys[1:], value)} if keys else value


def with_values(graph: Graph, values: Mapping[Target, object]) -> Graph:
    inputs: dict[Place, object] = {}
    for target, value in values.items():
        whole = inputs.get(target.place, graph.nodes[target.node].inputs.get(target.input))
        inputs[target.place] = _with_entry(whole, target.keys, value)
    return graph.with_inputs(inputs)


def holds_secret(targets: Iterable[Target], graph: Graph, text: str) -> bool:
    """A node's title, or the input that it feeds, can make a secret of a plain `value`."""
    edited = with_values(graph, dict.fromkeys(targets, text))
    return text.strip() in Secrets.of([edited]).found - Secrets.of([graph]).found
