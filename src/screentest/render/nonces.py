"""Keeps the host's cache from subsidising the second arm, without making it load weights again."""

import re
from collections.abc import Mapping

from screentest.experiment.graph import NONCE, Graph, Node, Place
from screentest.experiment.node_schema import Schema
from screentest.experiment.scenes import Arm

_WEIGHTS = re.compile(r"MODEL|CLIP|VAE|CONTROL_?NET|ENCODER|LORA|GLIGEN|HOOKS|PIPE")
_LOADS = re.compile(r"Load|(?<![A-Za-z])load")


def _output_types(node: Node, schema: Schema) -> list[str]:
    return [str(kind) for kind in schema.get(node.class_type, {}).get("output", [])]


def _weights_of(node: Node, schema: Schema) -> set[str]:
    return set(filter(_WEIGHTS.search, _output_types(node, schema)))


def _passed_through(graph: Graph, node: Node, schema: Schema) -> set[str]:
    """Names the inputs by which a node takes the weights that it patches and hands on."""
    given = {name: _output_types(graph.nodes[link.node], schema)[link.slot :][:1] for name, link in node.links.items()}
    return {name for name, types in given.items() if not _weights_of(node, schema).isdisjoint(types)}


def _loads(graph: Graph, node: Node, schema: Schema) -> bool:
    gives_weights = bool(_weights_of(node, schema))
    if node.samples or node.saves:
        return False
    if _LOADS.search(node.class_type):
        return gives_weights or bool(node.model_files)
    takes_weights = any(_weights_of(graph.nodes[link.node], schema) for link in node.links.values())
    return gives_weights and (bool(node.model_files) or not takes_weights)


def whole_model_loaders(graph: Graph, schema: Schema) -> list[str]:
    """A LoRA loader reruns whenever the arm changes, and that is no cold start."""
    loaders = (id for id in graph.live if _loads(graph, graph.nodes[id], schema))
    patches = {id for id in graph.live if _passed_through(graph, graph.nodes[id], schema)}
    return sorted(id for id in loaders if id not in patches)


def nonces(arm: Arm, schema: Schema, nonce: str, replaced: Mapping[str, str]) -> dict[Place, str]:
    """The host ignores an undeclared input but hashes it, so with a nonce every arm pays for the same work."""
    graph, changed = arm.graph, {change.node_b for change in arm.changes}
    has_rules = bool(arm.evidence.require or arm.evidence.forbid)
    patched = {id: _passed_through(graph, node, schema) for id, node in graph.nodes.items()}
    # A treatment that is served from the cache leaves no evidence.
    rerun = {id for id in graph.nodes if id in changed and (patched[id] or has_rules)}
    loaders = [id for id, node in graph.nodes.items() if _loads(graph, node, schema) and id not in rerun]
    # All that feeds a loader stays cached too, or it would load again.
    kept = set(loaders)
    for id in loaders:
        feeding = graph.ancestors(link.node for name, link in graph.nodes[id].links.items() if name not in patched[id])
        if not any(graph.nodes[each].samples for each in feeding):
            kept |= feeding - rerun
    stamps = {id: "".join(replaced.get(name, "") for name in graph.nodes[id].model_files) for id in kept}
    return {Place(id, NONCE): text for id in graph.nodes if (text := stamps.get(id, nonce))}
