"""Takes a node out as the editor's Bypass does: what it fed takes its own input of that type."""

from dataclasses import replace

from screentest.errors import BadInput
from screentest.experiment.edits.definitions import ANY, TYPE_BY_NAME, Definitions, NeedsDefinitions, fits, link_type
from screentest.experiment.edits.naming import live_node_named
from screentest.experiment.edits.widgets import widget_type
from screentest.experiment.graph import Graph, Link, Place


def _plain_source(graph: Graph, id: str, user: Place) -> Link | None:
    """The names are enough where each tells a type, and no type comes twice."""
    links = graph.nodes[id].links
    by_type = {TYPE_BY_NAME.get(name): link for name, link in links.items()}
    if None in by_type or len(by_type) < len(links):
        return None
    return by_type.get(TYPE_BY_NAME.get(user.input))


def _source(graph: Graph, id: str, user: Place, host: Definitions) -> Link | None:
    node, output = graph.nodes[id], host.output_at(graph, graph.nodes[user.node].inputs[user.input])
    taken = host.taken_at(graph, user)
    wanted = link_type(taken) if taken and link_type(taken) != ANY else output.type
    # The editor lists the sockets before the widgets.
    inputs = sorted(host.inputs(node).items(), key=lambda each: bool(widget_type(each[1])))
    types = {name: link_type(input) for name, input in inputs}
    fitting = [name for name, each in types.items() if fits(each, output.type) and fits(each, wanted)]
    opposite = [name for name in [*types][output.slot : output.slot + 1] if name in fitting]
    exact = [name for name, each in types.items() if each == wanted]
    source = node.links.get(next(iter([*opposite, *exact, *fitting]), ""))
    if source is None and taken and (taken.required or widget_type(taken)):
        raise BadInput(
            f"{graph.describe(id)} takes no {wanted} to hand on, and {graph.describe(user.node)} needs one for its "
            f"input {user.input}. Before the bypass, `set` that input or bypass that node too."
        )
    return source


def bypassed(graph: Graph, name: str, host: Definitions | None) -> Graph:
    id = live_node_named(name, graph)
    nodes = {other: node for other, node in graph.nodes.items() if other != id}
    # A link into a file's prefix counts here, though it is no part of the result.
    users = [
        Place(other, input) for other, node in nodes.items() for input, v in node.inputs.items() if _is_from(v, id)
    ]
    for user in users:
        if host:
            source = _source(graph, id, user, host)
        elif not (source := _plain_source(graph, id, user)):
            raise NeedsDefinitions
        inputs = {**nodes[user.node].inputs, user.input: source}
        if source is None:
            del inputs[user.input]
        nodes[user.node] = replace(nodes[user.node], inputs=inputs)
    return Graph(nodes)


def _is_from(value: object, id: str) -> bool:
    return isinstance(value, Link) and value.node == id
