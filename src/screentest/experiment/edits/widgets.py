"""The values of a node's widgets: their defaults in the editor, and typed text as the host's definition wants it."""

from typing import Any

from screentest.errors import BadInput
from screentest.experiment.graph import comparable
from screentest.experiment.node_schema import SchemaInput
from screentest.experiment.pairing import fold
from screentest.experiment.targets import typed

_SCALARS = {"INT": 0, "FLOAT": 0.0, "BOOLEAN": False, "STRING": "", "COLOR": "#000000"}
_BLANK = {**_SCALARS, "BOUNDING_BOX": {"x": 0, "y": 0, "width": 512, "height": 512}}


def widget_type(input: SchemaInput) -> str | None:
    """It is None for an input that takes only a link."""
    kinds = (input.options.get("widgetType"), input.type)
    shown = next((kind for kind in kinds if kind in (*_BLANK, "COMBO")), None)
    return None if input.options.get("forceInput") else shown


def default_of(input: SchemaInput) -> Any:
    """It is None where the editor would have no value."""
    kind, default = widget_type(input), input.options.get("default")
    if kind == "COMBO" and not input.options.get("multiselect"):
        return default or next(iter(input.options.get("options") or []), None)
    return _BLANK.get(kind or "") if default is None or not kind else default


def guessed(written: Any) -> Any:
    """No definition tells the types inside a dictionary, such as an entry of a LoRA stack."""
    if isinstance(written, dict):
        return {name: guessed(each) for name, each in written.items()}
    if isinstance(written, list):
        return list(map(guessed, written))
    return written if written is None else typed(written, None)


def _choice(text: str, choices: list[Any]) -> Any:
    """One that fits none is left to the host's check, since a file in inputs/ is not yet among them."""
    if text in choices:
        return text
    wanted = comparable(fold(text).replace("\\", "/"))
    alike = [each for each in choices if comparable(fold(str(each)).replace("\\", "/")) == wanted]
    return alike[0] if len(alike) == 1 else text


def widget_value(written: Any, input: SchemaInput) -> Any:
    kind = widget_type(input) or input.type
    if kind not in (*_SCALARS, "COMBO") or input.options.get("multiselect"):
        return guessed(written)
    if not isinstance(written, str):
        raise BadInput("give one value, in quotes if it starts with a bracket.")
    if kind == "COMBO":
        return _choice(written, input.options.get("options") or [])
    value = typed(written, _SCALARS[kind])
    if kind == "INT" and value != int(value):
        raise BadInput(f"{written} is not a whole number.")
    return int(value) if kind == "INT" else value
