"""Refuses variants that would not test what they claim to."""

import re
from collections.abc import Iterator, Sequence

from screentest.experiment.diff import Change
from screentest.experiment.graph import Graph, Node, selects

UNREACHED = "this cannot reach the saved output. Wire it into the graph, or undo it."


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


def _is_watched(graph: Graph, id: str) -> bool:
    return id in graph.ancestors(other for other, node in graph.nodes.items() if node.displays)


def treatment_of(changes: Sequence[Change], variant: Graph) -> list[Change]:
    """Leaves out what only a viewer sees, and dead ends that were cleared away, if anything else is left."""

    def is_idle(change: Change) -> bool:
        return not change.reaches_output and (change.node_b is None or _is_watched(variant, change.node_b))

    has_effect = any(change.reaches_output for change in changes)
    return [change for change in changes if not (has_effect and is_idle(change))]


def may_be_a_viewer(change: Change, variant: Graph, changes: Sequence[Change]) -> bool:
    """Only the host knows a viewer by any name from a node that was left unwired."""
    if change.reaches_output or not change.node_b or not any(each.reaches_output for each in changes):
        return False
    ends = (variant.nodes[id] for id, users in variant.consumers.items() if not users and id not in variant.live)
    fed = (end for end in ends if change.node_b in variant.ancestors(link.node for link in end.links.values()))
    return any(end.links and not end.patches for end in [*fed] or [variant.nodes[change.node_b]])


def unfair_changes(
    baseline: Graph, variant: Graph, changes: Sequence[Change], varies: Sequence[str] | None
) -> Iterator[str]:
    if not changes:
        yield "it is the same graph as its baseline, so there is nothing to test. Make the change in this file."
    scheduling_a, scheduling_b = _scheduling_only(baseline), _scheduling_only(variant)
    for change in (change for change in changes if not may_be_a_viewer(change, variant, changes)):
        id = change.node_b
        if not change.reaches_output:
            yield f"{change.text}: {UNREACHED}"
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
