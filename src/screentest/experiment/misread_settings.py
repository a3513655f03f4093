"""Front matter that is valid, but whose reading leaves out something that its author meant."""

import re
from collections.abc import Iterator

import yaml

from screentest.experiment.front_matter import GATE_FORMS, UNCLEAR_OFF, FrontMatter
from screentest.experiment.mistyped_patterns import mistake_in
from screentest.experiment.pairing import fold
from screentest.experiment.plain_yaml import Keys, nodes_of
from screentest.experiment.spelling import keyword, with_plain_spaces
from screentest.experiment.stray_settings import SETTING_LINE, is_plainly_a_setting

_OF_FREE_TEXT = ("title", "output", "evidence", "capture", "scenes", "environments", "sweep", "prompts", "arms")
_BY_NAME = ("evidence", "scenes", "environments", "arms")
_ANY_KEY = re.compile(r"[- {]*(?P<key>[\w.-]+):")
OF_RENDERING = (
    "seeds",
    "fixed_seeds",
    "varies",
    "arms",
    "evidence",
    "capture",
    "sweep",
    "controls",
    "environments",
    "references",
    "output",
    "packs",
    "budget",
    "find",
    "prompts",
    "unit",
)


def _is_null(node: yaml.Node) -> bool:
    return node.tag.endswith(":null")


def _unclear_gate(name: str, node: yaml.Node) -> str | None:
    if isinstance(node, yaml.MappingNode):
        return f"it has no bound. Give {GATE_FORMS}" if all(_is_null(value) for _, value in node.value) else None
    if keyword(node.value) in UNCLEAR_OFF:
        return f"`{node.value}` can be read two ways. Write `{name}: 0` to allow none, or `{name}: off` for no gate"
    return None


def _named_twice(node: yaml.MappingNode) -> str | None:
    seen = set()
    for key, _ in node.value:
        if fold(key.value) in seen:
            return f"{key.value} is given twice, since letter case does not matter. Join the two"
        seen.add(fold(key.value))
    return None


def _is_in_set(keys: Keys) -> bool:
    return len(keys) > 2 and (keyword(keys[0]), keyword(keys[2])) == ("scenes", "set")


def _misread_text(keys: Keys, node: yaml.ScalarNode, header: str) -> str | None:
    section, typed = keyword(keys[0]), header[node.start_mark.index : node.end_mark.index]
    is_cut = not node.style and re.compile(r" +#[^\s#]| # \d").match(header, node.end_mark.index)
    if is_cut and (not typed or section in _OF_FREE_TEXT):
        return "YAML drops all from the # on. Put the value in single quotes, or a comment on a line of its own"
    is_read_from_key = section in ("seeds", "find") and ":" in keys[-1]  # as in {up_to:20}
    if not (typed or is_read_from_key) and len(keys) > (2 if section == "scenes" else 1):
        return "it has no value. Give one, or remove the key"
    later_lines = with_plain_spaces(typed).split("\n")[1:]
    if _is_in_set(keys) or section == "arms":  # A prompt has lines of its own such as `Output: one steady shot`.
        later_lines = list(filter(is_plainly_a_setting, later_lines))
    forms = (SETTING_LINE, _ANY_KEY) if section == "arms" else (SETTING_LINE,)
    if swallowed := next(filter(None, (form.match(line) for line in later_lines for form in forms)), None):
        return f"its text runs on over `{swallowed['key']}`, which is then no setting. Check the quotes and the indent"
    if section == "packs" and re.search("[?#]", node.value):
        return "give the pack's git URL without a query or a fragment, which may hold a token"
    if section not in ("evidence", "capture") or _is_null(node):
        return None
    if not node.style and "\n" in typed:
        return "YAML joins these lines into one pattern. Start each with a dash and a space"
    mistake = mistake_in(node.value, is_forbidden=section == "evidence" and keyword(keys[-1]) == "forbid")
    return mistake and f"the pattern {node.value!r} {mistake}"


def _misreading(keys: Keys, node: yaml.Node, header: str) -> str | None:
    if keyword(keys[0]) in ("gates", "golden") and len(keys) == 2:
        return _unclear_gate(keys[1], node)
    if isinstance(node, yaml.ScalarNode):
        return _misread_text(keys, node, header)
    if isinstance(node, yaml.MappingNode) and keyword(keys[0]) in _BY_NAME and len(keys) == 1:
        return _named_twice(node)
    return None


def misread_settings(header: str, settings: FrontMatter) -> Iterator[tuple[int, str]]:
    """Yields each one's line, from 0, and what to do about it."""
    unused = {key for key in OF_RENDERING if settings.clips and key in settings.model_fields_set}
    for keys, node in nodes_of(header):
        if keys and (section := keyword(keys[0])) in unused:
            unused.remove(str(section))
            yield node.start_mark.line, f"{section} cannot apply, since with `clips` nothing is rendered. Remove it."
        elif settings.clips and len(keys) == 3 and _is_in_set(keys):
            yield node.start_mark.line, "set cannot apply, since with `clips` nothing is rendered. Remove it."
        elif keys and (why := _misreading(keys, node, header)):
            yield node.start_mark.line, f"{'.'.join(keys)}: {why}."
