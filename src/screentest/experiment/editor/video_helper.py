"""VideoHelperSuite saves its widgets by name, adds some for the chosen format, and rounds numbers on loading."""

from collections.abc import Iterator, Mapping
from typing import Any

from screentest.experiment.editor.canvas import EditorNode, Widget
from screentest.experiment.editor.declared import Declared, declare, declared_inputs
from screentest.experiment.editor.widgets import checked_widget, default_widget

_CHANGED = "VideoHelperSuite changes this value when the editor opens the file"


def read_video_helper_widgets(node: EditorNode, definition: Mapping[str, Any]) -> None:
    if node.saved_values and isinstance(node.saved_values, list):
        node.doubts.append("it was saved by an early VideoHelperSuite, or without it")
    saved = dict(node.saved_values) if isinstance(node.saved_values, dict) else {}
    _translate_old_names(node, saved)
    for declared in declared_inputs(definition):
        if declared.kind == "VHSTIMESTAMP":
            declared = Declared(declared.name, "FLOAT", {"default": declared.options.get("default")})
        if declared.is_scripted:
            node.doubts.append(f"a script in the editor makes its input {declared.name}")
        if declared.is_widget:
            widget = node.widgets[declared.name] = _widget(declared, saved)
            node.widgets |= {added.name: _widget(added, saved) for added in _of_format(widget)}
    if node.type == "VHS_BatchManager":
        node.widgets["count"] = Widget(saved.get("count", 0))
    _check_load_format(node.widgets)


def _translate_old_names(node: EditorNode, saved: dict[str, Any]) -> None:
    if "save_image" in saved:
        saved.setdefault("save_output", saved["save_image"])
    size = saved.get("force_size")
    if isinstance(size, str) and "x" in size:
        for name, side in zip(("custom_width", "custom_height"), size.split("x"), strict=False):
            saved[name] = 0 if side == "?" else int(side) if side.isdecimal() and len(side) < 9 else side
    if size in ("Disabled", "Custom Height"):
        saved["custom_width"] = 0
    if size in ("Disabled", "Custom Width"):
        saved["custom_height"] = 0
    if any(socket.name == "batch_manager" and socket.wire for socket in node.sockets):
        node.doubts.append("its input batch_manager has been renamed since the save")


def _of_format(widget: Widget) -> Iterator[Declared]:
    formats = widget.declared.options.get("formats", {}) if widget.declared else {}
    added = formats.get(str(widget.value))
    for name, *spec in added if isinstance(added, list) else []:
        yield declare(name, spec)


def _widget(declared: Declared, saved: dict[str, Any]) -> Widget:
    if declared.name not in saved:
        return default_widget(declared)
    widget = checked_widget(saved[declared.name], declared)
    if not widget.doubt and declared.kind in ("INT", "FLOAT") and not _is_kept(widget.value, declared):
        widget.doubt = _CHANGED
    return widget


def _is_kept(value: float, declared: Declared) -> bool:
    options = declared.options
    if not options.get("min", value) <= value <= options.get("max", value):
        return False
    if declared.kind == "INT":
        return value == 0 or ("step" in options and value % options["step"] == 0)
    # With both bounds the pack's script moves every lower value to the minimum.
    is_moved = options.get("min") and "max" in options and options["min"] < value < options["max"]
    return not (is_moved or options.get("round"))


def _check_load_format(widgets: dict[str, Widget]) -> None:
    """A loader starts in its default format and then takes the saved one. Each has its own steps and usual values."""
    chosen = widgets.get("format")
    if not (chosen and chosen.declared and "frame_load_cap" in widgets):
        return
    formats = chosen.declared.options.get("formats", {})
    first, last = (_rules(formats.get(str(name)) or {}) for name in (chosen.declared.default, chosen.value))
    for name in first.keys() & widgets.keys():
        widget = widgets[name]
        if widget.doubt:
            continue
        grids = (rules[name][:2] for rules in (first, last))
        is_rounded = widget.value != 0 and any(step and (widget.value - offset) % step for step, offset in grids)
        is_reset = widget.value == first[name][2] and last[name][2] not in (None, widget.value)
        if is_rounded or is_reset:
            widget.doubt = _CHANGED


def _rules(format: Mapping[str, Any]) -> dict[str, tuple[Any, Any, Any]]:
    """For each widget: its step, the offset of its steps, and its usual value."""
    step, offset, width, height = [*format.get("dim", []), None, None, None, None][:4]
    frame_step, frame_offset = format.get("frames") or (None, None)
    return {
        "force_rate": (None, None, format.get("target_rate")),
        "custom_width": (step, offset, width),
        "custom_height": (step, offset, height),
        "frame_load_cap": (frame_step, frame_offset, None),
    }
