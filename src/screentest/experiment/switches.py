"""Finds what a switch passes over. The official templates keep a turbo LoRA or a prompt writer behind one."""

from collections.abc import Sequence

from screentest.experiment.diff import Change
from screentest.experiment.graph import Graph, Link, Node

_SWITCHES = ("ComfySwitchNode", "LazySwitchKJ")


def _position(switch: Node, graph: Graph) -> bool | None:
    """It is None where only the host can tell."""
    value = switch.inputs.get("switch")
    while isinstance(value, Link) and graph.nodes[value.node].class_type == "PrimitiveBoolean":
        value = graph.nodes[value.node].inputs.get("value")
    return value if isinstance(value, bool) else None


def is_passed_over(node: Node, input: str | None, graph: Graph) -> bool:
    if node.class_type not in _SWITCHES or (position := _position(node, graph)) is None:
        return False
    return input == ("on_false" if position else "on_true")


def hands_on(node: Node, input: str, graph: Graph) -> bool:
    """Whether this is a switch whose output may be that input."""
    return node.class_type in _SWITCHES and input != "switch" and not is_passed_over(node, input, graph)


def switched_on(graph: Graph) -> set[str]:
    """Nodes that a saved file depends on, with the switches as they stand."""
    return graph.ancestors(graph.savers, lambda node, input: not is_passed_over(node, input, graph))


def switched_off_changes(baseline: Graph, variant: Graph, changes: Sequence[Change]) -> list[Change]:
    """Those that are wired to a saved file, but only through the side of a switch that neither arm takes."""
    in_baseline, in_variant = switched_on(baseline), switched_on(variant)

    def acts(graph: Graph, used: set[str], id: str | None, input: str | None) -> bool:
        return id is not None and id in used and not is_passed_over(graph.nodes[id], input, graph)

    return [
        change
        for change in changes
        if change.reaches_output
        and not acts(baseline, in_baseline, change.node_a, change.input)
        and not acts(variant, in_variant, change.node_b, change.input)
    ]
