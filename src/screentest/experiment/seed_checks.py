"""Seeds that would spoil a trial: those that the host draws, and those that cannot be moved."""

import re
from collections.abc import Iterator, Sequence

from screentest.experiment.graph import Graph, Node, Place, selects
from screentest.experiment.limits import MAX_RENDERS
from screentest.experiment.seeds import find_seeds, is_seed_name

_NUMBERED = re.compile(r"(^|[._])seed_?(\d+|value|num|number|int)$", re.I)
# Packs read -1, -2 and -3 as codes, and a seed near them would be moved onto one. The editor draws seeds far below.
_LOWEST_CODE = -3 - MAX_RENDERS
_MODE = re.compile(r"seed_?(mode|behaviou?r|control)|mode|action|random(i[sz]e)?(_seed)?|seed", re.I)


def _where(graph: Graph, place: Place) -> str:
    return f"{graph.describe(place.node)}, input {place.input}"


def _seed_inputs(graph: Graph) -> Iterator[Place]:
    for id in (id for id in graph.order if id in graph.live):
        yield from (Place(id, name) for name in graph.nodes[id].inputs if is_seed_name(name) or _NUMBERED.search(name))


def _asks_for_chance(node: Node, name: str) -> bool:
    value = node.values[name]
    if value is True:
        return name.lower().startswith("random")
    is_mode = "seed" in f"{name} {node.class_type}".lower() and _MODE.fullmatch(name)
    return bool(is_mode) and str(value).lower().startswith("random")


def _draws(node: Node) -> bool:
    """A node that has a seed of its own repeats itself."""
    code = " ".join(str(node.values.get(name)) for name in ("expression", "code"))
    is_random = "random" in node.class_type.lower() or re.search(r"\brand[\w.]*\(", code)
    return bool(is_random) and not any(map(is_seed_name, node.inputs))


def random_seeds(graph: Graph) -> Iterator[str]:
    harm = "so the arms would not share one"
    for seed in find_seeds(graph):
        if _LOWEST_CODE <= seed.value < 0:
            yield f"{_where(graph, seed.place)}: {seed.value} asks for a random seed, {harm}. Give a number from 0 up."
    for place in _seed_inputs(graph):
        node = graph.nodes[place.node]
        for name in (name for name in node.values if _MODE.fullmatch(name) and _asks_for_chance(node, name)):
            yield f"{_where(graph, Place(place.node, name))}: this asks for a random seed, {harm}. Make it fixed."
        sources = graph.ancestors([node.links[place.input].node]) if place.input in node.links else set()
        for id in sorted(id for id in sources if _draws(graph.nodes[id])):
            yield f"{_where(graph, place)}: {graph.describe(id)} draws a random seed, {harm}. Give a number."


def unmovable_seeds(graph: Graph, fixed: Sequence[str]) -> list[Place]:
    """A seed that is computed from another moves with that one."""
    seeds = find_seeds(graph)
    users, holders = {user for seed in seeds for user in seed.users}, {seed.place.node for seed in seeds}

    def is_stuck(place: Place) -> bool:
        node = graph.nodes[place.node]
        if place in users or any(selects(name, node, place.input) for name in fixed):
            return False
        if link := node.links.get(place.input):
            return holders.isdisjoint(graph.ancestors([link.node]))
        return type(node.values.get(place.input)) is int

    return list(filter(is_stuck, _seed_inputs(graph)))


def stuck_seed_problems(graph: Graph, fixed: Sequence[str]) -> Iterator[str]:
    for place in unmovable_seeds(graph, fixed):
        node = graph.nodes[place.node]
        link = node.links.get(place.input)
        why = f"it is computed by {graph.describe(link.node)}" if link else "only an input named seed or *_seed is"
        yield (
            f"{_where(graph, place)}: this seed cannot be moved, since {why}, so the seeds could all give one take. "
            f"Feed it a number, or one from a seed node. To keep it still, add {node.title}.{place.input} to "
            "`fixed_seeds`."
        )
