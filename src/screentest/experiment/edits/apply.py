"""Applies an arm's edits to the baseline, in order."""

from collections.abc import Sequence
from graphlib import CycleError

from screentest.errors import BadInput
from screentest.experiment.edits.bypass import bypassed
from screentest.experiment.edits.definitions import Definitions, NeedsDefinitions
from screentest.experiment.edits.insert import inserted
from screentest.experiment.edits.replace import replaced
from screentest.experiment.edits.set_inputs import with_set
from screentest.experiment.front_matter import Edit
from screentest.experiment.graph import Graph
from screentest.experiment.located import about
from screentest.experiment.node_schema import Schema
from screentest.experiment.secrets import Secrets

_SECRET = "this holds a secret, and the page is shared with the results. Leave it in a workflow file."


def _applied(graph: Graph, edit: Edit, new_id: str, host: Definitions | None) -> Graph:
    if edit.set:
        return with_set(graph, edit.set, host)
    if edit.bypass:
        return bypassed(graph, edit.bypass, host)
    if not host:
        raise NeedsDefinitions
    if edit.insert:
        return inserted(graph, edit.insert, new_id, host)
    assert edit.replace
    return replaced(graph, edit.replace, host)


def _refuse_broken(graph: Graph) -> None:
    try:
        graph.order  # noqa: B018
    except CycleError as error:
        raise BadInput(f"these links would form a loop: {' -> '.join(map(graph.describe, error.args[1]))}.") from error
    if not graph.savers:
        raise BadInput("no node would be left to save a file.")


def edited(baseline: Graph, edits: Sequence[Edit], schema: Schema | None) -> Graph:
    """Without the host's definitions, raises NeedsDefinitions unless the names are enough."""
    if Secrets.in_json([edit.model_dump() for edit in edits]):
        raise BadInput(_SECRET)
    graph, host = baseline, None if schema is None else Definitions(schema)
    last_id = max((int(id) for id in baseline.nodes if id.isdecimal() and len(id) < 10), default=0)
    for number, edit in enumerate(edits, 1):
        with about(f"edit {number}, {edit.kind}" if len(edits) > 1 else edit.kind):
            graph = _applied(graph, edit, str(last_id + number), host)
            _refuse_broken(graph)
            # A node's title, or the input that it feeds, can make a secret of a plain value.
            if any(each in edit.model_dump_json() for each in Secrets.of([graph]).found - Secrets.of([baseline]).found):
                raise BadInput(_SECRET)
    return graph
