"""Which weights the host has loaded, as far as can be told from the jobs that it ran."""

import json
from contextlib import suppress

from screentest.errors import BadInput
from screentest.experiment.graph import Graph
from screentest.experiment.workflow_file import parse_workflow
from screentest.render.history import FinishedJob
from screentest.render.host import Launch
from screentest.render.nonces import whole_model_loaders

Weights = frozenset[str]


def weights_of(graph: Graph, launch: Launch) -> Weights:
    """The launch counts too, since the first job after a start is slow whatever it loads."""
    return frozenset([launch.id, *(graph.hashes[id] for id in whole_model_loaders(graph, launch.schema))])


def left_loaded(launch: Launch) -> Weights:
    """The host keeps only what its last job used."""
    for entry in (launch.client.get_optional("/history?max_items=1") or {}).values():
        with suppress(BadInput):
            if FinishedJob(entry).succeeded:
                return weights_of(parse_workflow(json.dumps(entry["prompt"][2]), "the last job"), launch)
    return frozenset()
