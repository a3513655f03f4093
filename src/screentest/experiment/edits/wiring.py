"""Links the required inputs of a new node that its edit leaves open."""

from collections.abc import Collection
from dataclasses import replace

from screentest.errors import BadInput
from screentest.experiment.edits.definitions import ANY, Definitions, fits, link_type
from screentest.experiment.graph import Graph, Link, Node


def descendants(graph: Graph, ids: Collection[str]) -> set[str]:
    """Returns `ids` and all that they feed."""
    found = set(ids)
    for id in graph.order:
        if any(link.node in found for link in graph.nodes[id].links.values()):
            found.add(id)
    return found


def with_required_links(node: Node, graph: Graph, later: Collection[str], host: Definitions) -> Node:
    """Each takes the one output of its type that there is. The nodes in `later` come after this one."""
    givers = [id for id in graph.nodes if id in graph.live and id not in later]
    for name, input in host.inputs(node).items():
        if name in node.inputs or not input.required:
            continue
        wanted = link_type(input)
        offered = [
            Link(id, each.slot)
            for id in givers
            for each in host.outputs_in(graph, id)
            if each.type != ANY and fits(each.type, wanted) and Link(id, each.slot) not in node.links.values()
        ]
        needs = f"{node.class_type} needs {wanted} for its input {name}"
        if not offered:
            raise BadInput(f"{needs}, and no node before it has one to spare. Give it under `inputs`.")
        if len(offered) > 1:
            raise BadInput(
                f"{needs}, and there are several. Name one, as in `inputs: {{{name}: "
                f'"{offered[0].node}.{offered[0].slot}"}}`: {host.spelt(graph, offered)}.'
            )
        node = replace(node, inputs={**node.inputs, name: offered[0]})
    return node
