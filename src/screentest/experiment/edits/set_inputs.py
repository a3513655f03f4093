"""Sets inputs in one arm."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from screentest.errors import BadInput, suggestion
from screentest.experiment.edits.definitions import TYPE_BY_NAME, Definitions, NeedsDefinitions
from screentest.experiment.edits.naming import listed, nodes_named
from screentest.experiment.edits.node_inputs import editor_default, with_inputs
from screentest.experiment.graph import Graph, Link
from screentest.experiment.located import about
from screentest.experiment.node_schema import SchemaInput
from screentest.experiment.targets import Target, nearest_selector, targets_in, typed, with_values


def _target(selector: str, graph: Graph) -> Target:
    targets = targets_in(selector, graph)
    if not targets:
        classes = sorted(graph.nodes[id].class_type for id in graph.live)
        raise BadInput(
            "this names no node that feeds the output. Write Class.input, title.input or id.input."
            f"{nearest_selector(selector, [graph])} There are: {listed(classes)}."
        )
    if len(targets) > 1:
        options = (f"{each} ({graph.nodes[each.node].title})" for each in targets)
        raise BadInput(f"this fits several inputs. Name each by its node's title or id: {listed(options)}.")
    return targets[0]


def _is_plain(target: Target, written: Any, graph: Graph) -> bool:
    """The value that it replaces tells the type, unless it may be a link or a choice with inputs of its own."""
    if not (isinstance(written, str) and target.is_in(graph)):
        return False
    if isinstance(target.value_in(graph), Link):
        names_a_node = nodes_named(written, graph) or nodes_named(written.rpartition(".")[0], graph)
        is_number = written.replace(".", "", 1).isdecimal()
        return target.input not in TYPE_BY_NAME and (is_number or not names_a_node)
    return not any(name.startswith(f"{target.input}.") for name in graph.nodes[target.node].inputs)


def _by_definition(graph: Graph, id: str, written: Mapping[str, Any], host: Definitions) -> Graph:
    """As in the editor, a new choice drops the inputs of the old one and brings its own."""
    old = graph.nodes[id]

    def is_under_a_choice(name: str) -> bool:
        return any(name.startswith(f"{each}.") for each in written)

    def kept_or_default(name: str, input: SchemaInput) -> Any:
        if not is_under_a_choice(name):
            return None
        return old.inputs[name] if name in old.inputs else editor_default(name, input)

    node = replace(old, inputs={name: value for name, value in old.inputs.items() if not is_under_a_choice(name)})
    return Graph({**graph.nodes, id: with_inputs(node, written, kept_or_default, graph, host)})


def with_set(graph: Graph, values: Mapping[str, Any], host: Definitions | None) -> Graph:
    plain: dict[Target, object] = {}
    others: dict[str, dict[str, Any]] = {}
    for selector, written in values.items():
        with about(selector):
            target = _target(selector, graph)
            if target in plain or target.input in others.get(target.node, {}):
                raise BadInput("this edit sets that input twice. Remove one.")
            if _is_plain(target, written, graph):
                plain[target] = typed(written, target.value_in(graph))
            elif target.keys:
                raise BadInput("give one value.")
            elif host:
                others.setdefault(target.node, {})[target.input] = written
            elif target.is_in(graph):
                raise NeedsDefinitions
            else:
                names = graph.nodes[target.node].inputs
                raise NeedsDefinitions(
                    f"{graph.describe(target.node)} has no input {target.input} in the file."
                    f"{suggestion(target.input, names)} It has: {listed(names)}."
                )
    graph = with_values(graph, plain)
    for id, written in others.items():
        assert host
        graph = _by_definition(graph, id, written, host)
    return graph
