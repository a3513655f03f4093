"""Brings saved canvases to the state that they have once the editor has opened them."""

import reprlib
from collections.abc import Mapping
from typing import Any

from screentest.experiment.editor import scripted_nodes
from screentest.experiment.editor.canvas import Canvas, EditorNode
from screentest.experiment.editor.declared import MATCH_TYPE, declared_inputs
from screentest.experiment.editor.primitives import apply_primitives
from screentest.experiment.editor.promotion import promote_widgets
from screentest.experiment.editor.sockets import lay_out_sockets
from screentest.experiment.editor.video_helper import read_video_helper_widgets
from screentest.experiment.editor.widgets import is_from_pack, read_widgets
from screentest.experiment.node_schema import Schema


def load(canvases: list[Canvas], schema: Schema) -> None:
    for canvas in canvases:
        for node in canvas.nodes.values():
            if node.subgraph:
                promote_widgets(node, node.subgraph)
            elif reason := scripted_nodes.refusal(node):
                node.doubts.append(reason)
            elif node.type in scripted_nodes.EDITOR_ONLY:
                continue
            elif node.type in schema:
                _load_node(node, schema[node.type])
            else:
                node.doubts.append(
                    "the host has no such node class. Either its node pack is missing there, "
                    "or it lives only in the editor and screentest does not know what it does"
                )
    for canvas in canvases:
        apply_primitives(canvas)


def _load_node(node: EditorNode, definition: Mapping[str, Any]) -> None:
    node.is_posted = True
    node.title = node.title or definition.get("display_name") or node.type
    if node.type.startswith("VHS_"):
        read_video_helper_widgets(node, definition)
    elif read := scripted_nodes.READERS.get(node.type):
        read(node, definition)
    else:
        left_over = read_widgets(node, definition)
        if left_over and is_from_pack(definition) and not scripted_nodes.is_upload_button(left_over, definition):
            node.doubts.append(
                f"it has saved values that the host's node has no input for, {reprlib.repr(left_over)}, "
                "as happens when its pack's own script adds widgets"
            )
    for socket in lay_out_sockets(node, declared_inputs(definition)):
        if socket.wire or is_from_pack(definition):
            node.doubts.append(f"it was saved with an input {socket.name}, which the host's node does not have")
    outputs = ["COMBO" if isinstance(type, list) else str(type) for type in definition.get("output") or []]
    node.output_types[: len(outputs)] = ["*" if type == MATCH_TYPE else type for type in outputs]
