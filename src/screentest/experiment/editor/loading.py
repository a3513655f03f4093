"""Brings saved canvases to the state that they have once the editor has opened them."""

from collections.abc import Mapping
from typing import Any

from screentest.experiment.editor import scripted_nodes
from screentest.experiment.editor.canvas import Canvas, EditorNode
from screentest.experiment.editor.declared import MATCH_TYPE, declared_inputs
from screentest.experiment.editor.editor_only import EDITOR_ONLY, refuse_unseen_effects
from screentest.experiment.editor.primitives import apply_primitives
from screentest.experiment.editor.promotion import Promotions
from screentest.experiment.editor.prompt_text import doubt_replacements
from screentest.experiment.editor.sockets import lay_out_sockets
from screentest.experiment.editor.video_helper import read_video_helper_widgets
from screentest.experiment.editor.widgets import is_from_pack, read_widgets
from screentest.experiment.node_schema import Schema


def load(canvases: list[Canvas], schema: Schema) -> None:
    refuse_unseen_effects(canvases)
    promotions: dict[Canvas, Promotions] = {}
    for canvas in canvases:
        for node in canvas.nodes.values():
            if node.subgraph:
                promotions[node.subgraph].load(node)
            elif node.type not in EDITOR_ONLY:
                _load_node(node, schema.get(node.type))
        for node in canvas.nodes.values():
            if node.subgraph:
                promotions[node.subgraph].load_proxies(node)
        promotions[canvas] = Promotions(canvas, promotions)
    _doubt_early_subgraph_nodes(canvases[:-1], promotions)
    for canvas in canvases:
        apply_primitives(canvas)


def _load_node(node: EditorNode, definition: Mapping[str, Any] | None) -> None:
    if definition is None:
        node.doubts.append(
            "the host has no such node class. Either its node pack is missing there, "
            "or it lives only in the editor and screentest does not know what it does"
        )
        return
    node.is_posted = True
    node.title = (
        node.title or scripted_nodes.EDITOR_TITLES.get(node.type) or definition.get("display_name") or node.type
    )
    if read := scripted_nodes.READERS.get(node.type):
        read(node, definition)
    elif node.type.startswith("VHS_"):
        read_video_helper_widgets(node, definition)
    elif not scripted_nodes.is_never_posted(left_over := read_widgets(node, definition), node, definition):
        node.doubts.append(
            f"it has saved values that the host's node has no input for, {len(left_over)} in all, "
            "as happens when a node has changed since the save, or when its pack's own script adds widgets"
        )
    if is_from_pack(definition):
        doubt_replacements(node)
    for socket in lay_out_sockets(node, declared_inputs(definition)):
        # Only a pack's script could bring back a widget that the host does not declare.
        if socket.wire or is_from_pack(definition):
            node.doubts.append(f"it was saved with an input {socket.name}, which the host's node does not have")
    outputs = ["COMBO" if isinstance(type, list) else str(type) for type in definition.get("output") or []]
    node.output_types[: len(outputs)] = ["*" if type == MATCH_TYPE else type for type in outputs]


def _doubt_early_subgraph_nodes(subgraphs: list[Canvas], promotions: dict[Canvas, Promotions]) -> None:
    """A subgraph node that the editor loads before its subgraph loses its promoted values."""
    if not any(canvas.is_in_file_order for canvas in subgraphs):
        return
    uses = {canvas: [(n, n.subgraph) for n in canvas.nodes.values() if n.subgraph] for canvas in subgraphs}
    complete_at: dict[Canvas, int] = {}
    for canvas in subgraphs:
        complete_at[canvas] = max([canvas.position, *(complete_at[inside] for _, inside in uses[canvas])])
        for node, inside in uses[canvas]:
            is_lost = inside.position > canvas.position and promotions[inside].is_changed(node)
            is_partial = inside.position < canvas.position < complete_at[inside] and node.saved_values
            if is_lost or is_partial:
                node.doubts.append("the editor loses its promoted values when it opens this file")
