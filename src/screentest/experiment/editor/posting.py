"""Writes the API graph of loaded canvases, with every subgraph unpacked."""

import json
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

from screentest.experiment.editor.canvas import Canvas, EditorNode, Socket, TooLarge, Unsure, Widget
from screentest.experiment.editor.prompt_text import posted_text
from screentest.experiment.editor.wiring import Rerouted, Scope, Wiring
from screentest.experiment.graph import Link
from screentest.experiment.limits import MAX_NODES, MAX_WORKFLOW_BYTES

_LARGEST_EXACT = 2**53


def posted_graph(canvas: Canvas) -> dict[str, Any]:
    root = Scope(canvas)
    writer = _Writer(Wiring(root))
    for scope, node in _running(root):
        writer.add(scope, node)
    if len(writer.graph) > MAX_NODES:
        raise TooLarge(f"{len(writer.graph):,} nodes is over the limit of {MAX_NODES:,}")
    if writer.reasons or not writer.graph:
        raise Unsure(*writer.reasons or ["there are no nodes to run in this file"])
    return writer.graph


def _running(scope: Scope) -> Iterator[tuple[Scope, EditorNode]]:
    for node in scope.canvas.nodes.values():
        # The editor leaves out the inside of a muted or bypassed subgraph only at the top level.
        if node.is_active or (node.subgraph and scope.outside):
            yield scope, node
            yield from _running(scope.inner[node.id]) if node.subgraph else ()


class _Writer:
    def __init__(self, wiring: Wiring) -> None:
        self.graph: dict[str, Any] = {}
        self.reasons: list[str] = []
        self._wiring, self._size = wiring, 0

    def add(self, scope: Scope, node: EditorNode) -> None:
        for doubt in node.doubts:
            self._refuse(scope, node, doubt)
        if not node.is_posted:
            return
        inputs = {}
        sockets = {socket.name: socket for socket in node.sockets}
        for name in {**node.widgets, **sockets}:
            try:
                source = self._source(scope, node.widgets.get(name), sockets.get(name))
                if source is not None:
                    inputs[name] = list(source) if isinstance(source, Link) else _value(source)
            except TooLarge:
                raise
            except Unsure as error:
                self._refuse(scope, node, f"input {name}: {error}")
        self.graph[scope.prefix + node.id] = {"inputs": inputs, "class_type": node.type, "_meta": {"title": node.title}}

    def _source(self, scope: Scope, widget: Widget | None, socket: Socket | None) -> Link | Widget | None:
        source = self._wiring.source(scope, socket) if socket else None
        if isinstance(source, Link):
            return source
        if isinstance(source, Widget):
            widget = replace(source, is_posted=True)
        self._count(json.dumps(widget.value) if widget else "")
        if isinstance(source, Rerouted) and (not widget or widget.value != source.primitive.first_value):
            raise Unsure(f"the value of its primitive, node {source.primitive.id}, has not reached it")
        return widget if widget and widget.is_posted else None

    def _refuse(self, scope: Scope, node: EditorNode, reason: str) -> None:
        self.reasons.append(f"{scope.describe(node)}: {reason}")
        self._count(self.reasons[-1])

    def _count(self, text: str) -> None:
        """A small file can use one long text many times."""
        self._size += len(text)
        if self._size > MAX_WORKFLOW_BYTES:
            raise TooLarge(f"unpacked, the workflow is over the limit of {MAX_WORKFLOW_BYTES // 2**20} MiB")


def _value(widget: Widget) -> Any:
    if widget.doubt:
        raise Unsure(widget.doubt)
    value, declared = widget.value, widget.declared
    if declared and isinstance(value, str) and declared.options.get("dynamicPrompts") and not widget.is_promoted:
        return posted_text(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_EXACT:
        return int(value)
    if isinstance(value, int) and _LARGEST_EXACT < abs(value) < 10**21:
        # JavaScript keeps about sixteen digits of a number.
        return int(Decimal(repr(float(value))))
    # A bare list would be read as a link.
    return {"__value__": value} if isinstance(value, list) else value
