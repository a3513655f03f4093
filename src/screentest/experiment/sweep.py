"""Turns a scene's files and a sweep into the graphs to render, without copies of the files."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

from screentest.errors import BadInput, suggestion
from screentest.experiment.front_matter import Factor
from screentest.experiment.graph import Graph, Link, Place
from screentest.experiment.located import about
from screentest.experiment.pairing import BASELINE
from screentest.experiment.scenes import Setting, spelt
from screentest.experiment.targets import (
    Target,
    held_values,
    targets_by_arm,
    targets_in,
    typed,
    with_values,
)

DERIVED = "variant"
Moves = Literal["all", "variants", "as_files_suggest"]
"""The arms that a sweep's factors move in."""
ByArm = Mapping[str, list[Target]]


def places_of(selector: str, graph: Graph) -> list[Place]:
    try:
        return [target.place for target in targets_in(selector, graph)]
    except BadInput:  # Reading the scene has reported it.
        return []


def factor_targets(selector: str, graphs: Mapping[str, Graph]) -> ByArm:
    with about(f"sweep: {selector}"):
        return targets_by_arm(selector, graphs)


def cut_links(targets: Sequence[Target], graph: Graph) -> Iterator[str]:
    """Describes each node that these inputs would be cut from, while it still feeds others."""
    places = [target.place for target in targets]
    for link in (target.value_in(graph) for target in targets):
        if isinstance(link, Link) and any(
            graph.nodes[user.node].links[user.input] == link
            for user in graph.consumers[link.node]
            if user not in places and user.node in graph.live
        ):
            yield graph.describe(link.node)


def sweep_warnings(selector: str, graphs: Mapping[str, Graph]) -> Iterator[str]:
    """Where a factor moves more, or less, than was probably meant. A diff cannot show it: both arms move alike."""
    for arm, targets in factor_targets(selector, graphs).items():
        graph = graphs[arm]
        if len(held_values(targets, graph)) > 1:
            nodes = " and ".join(graph.describe(target.node) for target in targets)
            yield f"sweep: {selector} sets {nodes} alike, though they differ. To move one, name it by its title or id."
        for target in targets:
            if not target.is_in(graph):
                hint = suggestion(target.input, graph.nodes[target.node].inputs)
                yield f"sweep: {selector}: the workflow has no such input.{hint}"
        for source in cut_links(targets, graph):
            yield (
                f"sweep: {selector} is cut from {source}, which also feeds other inputs. "
                "To move them together, sweep that node's value."
            )


def unlike_baseline(targets: ByArm, graphs: Mapping[str, Graph]) -> list[str]:
    """Returns the arms that hold something else there than the baseline does."""
    held = {arm: held_values(targets[arm], graph) for arm, graph in graphs.items()}
    return [arm for arm in graphs if held[arm] != held[BASELINE]]


def _is_condition(selector: str, factor: Factor, targets: ByArm, graphs: Mapping[str, Graph]) -> bool:
    """What every file has alike is a condition of the trial, and moves in the baseline too."""
    unlike = unlike_baseline(targets, graphs)
    if targets[BASELINE] and not factor.variant and 0 < len(unlike) < len(graphs) - 1:
        raise BadInput(
            f"sweep: {selector} is the baseline's in some variants, but not in {', '.join(unlike)}. To keep the "
            "baseline as it is, write {variant: [...]}; to move it too, put those in another experiment."
        )
    return not (factor.variant or unlike)


def _saved(graph: Graph) -> list[str]:
    return sorted(graph.hashes[id] for id in graph.live)


def labels_of(factors: Mapping[str, Factor]) -> dict[str, str]:
    """The input's name alone, where that is clear."""
    short = {selector: selector.rpartition(".")[2] for selector in factors}
    uses = Counter(short.values())
    return {selector: name if uses[name] == 1 else selector for selector, name in short.items()}


@dataclass(frozen=True)
class Swept:
    name: str
    arm: str
    graph: Graph
    setting: Setting
    places: list[Place]
    """The inputs that the sweep has set."""


def sweep(graphs: Mapping[str, Graph], factors: Mapping[str, Factor], moves: Moves) -> Iterator[list[Swept]]:
    """Each baseline, followed by its variants. `graphs` is by arm, the baseline first."""
    labels = labels_of(factors)
    is_derived = len(graphs) == 1 and any(places_of(selector, graphs[BASELINE]) for selector in factors)
    graphs = {**graphs, DERIVED: graphs[BASELINE]} if is_derived else graphs
    variants = [arm for arm in graphs if arm != BASELINE]
    targets = {selector: factor_targets(selector, graphs) for selector in factors}
    present = [selector for selector in factors if any(targets[selector].values())]
    has_conditions = moves != "variants" and (not is_derived or any(factors[s].variant for s in present))
    shared = present  # A reference's control must follow it, though the arm without has neither.
    if moves != "all":
        for selector in present:
            if not any(targets[selector][arm] for arm in variants):
                raise BadInput(f"sweep: only the baseline has {selector}, so no variant can take its values.")
        shared = [s for s in present if has_conditions and _is_condition(s, factors[s], targets[s], graphs)]

    def crossed(selectors: Sequence[str]) -> Iterator[dict[str, str]]:
        return (dict(zip(selectors, each, strict=True)) for each in product(*(factors[s].levels for s in selectors)))

    def swept(arm: str, values: Mapping[str, str]) -> Swept:
        setting = {labels[selector]: values[selector] for selector in factors if selector in values}
        edits: dict[Target, object] = {}
        for selector, text in values.items():
            with about(f"sweep: {selector}"):
                edits |= {each: typed(text, each.value_in(graphs[arm])) for each in targets[selector][arm]}
        name = " ".join([arm, *spelt(setting.items())])
        return Swept(name, arm, with_values(graphs[arm], edits), setting, [each.place for each in edits])

    for conditions in crossed(shared):
        arms = [swept(BASELINE, conditions)]
        for arm in variants:
            own = [selector for selector in present if selector not in shared and targets[selector][arm]]
            for values in crossed(own):
                variant = swept(arm, conditions | values)
                if own and _saved(variant.graph) == _saved(arms[0].graph):
                    arms[0] = replace(arms[0], setting=variant.setting)  # this corner is the baseline
                else:
                    arms.append(variant)
        yield arms
