"""Turns a graph into a record that holds no secret, and back again with the help of what it was made from."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from operator import getitem
from typing import Any

from screentest.errors import BadInput
from screentest.experiment.graph import REAL_HASHES, Graph, Place, digest
from screentest.experiment.secrets import Secrets
from screentest.experiment.workflow_file import parse_workflow
from screentest.store.graph_records import MadeGraph, Withheld


def _parts(value: Any, *path: str | int) -> Iterator[tuple[list[str | int], Any]]:
    yield list(path), value
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, child in children:
        yield from _parts(child, *path, step)


def _graphs_in(source: Any) -> Iterator[Graph]:
    for _, part in _parts(source):
        if isinstance(part, dict) and any(isinstance(each, dict) and "class_type" in each for each in part.values()):
            with suppress(BadInput):
                yield parse_workflow(json.dumps(part), "")


def _without_real_hashes(value: Any) -> Any:
    if isinstance(value, dict):
        kept = {name: _without_real_hashes(item) for name, item in value.items() if name != REAL_HASHES}
        return {name: item for name, item in kept.items() if (name, item) != ("_meta", {})}
    return [_without_real_hashes(item) for item in value] if isinstance(value, list) else value


def name_of_source(source: Any) -> str:
    """A workflow and its masked copy get one name, so that a clone which has only the copy finds the graph."""
    graphs = list(_graphs_in(source))
    return digest(Secrets.of(graphs).masked(_without_real_hashes(source)) if graphs else source)


def _with_real_hashes(graph: Graph, noted: dict[str, Any]) -> Graph:
    nodes = {id: graph.nodes[id] for id in noted if id in graph.nodes}
    marked = {id: replace(node, meta={**node.meta, REAL_HASHES: noted[id]}) for id, node in nodes.items()}
    return Graph({**graph.nodes, **marked})


def record_of(graph: Graph, source: Any, revision: int) -> MadeGraph:
    """A node whose secret came from elsewhere stays masked, and is marked as one that cannot be rendered."""
    masked = Secrets.of([graph, *_graphs_in(source)]).masked_graph(graph)
    withheld, lost = [], set()
    for id, node in graph.nodes.items():
        for name, value in ((name, v) for name, v in node.inputs.items() if v != masked.nodes[id].inputs[name]):
            paths = [path for path, part in _parts(source) if part == value]
            # Sources that differ only in their secrets share a record, so the input's own place comes first.
            paths.sort(key=lambda path: path[-3:] != [id, "inputs", name])
            if paths:
                withheld.append(Withheld(node=id, input=name, path=paths[0]))
            else:
                lost.add(id)
    return MadeGraph(
        graph=_with_real_hashes(masked, {id: {} for id in lost}).to_api(), withheld=withheld, revision=revision
    )


def graph_of(record: MadeGraph, source: Any) -> Graph:
    graph = parse_workflow(json.dumps(record.graph), "the store's graphs.json")
    try:
        graph = graph.with_inputs({Place(e.node, e.input): reduce(getitem, e.path, source) for e in record.withheld})
    except (LookupError, TypeError) as error:
        raise BadInput("The store's graphs.json is damaged. Restore it, or move it out of the store.") from error
    nodes = (each for given in _graphs_in(source) for each in given.nodes.items())
    return _with_real_hashes(graph, {id: node.real_hashes for id, node in nodes if node.real_hashes is not None})
