"""A JSON Schema of the front matter, for editors. It is the model's own, widened by the short forms that it reads."""

from typing import Any

from screentest.experiment.front_matter import FrontMatter

Json = dict[str, Any]
_TEXT: Json = {"type": ["string", "number", "boolean"]}  # the page's reader takes any scalar as text
_PERCENTAGE: Json = {"type": "string", "pattern": r"^[0-9]*\.?[0-9]+ *%$"}
_SHORT_FORMS: dict[str, list[Json]] = {
    "Bounds": [{"type": "number"}, _PERCENTAGE, {"enum": ["off", False]}],
    "Declared": [_TEXT],
    "Factor": [_TEXT, {"type": "array", "items": _TEXT}],
    "NeededPack": [{"type": "string"}],
    "Prompts": [{"type": "string"}],
    "References": [{"type": "string"}],
    "Replace": [{"type": "object", "minProperties": 1, "maxProperties": 1, "additionalProperties": _TEXT}],
    "SceneSettings": [{"type": "null"}],
}
_OTHER_FORMS: dict[str, Json] = {"golden": {"const": "identical"}, "seeds": {"type": "string", "pattern": "[0-9]"}}
MEANINGS = {
    "format": "The version of this format.",
    "title": "The report's title.",
    "seeds": "A count, a range such as 1-8, a list, or {up_to: 20} to stop once the claims are decided.",
    "unit": "With scene, the scenes are the sample, each at a seed of its own.",
    "budget": "A limit on the host's time, such as 6h, or a number of renders.",
    "find": "The best setting of the sweep for which all claims and gates hold.",
    "prompts": "A file with a prompt on each line or row. Each makes a scene.",
    "fixed_seeds": "Seeds that stay as the baseline has them.",
    "varies": "What may differ between the arms.",
    "evidence": "For each arm, patterns that its log must or must not have.",
    "scenes": "Scenes by name, with what they set and what is expected in them.",
    "claims": "What is judged over the seeds.",
    "gates": "Limits on metrics that every clip must keep.",
    "arms": "Variants as edits of the baseline: insert, bypass, set, replace, or a list of these.",
    "sweep": "Node inputs, each with the values to try.",
    "controls": "Renders of the baseline again, as a floor for distances.",
    "environments": "For each arm, the host that must render it.",
    "golden": "How far a render may be from its pin.",
    "perception": "Adds the meters that need a model.",
    "capture": "Figures to take from the host's log, by pattern.",
    "clips": "For each arm, a folder of finished clips.",
    "references": "The three-arm reference design.",
    "output": "The saver to measure, by title, class or id.",
    "packs": "The node packs that the host must have.",
}


def _widened(part: Any) -> Any:
    """The model's titles, defaults and docstrings are for Python, and are left out."""
    if isinstance(part, list):
        return list(map(_widened, part))
    if not isinstance(part, dict):
        return part
    named = {key: {name: _widened(each) for name, each in part[key].items()} for key in {"properties"} & part.keys()}
    kept = (key for key in part if key not in ("title", "default", "description", *named))
    found = {key: _widened(part[key]) for key in kept} | named
    match found.get("type"):
        case "string" if "enum" not in found:
            return found | _TEXT
        case "number":
            return {"anyOf": [found, _PERCENTAGE]}
        case "array":
            return {"anyOf": [found, found["items"]]}
    return found


def page_schema() -> Json:
    model = FrontMatter.model_json_schema()
    definitions = {name: _widened(each) for name, each in model.pop("$defs").items()}
    definitions |= {name: {"anyOf": [definitions[name], *forms]} for name, forms in _SHORT_FORMS.items()}
    definitions["Budget"] = {"type": ["string", "integer"]}
    schema: Json = _widened(model)
    for key, form in schema["properties"].items():
        forms = [form, *([_OTHER_FORMS[key]] if key in _OTHER_FORMS else [])]
        schema["properties"][key] = {"description": MEANINGS[key], **({"anyOf": forms} if forms[1:] else form)}
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "The front matter of EXPERIMENT.md"}
    return head | schema | {"$defs": definitions}
