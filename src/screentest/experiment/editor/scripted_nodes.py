"""What the scripts of the editor, KJNodes and rgthree add to particular nodes."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from screentest.experiment.editor.canvas import EditorNode, Widget
from screentest.experiment.editor.declared import declared_inputs
from screentest.experiment.editor.widgets import checked_widget, read_widgets

_Definition = Mapping[str, Any]
_Reader = Callable[[EditorNode, _Definition], None]

PRIMITIVE, SET, GET = "PrimitiveNode", "SetNode", "GetNode"
PASS_THROUGH = {"Reroute", "Reroute (rgthree)", SET}
# What these switch on and off is saved in the other nodes' modes.
_RGTHREE_PANELS = (
    *("Label", "Bookmark", "Fast Muter", "Fast Bypasser", "Fast Groups Muter", "Fast Groups Bypasser"),
    *("Fast Actions Button", "Node Collector"),
)
EDITOR_ONLY = {"Note", "MarkdownNote", PRIMITIVE, GET, *PASS_THROUGH, *(f"{n} (rgthree)" for n in _RGTHREE_PANELS)}
_OWN_WIDGETS = {
    *("Painter", "Preview3D", "SaveGLB", "VHS_SelectLatest"),
}


def refusal(node: EditorNode) -> str | None:
    if node.type.startswith(("workflow>", "workflow/")):
        return "it is a group node, which only the editor can unpack"
    if re.match(r"(Anything|Prompts|Seed) Everywhere", node.type) or node.properties.get("ue_convert"):
        return "Use Everywhere makes links that are not in the file"
    if node.type in _OWN_WIDGETS:
        return "a script in the editor makes some of its inputs"
    return None


def is_upload_button(left_over: list[Any], definition: _Definition) -> bool:
    uploads = ("image_upload", "video_upload", "animated_image_upload")
    return left_over == ["image"] and any(d.options.get(key) for d in declared_inputs(definition) for key in uploads)


def _with_button(name: str) -> _Reader:
    def read(node: EditorNode, definition: _Definition) -> None:
        if read_widgets(node, definition) not in ([], [None]):
            node.doubts.append("it has more saved values than the host's node has inputs")
        node.widgets[name] = Widget(None)

    return read


def _custom_combo(node: EditorNode, definition: _Definition) -> None:
    """After the choice come its index and the options that the user typed, with an empty one at the end."""
    values = node.saved_values if isinstance(node.saved_values, list) else []
    options = values[2:]
    if not options or options[-1] != "" or not all(isinstance(each, str) and each for each in options[:-1]):
        node.doubts.append("its options are not saved as the editor saves them today")
    elif values[0] not in options:
        node.doubts.append("its choice is not one of its options")
    else:
        node.widgets = {"choice": Widget(values[0]), "index": Widget(options.index(values[0]))}
        node.widgets |= {f"option{number}": Widget(option) for number, option in enumerate(options, 1)}


def _rgthree_seed(node: EditorNode, definition: _Definition) -> None:
    values = node.saved_values if isinstance(node.saved_values, list) else []
    seed = node.widgets["seed"] = checked_widget(values[0] if values else -1, declared_inputs(definition)[0])
    if seed.value in (-1, -2, -3):
        seed.doubt = "the editor draws a new seed for each run. Give it a fixed one"


def _power_lora_loader(node: EditorNode, definition: _Definition) -> None:
    is_separate = node.properties.get("Show Strengths") == "Separate Model & Clip"
    node.widgets["PowerLoraLoaderHeaderWidget"] = Widget({"type": "PowerLoraLoaderHeaderWidget"})
    loras = [value for value in node.saved_values if isinstance(value, dict) and "lora" in value]
    for number, saved in enumerate(loras, 1):
        lora = Widget({name: value for name, value in saved.items() if is_separate or name != "strengthTwo"})
        if is_separate and saved.get("strengthTwo") is None:
            lora.doubt = "it has no strength for CLIP"
        node.widgets[f"lora_{number}"] = lora
    node.widgets["➕ Add Lora"] = Widget("")  # noqa: RUF001


_KJ_GROWING = (
    *("ConditioningMultiCombine", "CrossFadeImagesMulti", "ImageAddMulti", "ImageBatchMulti", "ImageConcatMulti"),
    *("JoinStringMulti", "MaskBatchMulti", "TransitionImagesMulti"),
)
_KJ_BLOCKS = ("FluxBlockLoraSelect", "HunyuanVideoBlockLoraSelect", "LTX2BlockLoraSelect", "Wan21BlockLoraSelect")
READERS: dict[str, _Reader] = {
    "CustomCombo": _custom_combo,
    "Seed (rgthree)": _rgthree_seed,
    "Power Lora Loader (rgthree)": _power_lora_loader,
    **dict.fromkeys(_KJ_GROWING, _with_button("Update inputs")),
    **dict.fromkeys(_KJ_BLOCKS, _with_button("Set all")),
}
