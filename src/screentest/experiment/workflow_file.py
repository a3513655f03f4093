"""Reads workflows as people export them, and refuses broken ones with the node, the input and the fix."""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from graphlib import CycleError
from pathlib import Path
from typing import Any, Literal

from screentest.errors import BadInput, Problems
from screentest.experiment.editor import is_editor_graph
from screentest.experiment.graph import NONCE, Graph, Link, Node
from screentest.experiment.inputs import file_inputs
from screentest.experiment.limits import MAX_NESTING, MAX_NODES, MAX_WORKFLOW_BYTES
from screentest.experiment.seeds import is_seed_name
from screentest.store.files import read_text
from screentest.store.records import Render

_EXPORT = "In ComfyUI, open the workflow and choose Workflow > Export (API)."
_NOT_IN_JSON = "It can hold no comment, no ``` line and no comma before a closing bracket."
_RENDERED_SUFFIXES = {
    ".mp4",
    ".mov",
    ".mkv",
    ".webm",
    ".png",
    ".webp",
    ".flac",
    ".mp3",
    ".opus",
    ".gif",
    ".jpg",
}
_COMMENT_KEY = re.compile(r"_?_?(comments?|notes?)([\W_\d].*)?|(#|//).*", re.I | re.S)
_SEED_CONTROLS = ("randomize", "fixed", "increment", "decrement")


FromEditor = Callable[[dict[str, Any], str], Graph]
"""It takes what the editor saved, and the name of its file."""


def _refuse_editor_graph(_: dict[str, Any], source: str) -> Graph:
    raise BadInput(f"{source}: this is a UI-format workflow, which the host cannot run. {_EXPORT}")


def read_workflow(path: Path, from_editor: FromEditor = _refuse_editor_graph) -> Graph:
    if path.suffix.lower() not in _RENDERED_SUFFIXES:
        return parse_workflow(read_text(path, MAX_WORKFLOW_BYTES), str(path), from_editor)
    from screentest.media.metadata import embedded_text  # slow to import, and rarely needed

    tags = embedded_text(path)
    texts = (tags.get(name, "").strip() for name in ("prompt", "workflow"))
    if not (text := next((each for each in texts if each not in ("", "null", "{}")), None)):
        raise BadInput(f"{path}: no workflow is embedded in this file. Use the original render. {_EXPORT}")
    graph = parse_workflow(text, str(path), from_editor)
    with suppress(ValueError, LookupError, TypeError):
        # Our own renders load their inputs under checksums, and note the names that they had.
        names = json.loads(tags["screentest"])["inputs"]
        return graph.with_inputs({place: names[name] for place, name in file_inputs(graph).items() if name in names})
    return graph


def stored_graph(record: Render) -> Graph:
    return parse_workflow(json.dumps(record.graph), "the stored graph")


def format_of(path: Path) -> Literal["api", "editor", "other", "broken"]:
    try:
        data = _unwrapped(read_text(path, MAX_WORKFLOW_BYTES), "")
    except BadInput:
        return "broken"
    if not isinstance(data, dict):
        return "other"
    return "editor" if is_editor_graph(data) else "api" if any(map(_is_node, data.values())) else "other"


def _unwrapped(text: str, source: str) -> Any:
    data = _parse_json(text, source)
    for _ in range(2):  # a request body wraps the graph, sometimes as a string
        if isinstance(data, dict) and "prompt" in data and not any(map(_is_node, data.values())):
            data = data["prompt"]
        if isinstance(data, str):
            data = _parse_json(data, source)
    return data


