"""Names in the front matter that fit no arm, scene or node."""

from collections.abc import Collection, Iterable, Iterator

from screentest.errors import suggestion
from screentest.experiment.design import Design
from screentest.experiment.fairness import is_declared
from screentest.experiment.graph import Graph, selects
from screentest.experiment.pairing import fold
from screentest.experiment.seed_checks import unmovable_seeds
from screentest.experiment.seeds import (
    find_seeds,
    names_seed,
)
from screentest.experiment.sweep import places_of
from screentest.experiment.targets import nearest_selector

_LISTED = 30


def unknown_names(where: str, kind: str, names: Iterable[str], known: Collection[str]) -> Iterator[str]:
    for name in names:
        if fold(name) not in map(fold, known):
            listed = ", ".join(sorted(known)[:_LISTED]) + (", and more" if len(known) > _LISTED else "")
            options = suggestion(name, known) or f" There are: {listed}."
            yield f"{where}: no {kind} is named {name}.{options}"


def check_selectors(design: Design, page: str, arms: Iterable[Graph]) -> None:
    graphs = [*design.workflows.values(), *arms]
    seeds = [(graph, seed) for graph in graphs for seed in find_seeds(graph)]
    for selector in design.settings.fixed_seeds:
        is_stuck = any(selects(selector, g.nodes[id], name) for g in graphs for id, name in unmovable_seeds(g, ()))
        if not (is_stuck or any(names_seed(selector, graph, seed) for graph, seed in seeds)):
            options = sorted({f"{g.nodes[seed.place.node].class_type}.{seed.place.input}" for g, seed in seeds})
            design.problems.append(
                f"{page}: fixed_seeds: {selector} names no seed. The seeds are: {', '.join(options) or 'none'}."
            )
    for selector in design.settings.sweep:
        if not any(places_of(selector, graph) for graph in graphs):
            hint = nearest_selector(selector, graphs)
            design.problems.append(f"{page}: sweep: {selector} names no node that feeds the output.{hint}")
    changes = [(c, s.arms[0].graph, arm.graph) for s in design.scenes for arm in s.arms for c in arm.changes]
    for selector in design.settings.varies or []:
        if not any(is_declared(selector, *change) for change in changes):
            design.warnings.append(f"`varies` names {selector}, but no arm differs there.")
