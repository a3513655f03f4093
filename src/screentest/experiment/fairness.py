"""Refuses variants that would not test what they claim to."""

import re
from collections.abc import Iterator, Sequence

from screentest.experiment.diff import Change
from screentest.experiment.graph import Graph, Node, selects


def is_declared(selector: str, change: Change, baseline: Graph, variant: Graph) -> bool:
    nodes = [graph.nodes[id] for graph, id in ((baseline, change.node_a), (variant, change.node_b)) if id]
    # `Class.input` also admits the node itself, where one arm has none.
    return any(
        selects(selector, node, name)
        for node in nodes
        for name in ([change.input] if change.input else [None, *node.inputs])
    )


def _scheduling_only(graph: Graph) -> set[str]:
    """Nodes that reach the output only as the model of a scheduler."""

    def denoises(node: Node, input: str) -> bool:
        return input != "model" or "scheduler" not in node.class_type.lower()

    return graph.live - graph.ancestors(graph.savers, denoises)


def unfair_changes(
    baseline: Graph, variant: Graph, changes: Sequence[Change], varies: Sequence[str] | None
) -> Iterator[str]:
    if not changes:
        yield "it is the same graph as its baseline, so there is nothing to test. Make the change in this file."
    shown = variant.ancestors(id for id, node in variant.nodes.items() if node.displays)
    scheduling_a, scheduling_b = _scheduling_only(baseline), _scheduling_only(variant)
    any_effect = any(change.reaches_output for change in changes)
    for change in changes:
        id = change.node_b
        harmless = any_effect and (id is None or id in shown)
        if not change.reaches_output and not harmless:
            yield f"{change.text}: this cannot reach the saved output. Wire it into the graph, or undo it."
        elif (id in scheduling_b if id else change.node_a in scheduling_a) and not _tunes_schedule(change):
            yield (
                f"{change.text}: this model patch feeds only the scheduler, so sampling would not use it. "
                "Connect it to the model input of the guider or sampler too."
            )
        elif varies is not None and not any(is_declared(name, change, baseline, variant) for name in varies):
            selector = change.class_type + (f".{change.input}" if change.input else "")
            yield f"{change.text}: `varies` does not allow this. Undo it, or add {selector} to `varies`."


def _tunes_schedule(change: Change) -> bool:
    """A shift that both arms wire to the scheduler does its work there, unlike other patches."""
    return change.kind == "changed" and bool(re.search("ModelSampling|SigmaShift", change.class_type))
