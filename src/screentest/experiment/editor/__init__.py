"""Turns a workflow that ComfyUI's editor saved into the graph that the editor would post, or refuses it."""

from typing import Any

from screentest.errors import BadInput
from screentest.experiment.editor.canvas import Unsure
from screentest.experiment.editor.loading import load
from screentest.experiment.editor.posting import posted_graph
from screentest.experiment.editor.saved_file import read_canvases
from screentest.experiment.limits import MAX_NESTING
from screentest.experiment.node_schema import Schema

__all__ = ["convert", "is_editor_graph"]

_EXPORT = "In ComfyUI, open the workflow, choose Workflow > Export (API), and use that file."


def is_editor_graph(data: object) -> bool:
    return isinstance(data, dict) and isinstance(data.get("nodes"), list)


def convert(data: dict[str, Any], schema: Schema, source: str) -> dict[str, Any]:
    """`schema` is the host's /object_info, and `source` names the file in errors."""
    try:
        canvases = read_canvases(data)
        load(canvases, schema)
        return posted_graph(canvases[-1])
    except RecursionError as error:
        raise BadInput(f"{source}: the JSON is nested deeper than the limit of {MAX_NESTING} levels.") from error
    except Unsure as error:
        raise BadInput(*(f"{source}: {reason}. {_EXPORT}" for reason in error.args)) from error
