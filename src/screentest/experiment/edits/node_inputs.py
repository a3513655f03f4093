"""Gives a node the inputs that an edit names, and the editor's defaults for the rest."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from screentest.errors import BadInput, suggestion
from screentest.experiment.edits.definitions import Definitions, fits, link_type
from screentest.experiment.edits.naming import listed, nodes_named
from screentest.experiment.edits.widgets import default_of, guessed, widget_type, widget_value
from screentest.experiment.graph import Graph, Link, Node
from screentest.experiment.located import about
from screentest.experiment.node_schema import SchemaInput, may_be_read, nested_names
from screentest.experiment.pairing import fold

_PLAIN_TYPES = ("INT", "FLOAT", "STRING", "BOOLEAN")


def is_written_link(written: Any) -> bool:
    """A link may be written as in an export, with any name for the node: `[VAELoader, 0]`."""
    return isinstance(written, list) and len(written) == 2 and all(isinstance(each, str) for each in written)


def _link(name: str, wanted: str, graph: Graph, host: Definitions) -> Link:
    named = host.outputs_named(name, graph)
    fitting = [link for link in named if fits(host.output_at(graph, link).type, wanted)]
    if not fitting:
        raise BadInput(f"it takes {wanted}, which {name} does not give. That gives: {host.spelt(graph, named)}.")
    if len(fitting) > 1:
        raise BadInput(f"{name} gives {wanted} more than once. Name one: {host.spelt(graph, fitting)}.")
    return fitting[0]


def _value(written: Any, input: SchemaInput, graph: Graph, host: Definitions) -> Any:
    if is_written_link(written) and not input.options.get("multiselect"):
        return _link(".".join(written), link_type(input), graph, host)
    if isinstance(written, str) and not widget_type(input):
        takes_values = any(fits(link_type(input), each) for each in _PLAIN_TYPES)
        if nodes_named(written, graph) or not takes_values:
            return _link(written, link_type(input), graph, host)
    return widget_value(written, input)


def _undeclared(name: str, written: Any, node: Node, host: Definitions) -> Any:
    definition, declared = host.of(node.class_type), host.inputs(node)
    if name[-1:].isdigit() and may_be_read(name, written, definition):
        return guessed(written)
    nested = [*declared, *nested_names(definition["input"])]
    if name in nested and "." in name:
        hint = f" It counts only with another choice of {name.rpartition('.')[0]}."
    else:
        dotted = next((each for each in nested if each.endswith(f".{name}")), None)
        hint = f" Did you mean {dotted}?" if dotted else suggestion(name, nested)
    raise BadInput(f"{node.class_type} has no input {name}.{hint} It has: {listed(declared)}.")


def _spelt_as(name: str, declared: Iterable[str]) -> str:
    names = list(declared)
    return name if name in names else next((each for each in names if fold(each) == fold(name)), name)


def with_inputs(
    node: Node, written: Mapping[str, Any], fallback: Callable[[str, SchemaInput], Any], graph: Graph, host: Definitions
) -> Node:
    """An input that the node lacks takes what is written, or else what `fallback` gives, unless that is None."""
    waiting, seen = dict(written), set()
    # The choice in a dynamic combo brings further inputs, so the declared ones are read again after each.
    while unseen := [each for each in host.inputs(node) if each not in seen]:
        seen.add(name := min(unseen, key=lambda each: each.count(".")))
        input, key = host.inputs(node)[name], _spelt_as(name, waiting)
        if key in waiting:
            with about(f"input {name}"):
                value = _value(waiting.pop(key), input, graph, host)
        else:
            value = node.inputs[name] if name in node.inputs else fallback(name, input)
        if value is not None:
            node = replace(node, inputs={**node.inputs, name: value})
    others = {name: _undeclared(name, each, node, host) for name, each in waiting.items()}
    return replace(node, inputs={**node.inputs, **others})


def editor_default(name: str, input: SchemaInput) -> Any:
    default = default_of(input)
    if default is None and widget_type(input) and input.required:
        raise BadInput(f"input {name}: the host has no choice to offer for it. Give one under `inputs`.")
    return default