def parse_workflow(text: str, source: str, from_editor: FromEditor = _refuse_editor_graph) -> Graph:
    data = _unwrapped(text, source)
    if not isinstance(data, dict):
        raise BadInput(f"{source}: this JSON is not a workflow. {_EXPORT}")
    if is_editor_graph(data):
        return from_editor(data, source)
    entries = {id: entry for id, entry in data.items() if _is_node(entry)}
    if not entries:
        raise BadInput(f"{source}: there are no nodes in this file. {_EXPORT}")
    if len(entries) > MAX_NODES:
        raise BadInput(f"{source}: {len(entries):,} nodes is over the limit of {MAX_NODES:,}.")

    problems = Problems()
    nodes = {}
    for id, entry in entries.items():
        with problems.gather():
            nodes[id] = _node(entry, f"{source}: node {id}")
    graph = Graph(nodes)
    for id, node in nodes.items():
        for name, value in node.inputs.items():
            if problem := _input_problem(name, value, entries):
                problems.append(f"{source}: {graph.describe(id)}, input {name}: {problem}")
    problems.raise_if_any()
    try:
        graph.order  # noqa: B018
    except CycleError as error:
        loop = " -> ".join(map(graph.describe, error.args[1]))
        raise BadInput(f"{source}: these links form a loop: {loop}. Remove one of them.") from error
    return graph


def _parse_json(text: str, source: str) -> Any:
    def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in pairs:
            if found.setdefault(name, value) != value and not _COMMENT_KEY.fullmatch(name):
                raise BadInput(f'{source}: the key "{name}" appears twice with different values. Keep one.')
        return found

    too_deep = BadInput(f"{source}: the JSON is nested deeper than the limit of {MAX_NESTING} levels.")
    if not text.strip():
        raise BadInput(f"{source}: the file is empty. {_EXPORT}")
    try:
        # NaN and Infinity become text: strict JSON, which the host turns back into numbers.
        data = json.loads(text, parse_constant=str, parse_float=_finite, object_pairs_hook=without_duplicates)
    except RecursionError as error:
        raise too_deep from error
    except ValueError as error:
        raise BadInput(f"{source}: this is not valid JSON: {error}. {_NOT_IN_JSON} {_EXPORT}") from error
    level = [data]
    for _ in range(MAX_NESTING):
        containers = (item for item in level if isinstance(item, dict | list))
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    if any(isinstance(item, dict | list) for item in level):
        raise too_deep
    return data


def _finite(text: str) -> float | str:
    return float(text) if math.isfinite(float(text)) else text


def _is_node(entry: object) -> bool:
    return isinstance(entry, dict) and ("class_type" in entry or "inputs" in entry)


def _node(entry: dict[str, Any], where: str) -> Node:
    class_type, inputs, meta = entry.get("class_type"), entry.get("inputs", {}), entry.get("_meta")
    if not isinstance(class_type, str) or not class_type:
        raise BadInput(
            f"{where} has no class_type, as happens when a workflow is exported without its custom node. "
            "Export it again from a ComfyUI that has the node."
        )
    if not isinstance(inputs, dict):
        raise BadInput(f"{where} ({class_type}): its inputs are not an object. {_EXPORT}")
    kept = {
        name: Link(str(value[0]), value[1]) if _is_link(value) else value
        for name, value in inputs.items()
        # A bare `comment` or `notes` can be a real input.
        if name != NONCE and (name[:1].isalpha() or not _COMMENT_KEY.fullmatch(name))
    }
    return Node(class_type, kept, meta if isinstance(meta, dict) else {})


def _is_link(value: object) -> bool:
    return isinstance(value, list) and len(value) == 2 and type(value[0]) in (str, int) and type(value[1]) is int


def _input_problem(name: str, value: object, ids: dict[str, Any]) -> str | None:
    if isinstance(value, Link):
        if value.node not in ids:
            return f"it links to node {value.node}, which is not in the file. Reconnect it and export again."
        return None
    if value in _SEED_CONTROLS and (is_seed_name(name) or name == "steps"):
        return (
            f'it holds "{value}" where a number belongs, so the widget values are shifted by one. '
            "In ComfyUI, recreate the node, enter its values and export again."
        )
    return None
