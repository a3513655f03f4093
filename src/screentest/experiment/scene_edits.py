"""Makes a scene's graphs from its files, by setting the same inputs in every arm."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from screentest.errors import BadInput
from screentest.experiment.graph import Graph, Link
from screentest.experiment.matching import match_nodes
from screentest.experiment.pairing import BASELINE
from screentest.experiment.prompt import positive_nodes, prompt_places
from screentest.experiment.secrets import is_secret
from screentest.experiment.seeds import find_seeds, with_seeds_of
from screentest.experiment.sweep import ByArm, cut_links, factor_targets, unlike_baseline
from screentest.experiment.targets import (
    Target,
    held_values,
    holds_secret,
    nearest_selector,
    targets_by_arm,
    typed,
    with_values,
)

_LISTED = 12


def _is_for_words(target: Target, graph: Graph) -> bool:
    is_named_so = re.search("prompt|text|caption|t5xxl", target.input) or target.place in prompt_places(graph)
    return bool(is_named_so) and isinstance(target.value_in(graph), str | Link)


def _positive(targets: Sequence[Target], graph: Graph) -> list[Target]:
    nodes = positive_nodes(graph)
    return [each for each in targets if each.node in nodes and "negative" not in each.input]


def is_prompt(targets: Sequence[Target], graph: Graph) -> bool:
    return any(_is_for_words(each, graph) for each in _positive(targets, graph))


def _listed(targets: Iterable[Target], graph: Graph) -> str:
    titled = [f"{each} ({graph.nodes[each.node].title})" for each in sorted(targets)]
    return ", ".join(titled[:_LISTED]) + (", and more" if titled[_LISTED:] else "")


def _texts(graph: Graph) -> list[Target]:
    texts = (Target(id, name) for id in graph.live for name in graph.nodes[id].inputs)
    return [each for each in texts if _is_for_words(each, graph)]


def _the_one(targets: list[Target], graph: Graph) -> list[Target]:
    """Stages that each hold the same positive prompt count as one."""
    if len(targets) < 2:
        return targets
    positive = _positive(targets, graph)
    if all(_is_for_words(each, graph) for each in positive) and len(held_values(positive, graph)) == 1:
        return positive
    raise BadInput(f"this fits several inputs. Name one by its id: {_listed(targets, graph)}.")


def _prompt_targets(graphs: Mapping[str, Graph]) -> ByArm:
    found = {arm: [Target(*place) for place in prompt_places(graph)] for arm, graph in graphs.items()}
    for arm, graph in graphs.items():
        if len(held_values(found[arm], graph)) != 1:
            options = _listed(found[arm] or _texts(graph), graph)
            raise BadInput(
                f"the arm {arm} has {'several positive prompts' if found[arm] else 'no input known as a prompt'}. "
                f"Name the one to replace as `input`{options and ', such as: '}{options}."
            )
    return found


def _named_targets(selector: str, graphs: Mapping[str, Graph]) -> ByArm:
    named = targets_by_arm(selector, graphs)
    found = {arm: [each for each in named[arm] if each.is_in(graph)] for arm, graph in graphs.items()}
    if not any(found.values()):
        baseline = graphs[BASELINE]
        beside = [Target(each.node, name) for each in named[BASELINE] for name in baseline.nodes[each.node].values]
        options = _listed(beside or _texts(baseline), baseline)
        raise BadInput(
            "this names no input that feeds the output. Write Class.input, title.input or id.input."
            f"{nearest_selector(selector, graphs.values())}{options and f' There are: {options}.'}"
        )
    if lacking := [arm for arm in graphs if not found[arm]]:
        having = next(arm for arm in graphs if found[arm])
        raise BadInput(
            f"the arm {having} has this as {_listed(found[having], graphs[having])}, but {' and '.join(lacking)} "
            "has not. A scene is set in every arm alike; to move one arm's input, use `sweep`."
        )
    return {arm: _the_one(found[arm], graph) for arm, graph in graphs.items()}


class SceneEditor:
    """Edits the files of one scene. A selector of None stands for the positive prompt."""

    def __init__(self, graphs: Mapping[str, Graph], factors: Iterable[str]) -> None:
        self.graphs = graphs
        self._swept = {selector: factor_targets(selector, graphs) for selector in factors}
        self._targets: dict[str | None, ByArm] = {}

    def targets(self, selector: str | None) -> ByArm:
        if selector not in self._targets:
            found = _prompt_targets(self.graphs) if selector is None else _named_targets(selector, self.graphs)
            self._refuse_lost_treatment(found)
            self._targets[selector] = found
        return self._targets[selector]

    def _refuse_lost_treatment(self, targets: ByArm) -> None:
        baseline = self.graphs[BASELINE]
        reseeded = {arm: with_seeds_of(baseline, g, match_nodes(g, baseline)) for arm, g in self.graphs.items()}
        if unlike := unlike_baseline(targets, reseeded):
            raise BadInput(
                f"{' and '.join(unlike)} differs from the baseline in {_listed(targets[BASELINE], baseline)}, so "
                "setting that in every arm would wipe out the treatment. Set another input, or make the files alike."
            )
        for arm, graph in self.graphs.items():
            live = with_values(graph, dict.fromkeys(targets[arm], "")).live
            for factor, swept in self._swept.items():
                if any(each in targets[arm] or each.node not in live for each in swept[arm]):
                    raise BadInput(f"this and the sweep's {factor} would wipe each other out. Remove one of them.")

    def is_seed(self, selector: str) -> bool:
        seeds = {place for seed in find_seeds(self.graphs[BASELINE]) for place in (seed.place, *seed.users)}
        return any(each.place in seeds for each in self.targets(selector)[BASELINE])

    def warnings(self, selector: str | None) -> Iterator[str]:
        for source in cut_links(self.targets(selector)[BASELINE], self.graphs[BASELINE]):
            yield f"{selector} is cut from {source}, which also feeds other inputs. To move them together, set that."

    def prompt_values(self, selector: str | None, prompt: str) -> dict[str, dict[Target, object]]:
        targets = self.targets(selector)
        if not all(isinstance(each.value_in(self.graphs[BASELINE]), str | Link) for each in targets[BASELINE]):
            raise BadInput("this input holds no text, so it cannot take a prompt.")
        return {arm: dict.fromkeys(targets[arm], prompt) for arm in self.graphs}

    def values(self, selector: str, text: str) -> dict[str, dict[Target, object]]:
        """Returns each arm's new values."""
        refusal = BadInput("this is a secret, and the page is shared with the results. Leave it in the workflow.")
        if is_secret(selector, text):
            raise refusal
        targets, baseline = self.targets(selector), self.graphs[BASELINE]
        if holds_secret(targets[BASELINE], baseline, text):
            raise refusal
        if all(_is_for_words(each, baseline) for each in targets[BASELINE]):
            return self.prompt_values(selector, text)
        return {arm: {at: typed(text, at.value_in(graph)) for at in targets[arm]} for arm, graph in self.graphs.items()}
