"""The inputs that a host declares for a node, and which of them the editor shows as widgets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

DYNAMIC_COMBO, AUTOGROW, MATCH_TYPE = "COMFY_DYNAMICCOMBO_V3", "COMFY_AUTOGROW_V3", "COMFY_MATCHTYPE_V3"
# For each kind of widget, the types of its values and its value when the host names no default.
_WIDGETS: dict[str, tuple[tuple[type, ...], Any]] = {
    "INT": ((int, float), 0),
    "FLOAT": ((int, float), 0),
    "BOOLEAN": ((bool,), False),
    "STRING": ((str,), ""),
    "COLOR": ((str,), "#000000"),
    "COMBO": ((str, int, float, bool), None),
    DYNAMIC_COMBO: ((str,), None),
    "BOUNDING_BOX": ((dict,), {"x": 0, "y": 0, "width": 512, "height": 512}),
    "CURVE": ((dict,), {"points": [[0, 0], [1, 1]], "interpolation": "monotone_cubic"}),
    "RANGE": ((dict,), {"min": 0, "max": 1}),
    "IMAGECOMPARE": ((list,), ["", ""]),
}
_SCRIPTED_WIDGETS = {
    *("AUDIO_RECORD", "BOUNDING_BOXES", "CHART", "COLORS", "GALLERIA", "LOAD_3D"),
    *("MARKDOWN", "PAINTER", "TEXTAREA", "WEBCAM"),
}


@dataclass(frozen=True)
class Declared:
    name: str
    type: str
    options: Mapping[str, Any]

    @property
    def kind(self) -> str:
        return str(self.options.get("widgetType") or self.type)

    @property
    def is_widget(self) -> bool:
        return self.kind in _WIDGETS and not self.options.get("forceInput")

    @property
    def is_scripted(self) -> bool:
        """Its value comes from a script that runs in the browser."""
        is_unknown = "widgetType" in self.options and self.kind not in _WIDGETS
        is_special = self.options.get("remote") or self.options.get("multi_select")
        return bool(self.kind in _SCRIPTED_WIDGETS or is_unknown or is_special) and not self.options.get("forceInput")

    @property
    def choices(self) -> list[Any]:
        listed = self.options.get("options") or []
        return [choice["key"] for choice in listed] if self.type == DYNAMIC_COMBO else list(listed)

    @property
    def default(self) -> Any:
        given = self.options.get("default")
        if self.kind in ("COMBO", DYNAMIC_COMBO):
            return given if given and self.kind == "COMBO" else next(iter(self.choices), None)
        return _WIDGETS[self.kind][1] if given is None else given

    def fits(self, value: Any) -> bool:
        if self.kind == DYNAMIC_COMBO:
            return value in self.choices
        if self.kind == "COMBO" and not isinstance(value, str):
            return value in self.choices
        return type(value) in _WIDGETS[self.kind][0]

    def under(self, choice: Any) -> list["Declared"]:
        """The inputs that come with one choice of a dynamic combo."""
        options = self.options["options"] if self.type == DYNAMIC_COMBO else []
        groups: Mapping[str, Any] = next((option["inputs"] for option in options if option["key"] == choice), {})
        return list(_of_groups(groups, {}, f"{self.name}."))

    def grown(self) -> list["Declared"]:
        """Every socket that an autogrow input can have."""
        template = self.options["template"]
        names = template.get("names") or [f"{template.get('prefix', '')}{i}" for i in range(template.get("max", 100))]
        each = next(_of_groups(template["input"], {}, ""))
        return [Declared(f"{self.name}.{name}", each.type, each.options) for name in names]


def declare(name: str, spec: Any) -> Declared:
    kind, *extra = spec if isinstance(spec, list) and spec else [spec]
    options = dict(extra[0]) if extra and isinstance(extra[0], dict) else {}
    if isinstance(kind, list):
        kind, options["options"] = "COMBO", kind
    return Declared(name, str(kind), options)


def _of_groups(groups: Mapping[str, Any], order: Mapping[str, Any], prefix: str) -> Iterator[Declared]:
    for group in ("required", "optional"):
        specs = groups.get(group) or {}
        for name in dict.fromkeys([*(name for name in order.get(group) or [] if name in specs), *specs]):
            found = declare(prefix + name, specs[name])
            if group == "optional" and found.options.get("defaultInput") and not prefix:
                found = Declared(found.name, found.type, {**found.options, "forceInput": True})
            yield found


def declared_inputs(definition: Mapping[str, Any]) -> list[Declared]:
    return list(_of_groups(definition.get("input") or {}, definition.get("input_order") or {}, ""))
