"""Turns a scene's files and a sweep into the graphs to render, without copies of the files."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Literal

from screentest.errors import BadInput, suggestion
from screentest.experiment.front_matter import Factor
from screentest.experiment.graph import Graph, Link, Place, comparable
from screentest.experiment.pairing import BASELINE, fold
from screentest.experiment.scenes import Setting, spelt

DERIVED = "variant"
Moves = Literal["all", "variants", "as_files_suggest"]
"""The arms that a sweep's factors move in."""


def places_of(selector: str, graph: Graph) -> list[Place]:
    """An optional input that the export left out can be swept too; the host's check catches a wrong name."""
    prefixes = [
        (id, f"{name}.") for id in sorted(graph.live) for name in (graph.nodes[id].class_type, graph.nodes[id].title)
    ]
    named = {Place(id, selector[len(prefix) :]) for id, prefix in prefixes if fold(selector).startswith(fold(prefix))}
    held = {Place(id, each) for id, name in named for each in graph.nodes[id].inputs if fold(each) == fold(name)}
    return sorted(held or named)


def _typed(text: str, like: object, selector: str) -> Any:
    """Front matter is all text, so a value takes the type of the one that it replaces."""
    if isinstance(like, str):
        return text
    truth = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}.get(text.lower())
    number = None
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text, re.I | re.A) and math.isfinite(float(text)):
        number = int(text) if re.fullmatch(r"[-+]?\d+", text) else float(text)
    value = truth if isinstance(like, bool) else number
    if like is None or isinstance(like, Link):
        return next(each for each in (number, truth, text) if each is not None)
    if value is None:
        raise BadInput(f"sweep: {selector}: {text} is not {'true or false' if isinstance(like, bool) else 'a number'}.")
    return value


def _at(graph: Graph, values: Mapping[str, str]) -> Graph:
    places = ((place, selector) for selector in values for place in places_of(selector, graph))
    return graph.with_inputs({p: _typed(values[s], graph.nodes[p.node].inputs.get(p.input), s) for p, s in places})


def _held(selector: str, graph: Graph) -> set[str]:
    """A link counts as its source, since ids differ between files."""
    values = (graph.nodes[id].inputs.get(name) for id, name in places_of(selector, graph))
    return {graph.hashes[v.node] if isinstance(v, Link) else json.dumps(comparable(v)).strip('"') for v in values}


def sweep_warnings(graphs: Iterable[Graph], factors: Iterable[str]) -> Iterator[str]:
    """Where a factor moves more, or less, than was probably meant. A diff cannot show it: both arms move alike."""
    for graph, selector in product(graphs, factors):
        places = places_of(selector, graph)
        if len(_held(selector, graph)) > 1:
            nodes = " and ".join(graph.describe(id) for id, _ in places)
            yield f"sweep: {selector} sets {nodes} alike, though they differ. To move one, name it by its own title."
        for id, name in places:
            if name not in (inputs := graph.nodes[id].inputs):
                yield f"sweep: {selector}: the workflow has no such input.{suggestion(name, inputs)}"
            elif isinstance(link := inputs[name], Link) and any(
                graph.nodes[user.node].links[user.input] == link
                for user in graph.consumers[link.node]
                if user not in places and user.node in graph.live
            ):
                yield (
                    f"sweep: {selector} is cut from {graph.describe(link.node)}, which also feeds other inputs. "
                    "To move them together, sweep that node's value."
                )


def _is_condition(selector: str, factor: Factor, baseline: Graph, variants: Mapping[str, Graph]) -> bool:
    """What every file has alike is a condition of the trial, and moves in the baseline too."""
    unlike = [arm for arm, graph in variants.items() if _held(selector, graph) != _held(selector, baseline)]
    if places_of(selector, baseline) and not factor.variant and 0 < len(unlike) < len(variants):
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


def sweep(graphs: Mapping[str, Graph], factors: Mapping[str, Factor], moves: Moves) -> Iterator[list[Swept]]:
    """Each baseline, followed by its variants. `graphs` is by arm, the baseline first."""
    baseline, labels = graphs[BASELINE], labels_of(factors)
    variants = {arm: graph for arm, graph in graphs.items() if arm != BASELINE}
    present = [selector for selector in factors if any(places_of(selector, graph) for graph in graphs.values())]
    is_derived = bool(present and not variants)
    variants = {DERIVED: baseline} if is_derived else variants
    has_conditions = moves != "variants" and (not is_derived or any(factors[s].variant for s in present))
    # A reference's control must follow it, though the arm without has neither.
    shared = present
    if moves != "all":
        for selector in present:
            if not any(places_of(selector, graph) for graph in variants.values()):
                raise BadInput(f"sweep: only the baseline has {selector}, so no variant can take its values.")
        shared = [s for s in present if has_conditions and _is_condition(s, factors[s], baseline, variants)]

    def crossed(selectors: Sequence[str]) -> Iterator[dict[str, str]]:
        return (dict(zip(selectors, each, strict=True)) for each in product(*(factors[s].levels for s in selectors)))

    def swept(arm: str, graph: Graph, values: Mapping[str, str]) -> Swept:
        setting = {labels[selector]: values[selector] for selector in factors if selector in values}
        return Swept(" ".join([arm, *spelt(setting.items())]), arm, _at(graph, values), setting)

    for conditions in crossed(shared):
        arms = [swept(BASELINE, baseline, conditions)]
        for arm, graph in variants.items():
            own = [selector for selector in present if selector not in shared and places_of(selector, graph)]
            for values in crossed(own):
                variant = swept(arm, graph, conditions | values)
                if own and _saved(variant.graph) == _saved(arms[0].graph):
                    arms[0] = replace(arms[0], setting=variant.setting)  # this corner is the baseline
                else:
                    arms.append(variant)
        yield arms
