"""Gives each saved value to its widget. The file lists values with no names, in the order of the widgets."""

import reprlib
from collections import deque
from collections.abc import Mapping
from typing import Any

from screentest.experiment.editor.canvas import UPLOAD, EditorNode, Widget
from screentest.experiment.editor.declared import DYNAMIC_COMBO, MATCH_TYPE, Declared, declared_inputs

_CONTROLS = ("fixed", "increment", "decrement", "randomize", "increment-wrap")
_UPLOADS = ("image_upload", "video_upload", "animated_image_upload", "audio_upload")
_RECREATE = "as happens when a node has changed since the save"


def is_from_pack(definition: Mapping[str, Any]) -> bool:
    return not str(definition.get("python_module")).startswith(("nodes", "comfy_extras.", "comfy_api_nodes."))


def shown(value: Any) -> str:
    """Names a saved value in a message. Text is left out: where values have shifted, any of it may be a key."""
    if isinstance(value, str):
        return "(a text)"
    if isinstance(value, list | dict):
        return "(a list)" if isinstance(value, list) else "(an object)"
    return reprlib.repr(value)


def checked_widget(value: Any, declared: Declared) -> Widget:
    if value is None and declared.kind == "COMBO":
        value = next(iter(declared.choices), None)
    if (
        declared.name == "sampler_name"
        and isinstance(value, str)
        and value.startswith("sample_")
        and value not in declared.choices
    ):
        return Widget(value, declared, "the sampler has been renamed since the save")
    doubt = None if declared.fits(value) else f"the saved value {shown(value)} does not fit it, {_RECREATE}"
    return Widget(value, declared, doubt)


def read_widgets(node: EditorNode, definition: Mapping[str, Any]) -> list[Any]:
    """Fills `node.widgets`, and returns the values that are left over."""
    inputs = declared_inputs(definition)
    if isinstance(node.saved_values, dict) and node.saved_values:
        node.doubts.append("its pack saves its values in a form of its own")
    values = deque(_without_forced(inputs, node.saved_values) if isinstance(node.saved_values, list) else [])
    for declared in inputs:
        _take(node, declared, values)
    if any(declared.options.get(key) is True for declared in inputs for key in _UPLOADS):
        label = "" if any(declared.options.get("audio_upload") for declared in inputs) else "image"
        is_saved = values and values[0] in (label, "", None)
        node.widgets[UPLOAD] = Widget(values.popleft() if is_saved else label, is_posted=False)
    check_names(node)
    return list(values)


def _without_forced(inputs: list[Declared], values: list[Any]) -> list[Any]:
    """Older editors also saved a value for each input that can only be wired."""
    is_forced = []
    for declared in inputs:
        if declared.is_widget or declared.options.get("forceInput"):
            is_forced.append(not declared.is_widget)
            is_forced += [False] if declared.options.get("control_after_generate") else []
    if len(is_forced) != len(values):
        return values
    return [value for value, forced in zip(values, is_forced, strict=True) if not forced]


def _has_control(declared: Declared) -> bool:
    is_seed = declared.kind == "INT" and declared.name in ("seed", "noise_seed")
    asked = declared.options.get("control_after_generate")
    return declared.kind in ("INT", "FLOAT", "COMBO") and bool(is_seed if asked is None else asked)


def _is_control(value: Any) -> bool:
    # The earliest editors saved a switch.
    return value in _CONTROLS or value is None or isinstance(value, bool)


def _take(node: EditorNode, declared: Declared, values: deque[Any]) -> None:
    if declared.is_scripted:
        node.doubts.append(f"a script in the editor makes its input {declared.name}")
    was_widget = any(socket.is_widget and socket.name == declared.name for socket in node.sockets)
    if not declared.is_widget:
        if was_widget and declared.type != MATCH_TYPE and not declared.options.get("forceInput"):
            node.doubts.append(f"its input {declared.name} was saved as a widget, which only a script can make it")
        return
    is_saved = bool(values) and declared.kind != "IMAGECOMPARE"
    widget = checked_widget(values.popleft(), declared) if is_saved else default_widget(declared)
    node.widgets[declared.name] = widget
    if was_widget and node.saved_values and not is_saved and declared.kind != "IMAGECOMPARE":
        node.doubts.append(f"its values end before {declared.name}, {_RECREATE}")
    if _has_control(declared) and values and not _is_control(control := values.popleft()):
        node.doubts.append(f"{shown(control)} stands where the control of {declared.name} belongs, {_RECREATE}")
    # These are saved and never posted: the filter of a combo's control, and the four sides of a box.
    unposted = 4 if declared.kind == "BOUNDING_BOX" else int(declared.kind == "COMBO" and _has_control(declared))
    for _ in range(min(unposted, len(values))):
        values.popleft()
    if declared.type == DYNAMIC_COMBO:
        node.doubts += [f"input {declared.name}: {widget.doubt}"] if widget.doubt else []
        for child in declared.under(widget.value):
            _take(node, child, values)


def default_widget(declared: Declared) -> Widget:
    doubt = "the file has no value for it, and the host no default" if declared.default is None else None
    return Widget(declared.default, declared, doubt)


def check_names(node: EditorNode) -> None:
    """Where the file also names its values, the names show whether they have moved to other widgets."""
    for name, value in node.named_values.items():
        widget = node.widgets.get(name)
        if not (widget and widget.declared) or widget.declared.kind == "IMAGECOMPARE":
            continue
        if widget.value != value:
            widget.doubt = f"the file has both {shown(value)} and {shown(widget.value)} for it"
        elif isinstance(value, str):
            # It has not moved. If the host's version of the node takes no such value, the usual check says so.
            widget.doubt = None
