"""Checks a graph against the node definitions that a host gives at /object_info."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from screentest.errors import suggestion
from screentest.experiment.graph import PREFIX, Graph, Link, Node, Place
from screentest.experiment.inputs import file_inputs

Schema = Mapping[str, Any]
_ANY_TYPE = {"*", "COMFY_MATCHTYPE_V3"}
_LINK_TYPES = {"MODEL", "CLIP", "VAE", "CONDITIONING", "LATENT", "IMAGE", "MASK", "AUDIO", "VIDEO", "SIGMAS"}
_MAX_LISTED_OPTIONS = 12


@dataclass(frozen=True)
class SchemaInput:
    type: str
    options: Mapping[str, Any]
    required: bool


@dataclass(frozen=True)
class Remark:
    """What the host would make of one input."""

    place: Place
    kind: Literal["refused", "loose", "ignored", "unremarkable"]
    """It runs all but the first. The last is ignored too, and is usual in an export."""
    text: str


def declared_inputs(groups: Mapping[str, Any], node: Node, prefix: str = "") -> dict[str, SchemaInput]:
    """Every input that the node accepts, with dotted names for those that depend on another's value."""
    found = {}
    for group in ("required", "optional"):
        for name, spec in (groups.get(group) or {}).items():
            kind, *extra = spec if isinstance(spec, list) and spec else [spec]
            options = dict(extra[0]) if extra and isinstance(extra[0], dict) else {}
            name = prefix + name
            if kind == "COMFY_AUTOGROW_V3":
                found.update(_grown_inputs(name, options["template"], node, group == "required"))
                continue
            if kind == "COMFY_DYNAMICCOMBO_V3":
                for choice in options["options"]:
                    if choice["key"] == node.inputs.get(name):
                        found.update(declared_inputs(choice["inputs"], node, f"{name}."))
                kind = [choice["key"] for choice in options["options"]]
            if isinstance(kind, list):
                kind, options["options"] = "COMBO", kind
            found[name] = SchemaInput(str(kind), options, group == "required")
            # Video Helper Suite adds widgets for the chosen format.
            for widget in options.get("formats", {}).get(str(node.inputs.get(name)), []):
                found[widget[0]] = SchemaInput("*", _format_widget(*widget[1:3]), False)
    return found


def _format_widget(kind: object = None, options: object = None) -> dict[str, Any]:
    shown = {"widgetType": "COMBO", "options": kind} if isinstance(kind, list) else {"widgetType": kind}
    return {**(options if isinstance(options, dict) else {}), **shown}


def _grown_inputs(name: str, template: Mapping[str, Any], node: Node, required: bool) -> dict[str, SchemaInput]:
    names = template.get("names") or [f"{template['prefix']}{index}" for index in range(template["max"])]
    each = next(iter(declared_inputs(template["input"], node).values()))
    least = template.get("min", 0) if required and each.required else 0
    return {f"{name}.{item}": SchemaInput(each.type, each.options, i < least) for i, item in enumerate(names)}


