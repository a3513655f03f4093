"""VideoHelperSuite saves its widgets by name, adds some for the chosen format, and rounds numbers on loading."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from screentest.experiment.editor.canvas import EditorNode, Widget
from screentest.experiment.editor.declared import Declared, declare, declared_inputs
from screentest.experiment.editor.widgets import checked_widget, default_widget

_CHANGED = "VideoHelperSuite changes this value when the editor opens the file"
_LARGEST = 2**53


class _Rule(NamedTuple):
    step: int | None = None
    offset: int = 0
    usual: float | None = None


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
            of_format = {added.name: _widget(added, saved) for added in _of_format(widget)}
            node.widgets |= {name: replace(added, is_rebuilt=True) for name, added in of_format.items()}
            widget.is_rebuilt = "formats" in declared.options
    # It leaves the sockets of earlier formats behind.
    node.sockets = [socket for socket in node.sockets if socket.wire or not socket.is_widget]
    if node.type == "VHS_BatchManager":
        node.widgets["count"] = Widget(saved.get("count", 0))
    _check_numbers(node.widgets, saved)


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
    return checked_widget(saved[declared.name], declared) if declared.name in saved else default_widget(declared)


def _check_numbers(widgets: dict[str, Widget], saved: dict[str, Any]) -> None:
    """A loader starts in its default format and then takes the saved one. Each has its own steps and usual values."""
    first: dict[str, _Rule] = {}
    last = first
    chosen = widgets.get("format")
    if chosen and chosen.declared and "frame_load_cap" in widgets:
        formats = chosen.declared.options.get("formats", {})
        first, last = (_rules(formats.get(str(name)) or {}) for name in (chosen.declared.default, chosen.value))
    for name, widget in widgets.items():
        declared = widget.declared
        if name not in saved or widget.doubt or not declared or declared.kind not in ("INT", "FLOAT"):
            continue
        before, after = first.get(name, _Rule()), last.get(name, _Rule())
        is_reset = widget.value == before.usual and after.usual not in (None, widget.value)
        if is_reset or not all(_is_kept(widget.value, declared, rule) for rule in (before, after)):
            widget.doubt = _CHANGED


def _is_kept(value: float, declared: Declared, rule: _Rule) -> bool:
    options = declared.options
    if not max(options.get("min", value), -_LARGEST) <= value <= min(options.get("max", value), _LARGEST):
        return False
    if declared.kind == "INT":
        # With no step the pack's script loses the number.
        step = rule.step or options.get("step")
        return value == 0 or bool(step and (value - rule.offset) % step == 0)
    # With both bounds it moves every lower value to the minimum.
    is_moved = options.get("min") and "max" in options and options["min"] < value < options["max"]
    return not (is_moved or options.get("round"))


def _rules(format: Mapping[str, Any]) -> dict[str, _Rule]:
    step, offset, width, height = (*format.get("dim", (None, 0)), None, None)[:4]
    return {
        "force_rate": _Rule(usual=format.get("target_rate")),
        "custom_width": _Rule(step, offset or 0, width),
        "custom_height": _Rule(step, offset or 0, height),
        "frame_load_cap": _Rule(*format.get("frames", ())),
    }
