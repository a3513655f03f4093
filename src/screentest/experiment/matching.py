"""Decides which node of one graph is which node of another, without trusting ids."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from itertools import product

from screentest.experiment.graph import Graph, Node, digest


def _downstream_hashes(graph: Graph, own: Callable[[Node], object]) -> dict[str, str]:
    hashes: dict[str, str] = {}
    for id in reversed(graph.order):
        uses = sorted((hashes[consumer], name) for consumer, name in graph.consumers[id])
        hashes[id] = digest((own(graph.nodes[id]), uses))
    return hashes


def _signatures(graph: Graph) -> list[dict[str, Hashable]]:
    """Ways to recognise a node, the surest first."""
    own = {id: digest((node.class_type, node.values)) for id, node in graph.nodes.items()}
    below = _downstream_hashes(graph, lambda node: (node.class_type, node.values))
    shape_above = graph.upstream_hashes(lambda node: node.class_type)
    shape_below = _downstream_hashes(graph, lambda node: node.class_type)
    ways = [(graph.hashes, below), (shape_above, shape_below), (own, shape_below), (graph.hashes,), (own,)]
    return [{id: tuple(part[id] for part in way) for id in graph.nodes} for way in ways]


def _alike(a: dict[str, Hashable], b: dict[str, Hashable], pairs: dict[str, str]) -> Iterator[list[list[str]]]:
    """Groups of nodes, one from each graph, that are still unpaired and share a signature."""
    groups: dict[Hashable, list[list[str]]] = defaultdict(lambda: [[], []])
    for side, (signatures, taken) in enumerate(((a, set(pairs)), (b, set(pairs.values())))):
        for id, signature in signatures.items():
            if id not in taken:
                groups[signature][side].append(id)
    return iter(groups.values())


def _traits(graph: Graph, id: str, name_of: Callable[[str], str | None]) -> set[Hashable]:
    node = graph.nodes[id]
    neighbours = [("from", name, link.node) for name, link in node.links.items()]
    neighbours += [("to", name, consumer) for consumer, name in graph.consumers[id]]
    return {
        *((name, digest(value)) for name, value in node.values.items()),
        *((way, name, graph.nodes[other].class_type) for way, name, other in neighbours),
        *((way, name, "node", known) for way, name, other in neighbours if (known := name_of(other))),
    }


def match_nodes(a: Graph, b: Graph) -> dict[str, str]:
    """For nodes of `a`, their counterparts in `b`."""
    pairs: dict[str, str] = {}
    for level, (in_a, in_b) in enumerate(zip(_signatures(a), _signatures(b), strict=True)):
        for ours, theirs in _alike(in_a, in_b, pairs):
            if level == 0 or len(ours) == len(theirs) == 1:  # at the first level, twins are interchangeable
                pairs.update(zip(ours, theirs, strict=False))

    back = {theirs: ours for ours, theirs in pairs.items()}
    classes: list[dict[str, Hashable]] = [{id: n.class_type for id, n in g.nodes.items()} for g in (a, b)]
    for ours, theirs in _alike(classes[0], classes[1], pairs):
        traits_a = {id: _traits(a, id, lambda other: other if other in pairs else None) for id in ours}
        traits_b = {id: _traits(b, id, back.get) for id in theirs}
        ranked = sorted(
            (-shared, a.nodes[x].title != b.nodes[y].title, x != y, x, y)
            for x, y in product(ours, theirs)
            if (shared := len(traits_a[x] & traits_b[y]))
        )
        for *_, x, y in ranked:
            if x not in pairs and y not in back:
                pairs[x], back[y] = y, x
    return pairs
