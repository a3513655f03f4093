"""Finds the one node that an edit names by class, title or id."""

from collections.abc import Iterable

from screentest.errors import BadInput, suggestion
from screentest.experiment.graph import Graph
from screentest.experiment.pairing import fold

_LISTED = 30


def listed(texts: Iterable[str]) -> str:
    every = list(dict.fromkeys(texts))
    return (", ".join(every[:_LISTED]) or "none") + (", and more" if every[_LISTED:] else "")


def _names(graph: Graph, id: str) -> tuple[str, ...]:
    return graph.nodes[id].class_type, graph.nodes[id].title, id


def nodes_named(name: str, graph: Graph) -> list[str]:
    """Nodes that no saved file depends on count only if no other fits."""
    fitting = [id for id in graph.nodes if fold(name.strip()) in map(fold, _names(graph, id))]
    return [id for id in fitting if id in graph.live] or fitting


def node_named(name: str, graph: Graph) -> str:
    fitting = nodes_named(name, graph)
    if len(fitting) > 1:
        raise BadInput(
            f"{name} fits several nodes. Name one by its title or id: {listed(map(graph.describe, fitting))}."
        )
    if not fitting:
        live = [id for id in graph.nodes if id in graph.live]
        hint = suggestion(name, (each for id in live for each in _names(graph, id)))
        classes = sorted(graph.nodes[id].class_type for id in live)
        raise BadInput(f"no node has the class, title or id {name}.{hint} There are: {listed(classes)}.")
    return fitting[0]


def live_node_named(name: str, graph: Graph) -> str:
    if (id := node_named(name, graph)) not in graph.live:
        raise BadInput(f"{graph.describe(id)} does not feed the saved output, so this would change nothing.")
    return id
