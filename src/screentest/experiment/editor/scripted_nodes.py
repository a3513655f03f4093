"""What the scripts of the editor, KJNodes and rgthree add to particular nodes."""

from collections.abc import Callable, Mapping
from typing import Any

from screentest.experiment.editor.canvas import UPLOAD, EditorNode, Widget
from screentest.experiment.editor.declared import declared_inputs
from screentest.experiment.editor.widgets import checked_widget, is_from_pack, read_widgets

_Definition = Mapping[str, Any]
_Reader = Callable[[EditorNode, _Definition], None]

_DISPLAYS = ("GetImageSize", "ImageCompare", "PreviewAny", "SaveText")
# The editor's own English names, where they differ from the host's.
EDITOR_TITLES = {
    "LTXVConcatAVLatent": "LTXVConcatAVLatent",
    "LTXVSeparateAVLatent": "LTXVSeparateAVLatent",
    "PrimitiveString": "Text String (DEPRECATED)",
    "PrimitiveStringMultiline": "Input Text",
}


def is_never_posted(left_over: list[Any], node: EditorNode, definition: _Definition) -> bool:
    """Whether the values that no input took are sure to be of buttons and displays, or of a newer node's inputs."""
    if is_from_pack(definition):
        return not left_over
    is_named = bool(node.named_values) and node.widgets.keys() - {UPLOAD} <= node.named_values.keys()
    return is_named or node.type in _DISPLAYS or all(value in (None, "") for value in left_over)


def _with_last_widget(name: str | None, value: str | None) -> _Reader:
    """For a node that gains one button or display, which is posted if it has a name."""

    def read(node: EditorNode, definition: _Definition) -> None:
        left_over = read_widgets(node, definition)
        if len(left_over) > 1 or not all(type(each) is type(value) for each in left_over):
            node.doubts.append("it has more saved values than the host's node has inputs")
        if name:
            node.widgets[name] = Widget(next(iter(left_over), value))

    return read


def _refuse(node: EditorNode, definition: _Definition) -> None:
    read_widgets(node, definition)
    node.widgets = {name: Widget(widget.value) for name, widget in node.widgets.items()}
    node.doubts = ["a script in the editor makes some of its inputs"]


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
    if node.properties.get("Show Strengths") == "Separate Model & Clip":
        node.doubts.append("the editor posts its separate strengths for CLIP only once it has drawn the node")
    node.widgets["PowerLoraLoaderHeaderWidget"] = Widget({"type": "PowerLoraLoaderHeaderWidget"})
    loras = [value for value in node.saved_values if isinstance(value, dict) and "lora" in value]
    for number, lora in enumerate(loras, 1):
        node.widgets[f"lora_{number}"] = Widget({name: value for name, value in lora.items() if name != "strengthTwo"})
    node.widgets["➕ Add Lora"] = Widget("")  # noqa: RUF001


def _image_comparer(node: EditorNode, definition: _Definition) -> None:
    """The editor also posts the addresses of the pictures that it last showed, which the host never reads."""
    left_over = read_widgets(node, definition)
    if len(left_over) > 1 or node.widgets:
        node.doubts.append("a script in the editor makes some of its inputs")
    node.widgets["rgthree_comparer"] = Widget({"images": next((v for v in left_over if isinstance(v, list)), [])})


_KJ_GROWING = (
    *("ConditioningMultiCombine", "CrossFadeImagesMulti", "ImageAddMulti", "ImageBatchMulti", "ImageConcatMulti"),
    *("JoinStringMulti", "MaskBatchMulti", "TransitionImagesMulti"),
)
_KJ_BLOCKS = ("FluxBlockLoraSelect", "HunyuanVideoBlockLoraSelect", "LTX2BlockLoraSelect", "Wan21BlockLoraSelect")
_KJ_SCRIPTED = (
    *("ContextWindowsVisualizerKJ", "HDRPreviewKJ", "Ideogram4PromptBuilderKJ", "ImageTransformKJ", "PointsEditor"),
    *("ScreencapStream", "SoundReactive", "SplineEditor"),
)
_RGTHREE_SCRIPTED = (
    *("Power Primitive", "Power Prompt", "Power Prompt - Simple", "Power Puter", "SDXL Power Prompt - Positive"),
    *("SDXL Power Prompt - Simple / Negative", "Image Inset Crop"),
)
READERS: dict[str, _Reader] = {
    **dict.fromkeys(("Painter", "Preview3D", "VHS_SelectLatest", *_KJ_SCRIPTED), _refuse),
    **{f"{name} (rgthree)": _refuse for name in _RGTHREE_SCRIPTED},
    "CustomCombo": _custom_combo,
    "SaveGLB": _with_last_widget("image", ""),
    "Display Any (rgthree)": _with_last_widget("output", ""),
    "Display Int (rgthree)": _with_last_widget("output", ""),
    "FastPreviewBatch": _with_last_widget(None, ""),
    "ModelPreviewOverrideKJ": _with_last_widget(None, ""),
    "Image Comparer (rgthree)": _image_comparer,
    "Seed (rgthree)": _rgthree_seed,
    "Power Lora Loader (rgthree)": _power_lora_loader,
    **dict.fromkeys(_KJ_GROWING, _with_last_widget("Update inputs", None)),
    **dict.fromkeys(_KJ_BLOCKS, _with_last_widget("Set all", None)),
}
