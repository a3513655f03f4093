"""Writes the API graph of loaded canvases, with every subgraph unpacked."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from screentest.experiment.editor.canvas import Canvas, EditorNode, Socket, Unsure, Widget
from screentest.experiment.editor.prompt_text import posted_text
from screentest.experiment.editor.wiring import Rerouted, Scope, Wiring
from screentest.experiment.graph import Link
from screentest.experiment.limits import MAX_NODES, MAX_WORKFLOW_BYTES

_LARGEST_EXACT = 2**53


def posted_graph(canvas: Canvas) -> dict[str, Any]:
    root = Scope(canvas)
    wiring, size = Wiring(root), 0
    graph: dict[str, Any] = {}
    reasons: list[str] = []
    for scope, node in _running(root):
        doubts = list(node.doubts)
        if node.is_posted:
            inputs: dict[str, Any] = {}
            sockets = {socket.name: socket for socket in node.sockets}
            for name in {**node.widgets, **sockets}:
                try:
                    found = _input(wiring, scope, node.widgets.get(name), sockets.get(name))
                except Unsure as error:
                    doubts.append(f"input {name}: {error}")
                except OverflowError as error:
                    raise Unsure("its links run through too many reroutes and bypassed nodes") from error
                else:
                    inputs |= {name: found[0]} if found else {}
                    size += len(json.dumps(found))
                if size > MAX_WORKFLOW_BYTES:
                    raise Unsure(f"unpacked, the workflow is over the limit of {MAX_WORKFLOW_BYTES // 2**20} MiB")
            graph[scope.prefix + node.id] = {"inputs": inputs, "class_type": node.type, "_meta": {"title": node.title}}
        reasons += [f"{scope.describe(node)}: {doubt}" for doubt in doubts]
    if len(graph) > MAX_NODES:
        raise Unsure(f"{len(graph):,} nodes is over the limit of {MAX_NODES:,}")
    if reasons or not graph:
        raise Unsure(*reasons or ["there are no nodes to run in this file"])
    return graph


def _running(scope: Scope) -> Iterator[tuple[Scope, EditorNode]]:
    for node in scope.canvas.nodes.values():
        if node.is_active:
            yield scope, node
        # The editor leaves out the inside of a muted or bypassed subgraph only at the top level.
        if node.subgraph and (node.is_active or scope.outside):
            yield from _running(scope.inner[node.id])


def _input(wiring: Wiring, scope: Scope, widget: Widget | None, socket: Socket | None) -> list[Any]:
    """Holds the value to post, or is empty."""
    source = wiring.source(scope, socket) if socket else None
    if isinstance(source, Link):
        return [list(source)]
    if isinstance(source, Rerouted) and (not widget or [widget.value] != list(source.primitive.saved_values)[:1]):
        raise Unsure(f"the value of its primitive, node {source.primitive.id}, has not reached it. Wire them directly")
    widget = source if isinstance(source, Widget) else widget
    return [_value(widget)] if widget else []


def _value(widget: Widget) -> Any:
    if widget.doubt:
        raise Unsure(widget.doubt)
    value, declared = widget.value, widget.declared
    if declared and declared.kind == "STRING" and declared.options.get("dynamicPrompts") and not widget.is_promoted:
        return posted_text(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_EXACT:
        return int(value)
    if isinstance(value, int) and _LARGEST_EXACT < abs(value) < 10**21:
        # JavaScript keeps about sixteen digits of a number.
        return int(Decimal(repr(float(value))))
    # A bare list would be read as a link.
    return {"__value__": value} if isinstance(value, list) else value
