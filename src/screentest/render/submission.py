"""Turns a planned graph into the one that is posted."""

import re
from collections.abc import Mapping

from screentest.experiment.graph import NONCE, PREFIX, Graph, Node, Place
from screentest.experiment.inputs import file_inputs
from screentest.experiment.node_schema import Schema

_WEIGHTS = re.compile(r"MODEL|CLIP|VAE|CONTROL_?NET|ENCODER|LORA|GLIGEN|HOOKS")
_PLAIN_VALUE = re.compile(r"STRING|INT|FLOAT|BOOLEAN|COMBO|\*|\[.*", re.S)


def _output_types(node: Node, schema: Schema) -> list[str]:
    return [str(kind) for kind in schema.get(node.class_type, {}).get("output", [])]


def model_loaders(graph: Graph, schema: Schema) -> set[str]:
    def loads(node: Node) -> bool:
        gives_weights = any(map(_WEIGHTS.search, _output_types(node, schema)))
        if "load" in node.class_type.lower():
            return gives_weights or bool(node.model_files)
        return gives_weights and not node.links

    return {id for id, node in graph.nodes.items() if loads(node)}


def cacheable_nodes(graph: Graph, schema: Schema) -> set[str]:
    """The model loaders, and the plain values that feed them: a nonce on one would reload the model."""
    loaders = model_loaders(graph, schema)

    def is_plain(id: str) -> bool:
        return all(map(_PLAIN_VALUE.fullmatch, _output_types(graph.nodes[id], schema)))

    return graph.ancestors(loaders, lambda node, name: is_plain(node.links[name].node))


def output_prefixes(graph: Graph, folder: str, stem: str) -> list[str]:
    """One for each saver, so that each file's name can be predicted."""
    return [f"screentest/{folder}/{stem}" + (f"-{n + 1}" if n else "") for n in range(len(graph.savers))]


def graph_to_post(graph: Graph, schema: Schema, nonce: str, prefixes: list[str], uploads: Mapping[str, str]) -> Graph:
    values = {place: uploads[name] for place, name in file_inputs(graph).items() if name in uploads}
    for id, prefix in zip(graph.savers, prefixes, strict=True):
        if PREFIX in graph.nodes[id].inputs:
            values[Place(id, PREFIX)] = prefix
    # The host ignores an undeclared input but hashes it, so every arm pays for the same work.
    values |= {Place(id, NONCE): nonce for id in graph.nodes.keys() - cacheable_nodes(graph, schema)}
    return graph.with_inputs(values)
