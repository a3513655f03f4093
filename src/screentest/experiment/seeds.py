"""Finds a graph's seeds, and moves them together."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from screentest.experiment.graph import Graph, Link, Place, selects
from screentest.experiment.switches import hands_on


@dataclass(frozen=True)
class Seed:
    """Where a seed's number is written, and the seed inputs that receive it."""

    place: Place
    value: int
    users: tuple[Place, ...]


def is_seed_name(name: str) -> bool:
    return bool(re.search(r"(^|[._])seed$", name, re.I))


def _whole_number(value: object) -> int | None:
    if isinstance(value, str) and re.fullmatch(r"\s*-?[0-9]{1,20}\s*", value):
        return int(value)
    return value if type(value) is int else None


def _origin(graph: Graph, place: Place) -> Place | None:
    """Follow links through primitives and reroutes to the number. A computed seed has no origin."""
    while isinstance(link := graph.nodes[place.node].inputs[place.input], Link):
        source = graph.nodes[link.node]
        names = [*source.links, *source.values]
        names = [name for name in names if is_seed_name(name)] or names
        if len(names) != 1:
            return None
        place = Place(link.node, names[0])
    return place if _whole_number(graph.nodes[place.node].values.get(place.input)) is not None else None


def _feeds_text(graph: Graph, ids: Iterable[str]) -> bool:
    return any(re.search(r"text|prompt|string", consumer.input) for id in ids for consumer in graph.consumers[id])


def writes_prompt(graph: Graph, seed: Seed) -> bool:
    givers = {user.node for user in seed.users}
    for id in graph.order:
        node = graph.nodes[id]
        if any(link.node in givers and hands_on(node, name, graph) for name, link in node.links.items()):
            givers.add(id)
    return _feeds_text(graph, givers)


def find_seeds(graph: Graph) -> list[Seed]:
    """The seeds that reach a saved file. The first, that of the earliest sampler, names the render."""
    users: dict[Place, list[Place]] = {}
    for id in graph.order:
        if id in graph.live or not graph.live:
            for name in filter(is_seed_name, graph.nodes[id].inputs):
                if origin := _origin(graph, Place(id, name)):
                    users.setdefault(origin, []).append(Place(id, name))
    seeds = [Seed(at, int(graph.nodes[at.node].values[at.input]), tuple(used)) for at, used in users.items()]
    samplers = [graph.ancestors([id]) for id, node in graph.nodes.items() if node.samples]

    def rank(seed: Seed) -> tuple[bool, int, bool, int]:
        samplers_fed = sum(seed.place.node in upstream for upstream in samplers)
        is_noise = any(graph.nodes[id].samples or "noise" in name for id, name in seed.users)
        # A switch plays no part here, since stored renders are named by this order.
        return _feeds_text(graph, (id for id, _ in seed.users)), -samplers_fed, not is_noise, seed.value

    return sorted(seeds, key=rank)


def names_seed(selector: str, graph: Graph, seed: Seed) -> bool:
    return any(selects(selector, graph.nodes[id], name) for id, name in (seed.place, *seed.users))


def moving_seeds(graph: Graph, fixed: Sequence[str]) -> list[Seed]:
    return [seed for seed in find_seeds(graph) if not any(names_seed(name, graph, seed) for name in fixed)]


def shifted(seeds: Sequence[Seed], first: int, wanted: int) -> dict[Place, int]:
    """Values that take the seed `first` to `wanted`. Other seeds move as far, so stages stay distinct."""

    def move(value: int) -> int:
        moved = value + wanted - first
        if value == first or value < 0:
            return moved
        return moved % (2**32 if value < 2**32 else 2**64)  # stay in the range that the node accepted

    return {seed.place: move(seed.value) for seed in seeds}


def with_seeds_of(baseline: Graph, variant: Graph, counterpart: Mapping[str, str]) -> Graph:
    """`variant` holding the baseline's seeds: the editor draws new ones between two exports."""
    theirs = find_seeds(baseline)
    by_user = {user: seed.value for seed in theirs for user in (seed.place, *seed.users)}
    values = {}
    for index, seed in enumerate(find_seeds(variant)):
        twins = (Place(counterpart.get(id, ""), name) for id, name in (*seed.users, seed.place))
        value = next((by_user[twin] for twin in twins if twin in by_user), None)
        if value is None and index == 0 and theirs:  # the variant replaced the sampler
            value = theirs[0].value
        if value is not None:
            values[seed.place] = value
    return variant.with_inputs(values)
