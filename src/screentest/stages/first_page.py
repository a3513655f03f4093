"""The EXPERIMENT.md that a new experiment starts with, written from its workflows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import yaml

from screentest.experiment.diff import Change, diff_graphs
from screentest.experiment.edits.naming import nodes_named
from screentest.experiment.fairness import treatment_of
from screentest.experiment.front_matter import FORMAT, USUAL_UP_TO
from screentest.experiment.graph import Graph
from screentest.experiment.matching import match_nodes
from screentest.experiment.outputs import Treated, counterpart_savers, is_reached, measured_output, media_savers
from screentest.experiment.seeds import find_seeds, with_seeds_of, writes_prompt
from screentest.experiment.switches import switched_on

_ACCELERATOR = re.compile(r"Cache|SageAtt|FlashAtt|SparseAtt|SolAttn|RadialAtt|TorchCompile", re.I)
_CACHE_CLEARER = re.compile(r"Clear|Clean|Purge|Free", re.I)
_PROMPT_INPUT = re.compile(r"text(_\w)?|(\w+_)?prompt|string|value|positive|negative", re.I)
_MODEL_LOADERS = ("UNETLoader", "UnetLoaderGGUF", "CheckpointLoaderSimple")
_MODEL_INPUTS = ("model", "on_false", "on_true")
_TIME_CLAIM = "- {metric: time.total_s, variant: lower}"
_LISTED_CHANGES = 20


@dataclass(frozen=True)
class FirstPage:
    text: str
    changes: Sequence[Change] = ()
    warnings: Sequence[str] = ()


def _flow(value: object) -> str:
    """Class names and inputs are other people's text, so YAML's own writer quotes them."""
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=2**20)
    return text.strip()[1:-1]


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _rise(change: Change) -> float:
    are_numbers = all(type(value) in (int, float) for value in (change.before, change.after))
    return float(change.after - change.before) if are_numbers else 0


def _speed_effect(change: Change) -> int:
    """Returns 1 for what is plainly meant to save time, -1 for what plainly costs some, and else 0."""
    accelerates = _ACCELERATOR.search(change.class_type) and not _CACHE_CLEARER.search(change.class_type)
    if accelerates and change.kind in ("added", "removed"):
        return 1 if change.kind == "added" else -1
    if not (rise := _rise(change)):
        return 0
    if accelerates and "cache" in change.class_type.lower() and "thresh" in str(change.input):
        return 1 if rise > 0 else -1
    return (1 if rise < 0 else -1) if change.input == "steps" else 0


def _changes_prompt(change: Change) -> bool:
    are_texts = change.kind == "changed" and isinstance(change.before, str) and isinstance(change.after, str)
    return are_texts and bool(_PROMPT_INPUT.fullmatch(str(change.input)))


def _judging(baseline: Graph, claims_time: bool) -> Iterator[str]:
    """Claims are decided over seeds, so a graph that has none gets none."""
    if not (seeds := find_seeds(baseline)):
        return
    yield f"seeds: {{up_to: {USUAL_UP_TO}}}  # it stops as soon as the claims are decided"
    writers = [seed.users[0] for seed in seeds[1:] if writes_prompt(baseline, seed)]
    if writers:
        fixed = _distinct(f"{baseline.nodes[id].class_type}.{name}" for id, name in writers)
        yield f"fixed_seeds: {_flow(fixed)}  # so that every seed has the same prompt"
    yield "claims:"
    yield "  - {metric: harm, variant: no_worse, margin: 1}"
    yield f"  {_TIME_CLAIM}" if claims_time else f"  # {_TIME_CLAIM}"


def _output(baseline: Graph, variant: Graph, changes: Sequence[Change]) -> Iterator[str]:
    treated = Treated(variant, changes, counterpart_savers(baseline, variant, match_nodes(baseline, variant)))
    output = measured_output(baseline, [treated], None)
    # To name a clip that the change cannot reach would turn a refusal into a warning.
    if output and set(media_savers(baseline)) - set(output) and is_reached(output[0], baseline, treated):
        yield f"output: {_flow(output[0])}  # of several saved clips, that of this node is measured"


def _example_arms(graph: Graph) -> Iterator[str]:
    used = switched_on(graph)
    nodes = {id: graph.nodes[id] for id in graph.order if id in used}

    def name_of(id: str) -> str:
        return nodes[id].class_type if nodes_named(nodes[id].class_type, graph) == [id] else id

    arms: dict[str, object] = {}
    caches = [
        {"insert": {"class": "EasyCache", "after": name_of(id), "inputs": {"reuse_threshold": 0.2}}}
        for id, node in nodes.items()
        if node.class_type in _MODEL_LOADERS and any(user.input in _MODEL_INPUTS for user in graph.consumers[id])
    ]
    if caches:
        arms["cache"] = caches if caches[1:] else caches[0]
    steps = {id: node.values["steps"] for id, node in nodes.items() if type(node.values.get("steps")) is int}
    # Several samplers may share one schedule, and halving its steps alone would break that.
    if len(steps) == 1 and min(steps.values()) > 1:
        arms["quick"] = {"set": {f"{name_of(id)}.steps": count // 2 for id, count in steps.items()}}
    yield "# Write each variant as an edit of the baseline, with insert, bypass, set or replace:"
    yield "# arms:"
    for name, edit in (arms or {"changed": {"set": {"ClassName.input": "value"}}}).items():
        yield from (f"#   {line}" for line in f"{name}: {_flow(edit)}".splitlines())


def _page(name: str, settings: Iterable[str], *prose: str) -> str:
    return "\n".join(["---", f"format: {FORMAT}", *settings, "---", f"# {name}", "", *prose, ""])


def page_for_baseline(name: str, baseline: Graph) -> FirstPage:
    settings = [*_judging(baseline, claims_time=False), *_example_arms(baseline)]
    return FirstPage(_page(name, settings, "Say what you change, what you expect it to buy, and what it might cost."))


def page_for_pair(name: str, baseline: Graph, variant: Graph) -> FirstPage:
    variant = with_seeds_of(baseline, variant, match_nodes(variant, baseline))
    changes = treatment_of(diff_graphs(baseline, variant), variant)
    effects = {_speed_effect(change) for change in changes if change.reaches_output}
    varies = _distinct(change.class_type + (f".{change.input}" if change.input else "") for change in changes)
    settings = [
        f"varies: {_flow(varies)}  # any other difference is refused",
        *_output(baseline, variant, changes),
        *_judging(baseline, claims_time=effects - {0} == {1}),
    ]
    listed = [f"- {' '.join(change.text.split())}" for change in changes[:_LISTED_CHANGES]]
    listed += ["- and more"] if len(changes) > _LISTED_CHANGES else []
    warnings = [
        f"The prompt differs, in {variant.describe(change.node_b)}, so the clips will differ for that reason too. "
        "Unless that is the test, give variant.api.json the baseline's."
        for change in changes
        if change.node_b and change.reaches_output and _changes_prompt(change)
    ]
    if not find_seeds(baseline):
        warnings.append("This workflow has no seed, so one pair is measured and nothing is claimed.")
    text = _page(name, settings, "The variant differs from the baseline in this:", "", *listed)
    return FirstPage(text, changes, warnings)
