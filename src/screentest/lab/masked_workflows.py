"""Copies of an experiment's workflows that hold no secret, and yet give the keys of the real ones."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from screentest.experiment.experiment import Experiment
from screentest.experiment.graph import REAL_HASHES, Graph
from screentest.experiment.inputs import with_checksums
from screentest.store.files import sha256_of

_REAL_BLOB = "screentest_real_blob"


def _keyed_graphs(experiment: Experiment, host_inputs: Mapping[str, str]) -> Iterator[tuple[Path, Graph]]:
    """Yields every form of each file that gets a key. Refutations go by the one at seed 0, without its inputs."""
    sha256 = {**host_inputs, **{name: sha256_of(file.local) for name, file in experiment.inputs.items() if file.local}}
    for scene in experiment.scenes:
        for arm in scene.arms:
            yield arm.path, scene.graph_at(arm, 0)
            yield from ((arm.path, with_checksums(scene.graph_at(arm, seed), sha256)) for seed in scene.seeds)


def masked_workflows(experiment: Experiment, host_inputs: Mapping[str, str]) -> dict[Path, Graph]:
    """Returns a copy of each that holds a secret."""
    secrets = replace(experiment.secrets, is_numbered=True)
    real_hashes: dict[tuple[Path, str], dict[str, str]] = defaultdict(dict)
    for path, graph in _keyed_graphs(experiment, host_inputs):
        for id, node in graph.nodes.items():
            if (found := secrets.masked_node(node).hash_after(graph.hashes)) != graph.hashes[id]:
                real_hashes[path, id][found] = graph.hashes[id]

    def masked(path: Path, graph: Graph) -> Graph:
        nodes = dict(secrets.masked_graph(graph).nodes)
        for id, node in nodes.items():
            if node != graph.nodes[id]:
                nodes[id] = replace(node, meta={**node.meta, REAL_HASHES: real_hashes[path, id]})
        return Graph(nodes)

    copies = {path: masked(path, graph) for path, graph in experiment.workflows.items()}
    return {path: copy for path, copy in copies.items() if copy != experiment.workflows[path]}


def copy_text(masked: Graph, real_blob: str) -> str:
    return json.dumps({**masked.to_api(), _REAL_BLOB: real_blob}, indent=2)


def real_blob_of(content: bytes) -> str | None:
    """Returns git's name for the file that this is a masked copy of."""
    found = re.search(rb'"%b": "([0-9a-f]{40,64})"' % _REAL_BLOB.encode(), content)
    return found[1].decode() if found else None
