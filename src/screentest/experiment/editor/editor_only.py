"""Nodes that the host never sees."""

import re

from screentest.experiment.editor.canvas import Canvas, EditorNode, Unsure

PRIMITIVE, SET, GET = "PrimitiveNode", "SetNode", "GetNode"
PASS_THROUGH = {"Reroute", "Reroute (rgthree)", SET}
_REPEATER = "Mute / Bypass Repeater (rgthree)"
# What these switch on and off is saved in the other nodes' modes.
_RGTHREE_PANELS = (
    *("Label", "Bookmark", "Fast Muter", "Fast Bypasser", "Fast Groups Muter", "Fast Groups Bypasser"),
    *("Fast Actions Button", "Node Collector"),
)
EDITOR_ONLY = {
    *("Note", "MarkdownNote", PRIMITIVE, GET, _REPEATER),
    *PASS_THROUGH,
    *(f"{name} (rgthree)" for name in _RGTHREE_PANELS),
}


def refuse_unseen_effects(canvases: list[Canvas]) -> None:
    """These change other nodes, so nothing else that could be said of the file is sure."""
    found = ((node, _unseen_effect(node, canvas)) for canvas in canvases for node in canvas.nodes.values())
    if reasons := [f"{node.describe(node.id)}: {effect}" for node, effect in found if effect]:
        raise Unsure(*reasons)


def _unseen_effect(node: EditorNode, canvas: Canvas) -> str | None:
    if node.type.startswith(("workflow>", "workflow/")):
        return "it is a group node, which only the editor can unpack"
    is_broadcast = re.match(r"(Anything|Prompts|Seed) Everywhere", node.type) or node.properties.get("ue_convert")
    if is_broadcast and node.is_active:
        return "Use Everywhere makes links that are not in the file"
    if node.type in ("Mute / Bypass Relay (rgthree)", "Random Unmuter (rgthree)"):
        return "it mutes or bypasses other nodes while the editor runs"
    if node.type == _REPEATER:
        wired = [canvas.nodes.get(socket.wire.origin) for socket in node.sockets if socket.wire]
        # It also reaches into subgraphs, and through reroutes and collectors.
        plain = [other for other in wired if other and not other.subgraph and other.type not in EDITOR_ONLY]
        if not wired or len(plain) < len(wired) or any(other.mode != node.mode for other in plain):
            return "it may mute or bypass other nodes when the editor opens the file"
    return None