def nested_names(groups: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """The dotted names under every choice, made or not."""
    for name, spec in {**(groups.get("required") or {}), **(groups.get("optional") or {})}.items():
        yield prefix + name
        if isinstance(spec, list) and spec[:1] == ["COMFY_DYNAMICCOMBO_V3"]:
            for choice in spec[1]["options"]:
                yield from nested_names(choice["inputs"], f"{prefix}{name}.")


def may_be_read(name: str, value: Any, definition: Schema) -> bool:
    """Some packs grow numbered inputs (lora_1, image_2) or keep their state in one, and declare neither.

    The host hands a node every link. A value arrives only at one that takes any name, and those require nothing,
    or at one that reads the whole graph.
    """
    if not str(definition.get("python_module")).startswith("custom_nodes"):
        return False
    required, optional, hidden = (definition["input"].get(group) or {} for group in ("required", "optional", "hidden"))
    if isinstance(value, dict) or not (required or optional):
        return True
    reads_graph = "PROMPT" in str(hidden)
    is_numbered = bool(re.search(r"_\d+$", name))
    return name[-1:].isdigit() and (isinstance(value, Link) or not required or (reads_graph and is_numbered))


def _undeclared(place: Place, node: Node, definition: Schema, declared: Mapping[str, SchemaInput]) -> Remark:
    name, nested = place.input, [*declared, *nested_names(definition["input"])]
    if name in nested:
        fix = f" It counts only with another choice of {name.rpartition('.')[0]}."
    elif dotted := next((each for each in nested if each.endswith(f".{name.rpartition('.')[2]}")), None):
        fix = f" Write {dotted}."
    else:
        fix = suggestion(name, declared) or " Remove it."
    is_usual = (
        node.is_cosmetic(name) or node.inputs[name] in (None, "") or name in definition["input"].get("hidden", {})
    )
    if name in node.links and not is_usual and "." not in name:
        return Remark(place, "refused", f"the node has no such input, and a link to one fails the job there.{fix}")
    text = f"the node has no such input, so the host does not use it.{fix}"
    return Remark(place, "unremarkable" if is_usual else "ignored", text)


def _link_problem(link: Link, wanted: SchemaInput, graph: Graph, schema: Schema) -> str | None:
    source = schema.get(graph.nodes[link.node].class_type)
    if source is None:
        return None
    if not 0 <= link.slot < len(source["output"]):
        return f"{graph.describe(link.node)} has no output {link.slot}. Reconnect it."
    given = source["output"][link.slot]
    if not isinstance(given, str) or wanted.type == "COMBO":
        return None
    gives, takes = ({part.strip() for part in types.split(",")} for types in (given, wanted.type))
    if gives & takes or _ANY_TYPE & (gives | takes):
        return None
    return f"it takes {wanted.type}, but {graph.describe(link.node)} gives {given}. Reconnect it."


def _loose_reading(value: Any, wanted: SchemaInput) -> str | None:
    if wanted.type == "INT" and isinstance(value, float) and not value.is_integer():
        return f"{value} is not a whole number, and the host cuts it to {int(value)}."
    if wanted.type == "BOOLEAN" and isinstance(value, str):
        return f"{value!r} is text, which the host reads as {str(bool(value)).lower()}. Write true or false, unquoted."
    return None


def _number_problem(value: Any, wanted: SchemaInput) -> str | None:
    try:
        number = int(value) if wanted.type == "INT" else float(value)
    except (TypeError, ValueError, OverflowError):
        return f"{value!r} is not a number. If the node's other values look shifted, recreate it in ComfyUI."
    if number < wanted.options.get("min", -math.inf):
        return f"{value} is under the minimum of {wanted.options['min']}. Raise it."
    if number > wanted.options.get("max", math.inf):
        return f"{value} is over the maximum of {wanted.options['max']}. Lower it."
    return None


def _value_problem(value: Any, wanted: SchemaInput, node: Node) -> str | None:
    if isinstance(value, dict) and "__value__" in value:
        value = value["__value__"]
    if wanted.type in _LINK_TYPES and value is not None:
        return f"it takes a link to a node that gives {wanted.type}, not the value {value!r}. Connect one."
    if wanted.type in ("INT", "FLOAT"):
        return _number_problem(value, wanted)
    choices = wanted.options.get("options")
    if wanted.type != "COMBO" or choices is None or value in choices:
        return None
    if wanted.options.get("multiselect") or "remote" in wanted.options or node.class_type == "CustomCombo":
        return None
    names = [str(choice) for choice in choices]
    hint = suggestion(str(value), names)
    if value in node.model_files:
        return f"the model file {value} is not on the host.{hint} Ask the host's owner for it, or pick another."
    listed = ", ".join(names[:_MAX_LISTED_OPTIONS]) + (", …" if len(names) > _MAX_LISTED_OPTIONS else "")
    return f"{value!r} is not one of the host's choices ({listed or 'it has none'}).{hint}"


def _of_node(graph: Graph, id: str, schema: Schema, files: Mapping[Place, str]) -> Iterator[Remark]:
    node = graph.nodes[id]
    definition = schema[node.class_type]
    declared = declared_inputs(definition["input"], node)
    for name, wanted in declared.items():
        if wanted.required and name not in node.inputs and name.rpartition(".")[2] not in node.inputs:
            text = "it is required, but missing. Set it, or export again from this host's ComfyUI."
            yield Remark(Place(id, name), "refused", text)
    for name, value in node.inputs.items():
        place, problem = Place(id, name), None
        if name not in declared:
            if not may_be_read(name, value, definition):
                yield _undeclared(place, node, definition, declared)
        elif isinstance(value, Link):
            problem = _link_problem(value, declared[name], graph, schema)
        elif place not in files and name != PREFIX:
            problem = _value_problem(value, declared[name], node)
            if not problem and (reading := _loose_reading(value, declared[name])):
                yield Remark(place, "loose", reading)
        if problem:
            yield Remark(place, "refused", problem)


def running_nodes(graph: Graph, schema: Schema) -> set[str]:
    return graph.ancestors(id for id, node in graph.nodes.items() if schema.get(node.class_type, {}).get("output_node"))


def input_type(node: Node, name: str, schema: Schema) -> str | None:
    declared = declared_inputs(schema.get(node.class_type, {}).get("input", {}), node)
    return declared[name].type if name in declared else None


def input_remarks(graph: Graph, schema: Schema) -> Iterator[Remark]:
    running, files = running_nodes(graph, schema) | graph.live, file_inputs(graph)
    for id, node in graph.nodes.items():
        if id in running and node.class_type in schema:
            yield from _of_node(graph, id, schema, files)


def schema_problems(graph: Graph, schema: Schema) -> Iterator[str]:
    """These are what the host would refuse, or fail on."""
    for id, node in graph.nodes.items():
        if node.class_type not in schema:
            yield (
                f"{graph.describe(id)}: the host has no such node class.{suggestion(node.class_type, schema)} "
                "Ask the host's owner to install its node pack; screentest installs nothing."
            )
    for found in input_remarks(graph, schema):
        if found.kind == "refused":
            yield f"{graph.describe(found.place.node)}, input {found.place.input}: {found.text}"
