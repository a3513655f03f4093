"""Gives a node another class, and keeps what the two classes have in common."""

from dataclasses import replace
from typing import Any

from screentest.errors import BadInput
from screentest.experiment.edits.definitions import Definitions, fits, link_type
from screentest.experiment.edits.naming import listed, live_node_named
from screentest.experiment.edits.node_inputs import editor_default, with_inputs
from screentest.experiment.edits.widgets import widget_type
from screentest.experiment.edits.wiring import descendants, with_required_links
from screentest.experiment.front_matter import Replace
from screentest.experiment.graph import Graph, Link, Node
from screentest.experiment.node_schema import SchemaInput
from screentest.experiment.pairing import fold
from screentest.experiment.seeds import is_seed_name


def _can_hold(input: SchemaInput, value: Any, graph: Graph, host: Definitions) -> bool:
    if isinstance(value, Link):
        return input.type == "COMBO" or fits(host.output_at(graph, value).type, link_type(input))
    return bool(widget_type(input))


def _with_renamed_links(node: Node, old: Node, graph: Graph, host: Definitions) -> Node:
    """One class's `image` is another's `images`."""
    left = [link for name, link in old.links.items() if link not in node.links.values()]
    sockets = {name: each for name, each in host.inputs(node).items() if not widget_type(each)}
    for link in left:
        open_inputs = [
            name for name in sockets if name not in node.inputs and _can_hold(sockets[name], link, graph, host)
        ]
        open_inputs = [name for name in open_inputs if sockets[name].required] or open_inputs
        if len(open_inputs) == 1 and sum(_can_hold(sockets[open_inputs[0]], each, graph, host) for each in left) == 1:
            node = replace(node, inputs={**node.inputs, open_inputs[0]: link})
    return node


def _new_slot(graph: Graph, link: Link, class_type: str, host: Definitions) -> int:
    old, outputs = host.output_at(graph, link), host.outputs(class_type)
    fitting = [each for each in outputs if fits(each.type, old.type)]
    if not fitting:
        raise BadInput(
            f"{graph.describe(link.node)} gives {old.type} to other nodes, and {class_type} does not. "
            f"It gives: {listed(each.type for each in outputs)}."
        )
    return min(fitting, key=lambda each: (fold(each.name) != fold(old.name), each.slot != old.slot)).slot


def replaced(graph: Graph, edit: Replace, host: Definitions) -> Graph:
    id, class_type = live_node_named(edit.node, graph), host.class_named(edit.class_type)
    old = graph.nodes[id]
    seeds = [value for name, value in old.inputs.items() if is_seed_name(name)]

    def kept_or_default(name: str, input: SchemaInput) -> Any:
        # A seed is kept under any name, since the two clips would otherwise be different takes.
        value = old.inputs.get(name, seeds[0] if is_seed_name(name) and len(seeds) == 1 else None)
        return value if value is not None and _can_hold(input, value, graph, host) else editor_default(name, input)

    has_own_title = old.title not in (old.class_type, host.title_of(old.class_type))
    title = edit.title or (old.title if has_own_title else host.title_of(class_type))
    node = with_inputs(Node(class_type, {}, {**old.meta, "title": title}), edit.inputs, kept_or_default, graph, host)
    node = _with_renamed_links(node, old, graph, host)
    node = with_required_links(node, graph, descendants(graph, [id]), host)
    fed = {place: graph.nodes[place.node].links[place.input] for place in graph.consumers[id]}
    moved = {place: Link(id, _new_slot(graph, link, class_type, host)) for place, link in fed.items()}
    return Graph({**graph.nodes, id: node}).with_inputs(moved)
