"""A primitive node is never posted: the editor copies its value into the widgets that it is wired to."""

import math
from dataclasses import replace

from screentest.experiment.editor.canvas import Canvas, EditorNode, Widget
from screentest.experiment.editor.declared import DYNAMIC_COMBO, Declared
from screentest.experiment.editor.editor_only import PRIMITIVE
from screentest.experiment.editor.widgets import checked_widget
from screentest.experiment.graph import PREFIX


def apply_primitives(canvas: Canvas) -> None:
    primitives = {node.id: node for node in canvas.nodes.values() if node.type == PRIMITIVE}
    # The editor gives a primitive the widget that it feeds. With none to copy, it may load no value at all.
    fed = ((node, socket) for node in canvas.nodes.values() for socket in node.sockets)
    unloaded = {s.wire.origin for node, s in fed if s.wire and (node.subgraph or s.name not in node.widgets)}
    replacing = {id for id, primitive in primitives.items() if _replaces_text(primitive)}
    for node in canvas.nodes.values():
        for socket in node.sockets:
            if not (socket.wire and socket.wire.origin in primitives and socket.name in node.widgets):
                continue
            primitive, saved = primitives[socket.wire.origin], node.widgets[socket.name]
            widget = node.widgets[socket.name] = _copied(primitive, replace(saved, is_posted=True))
            if node.type.startswith("VHS_") and not saved.is_rebuilt and primitive.first_value == saved.value:
                # Its numbers have their own rules, which this value has been held to.
                widget = node.widgets[socket.name] = saved
            elif (primitive.id in unloaded or node.type.startswith("VHS_")) and widget.value != saved.value:
                widget.doubt = f"the value of its primitive, node {primitive.id}, has not reached it"
            if primitive.id in replacing and socket.name != PREFIX:
                widget.doubt = f"its primitive, node {primitive.id}, replaces %...% in the text for each run"
            if socket.wire.id not in primitive.fed_links:
                widget.doubt = f"the link from its primitive, node {primitive.id}, is damaged"


def _replaces_text(primitive: EditorNode) -> bool:
    return bool(primitive.properties.get("Run widget replace on values")) and str(primitive.first_value).count("%") > 1


def _copied(primitive: EditorNode, widget: Widget) -> Widget:
    value, declared = primitive.first_value, widget.declared
    if value is None:
        return replace(widget, doubt=f"its primitive, node {primitive.id}, has no value")
    if declared is None or declared.type == DYNAMIC_COMBO or widget.is_rebuilt:
        return replace(widget, doubt=f"a script in the editor handles its primitive, node {primitive.id}")
    copied = replace(checked_widget(value, declared), is_promoted=widget.is_promoted)
    if not copied.doubt and declared.kind in ("INT", "FLOAT"):
        rounded = _rounded(value, declared)
        if rounded is None:
            copied.doubt = f"the editor would round the {value} of its primitive, node {primitive.id}"
        elif not widget.is_promoted:
            copied.value = rounded
    return copied


def _rounded(value: float, declared: Declared) -> float | None:
    """The value without its floating-point dust, or None if the editor would change it by more."""
    options = declared.options
    least = options.get("min", 0)
    if not least <= value <= options.get("max", 2048):
        return None
    if declared.kind == "INT":
        return value if (value - least) % (options.get("step") or 1) == 0 else None
    digits = max(0, -math.floor(math.log10(options.get("step") or 0.5)))
    if not (unit := options.get("round") or (digits and 10**-digits)):
        return value
    rounded = float(round(round(value / unit) * unit, digits))
    return rounded if math.isclose(rounded, value, rel_tol=1e-12) else None
