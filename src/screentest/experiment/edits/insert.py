"""Puts a new node between a node and all that it feeds."""

from collections.abc import Sequence
from dataclasses import replace

from screentest.errors import BadInput
from screentest.experiment.edits.definitions import ANY, Definitions, Output, fits, link_type, users_of
from screentest.experiment.edits.naming import listed
from screentest.experiment.edits.node_inputs import editor_default, with_inputs
from screentest.experiment.edits.widgets import widget_type
from screentest.experiment.edits.wiring import descendants, with_required_links
from screentest.experiment.front_matter import Insert
from screentest.experiment.graph import Graph, Link, Node
from screentest.experiment.pairing import fold


def _is_used(graph: Graph, link: Link) -> bool:
    return any(place.node in graph.live for place in users_of(graph, link))


def _known_as(graph: Graph, link: Link, host: Definitions) -> set[str]:
    """A text encoder's output is `positive` only by the input that it feeds."""
    return {fold(host.output_at(graph, link).name), *(fold(place.input) for place in users_of(graph, link))}


def _linked_to(offered: Sequence[Link], node: Node, graph: Graph, host: Definitions) -> Node:
    """Links the node's open inputs to the outputs that it comes after."""
    outputs = host.outputs(node.class_type)
    sockets = {name: input for name, input in host.inputs(node).items() if not widget_type(input)}
    # An optional input is linked only if the node hands its type on.
    wanted = {
        name: link_type(input)
        for name, input in sockets.items()
        if input.required or any(fits(each.type, link_type(input)) for each in outputs)
    }
    for name in sorted(
        wanted.keys() - node.inputs.keys(), key=lambda name: (wanted[name] == ANY, [*wanted].index(name))
    ):
        spare = (link for link in offered if link not in node.links.values())
        fitting = [link for link in spare if fits(host.output_at(graph, link).type, wanted[name])]
        rivals = {fold(other) for other in wanted if other not in node.inputs and wanted[other] == wanted[name]}
        named = [link for link in fitting if fold(name) in _known_as(graph, link, host)]
        unclaimed = [link for link in fitting if not rivals & _known_as(graph, link, host)]
        if not named and unclaimed and len(rivals) > 1 and {"positive", "negative"} <= rivals:
            raise BadInput(
                f"it is unclear whether {host.spelt(graph, unclaimed)} is positive. Give both under `inputs`."
            )
        likely = named if len(rivals) > 1 and named else unclaimed if len(rivals) > 1 else fitting
        likely = [link for link in likely if _is_used(graph, link)] or likely
        if len(likely) > 1:
            raise BadInput(
                f"several outputs fit the input {name} of {node.class_type}. Name one in `after` or under `inputs`: "
                f"{host.spelt(graph, likely)}."
            )
        if likely:
            node = replace(node, inputs={**node.inputs, name: likely[0]})
    return node


def _handed_on(node: Node, after: str, graph: Graph, host: Definitions) -> dict[Link, Output]:
    """Returns the new node's output for each link that passes through it."""
    spare, found = host.outputs(node.class_type), {}
    sockets = {name: input for name, input in host.inputs(node).items() if name in node.links}
    output_names = {fold(each.name) for each in spare}
    for name in sorted(sockets, key=lambda name: (fold(name) not in output_names, node.links[name].node != after)):
        link = node.links[name]
        if link in found or (widget_type(sockets[name]) and link.node != after):
            continue
        given = host.output_at(graph, link).type
        fitting = [each for each in spare if fits(each.type, given)]
        if link.node != after:
            fitting = [each for each in fitting if each.type != ANY]
        if fitting:
            found[link] = min(fitting, key=lambda each: (fold(each.name) != fold(name), each.type == ANY))
            spare.remove(found[link])
    return found


def inserted(graph: Graph, edit: Insert, id: str, host: Definitions) -> Graph:
    class_type = host.class_named(edit.class_type)
    offered = host.outputs_named(edit.after, graph)
    after = offered[0].node
    node = Node(class_type, {}, {"title": edit.title or host.title_of(class_type)})
    node = _linked_to(offered, with_inputs(node, edit.inputs, editor_default, graph, host), graph, host)
    passing = [link for link in _handed_on(node, after, graph, host) if link in offered and _is_used(graph, link)]
    if not passing:
        raise BadInput(_no_place_for(node, offered, graph, host))
    later = descendants(graph, [place.node for link in passing for place in users_of(graph, link)])
    node = with_required_links(node, graph, later, host)
    # What feeds the new node cannot also follow it.
    earlier = graph.ancestors(link.node for link in node.links.values())
    moved = {
        place: Link(id, output.slot)
        for link, output in _handed_on(node, after, graph, host).items()
        for place in users_of(graph, link)
        if place.node not in earlier
    }
    edited = Graph({**graph.nodes, id: node}).with_inputs(moved)
    if id not in edited.live:
        raise BadInput(f"{class_type} would feed nothing, since its own inputs come from what follows {edit.after}.")
    return edited


def _no_place_for(node: Node, offered: Sequence[Link], graph: Graph, host: Definitions) -> str:
    takes = [link_type(input) for input in host.inputs(node).values() if not widget_type(input)]
    gives = [each.type for each in host.outputs(node.class_type)]
    used = (host.output_at(graph, link).type for link in offered if _is_used(graph, link))
    others = (
        id
        for id in graph.nodes
        if graph.nodes[id].class_type in host.schema
        for each in host.outputs_in(graph, id)
        if each.type in takes and each.type in gives and _is_used(graph, Link(id, each.slot))
    )
    return (
        f"{node.class_type} cannot follow {graph.describe(offered[0].node)}, which gives {listed(used)} to the saved "
        f"output. It takes {listed(takes)}, and gives {listed(gives)}. "
        f"It can follow: {listed(map(graph.describe, others))}."
    )
