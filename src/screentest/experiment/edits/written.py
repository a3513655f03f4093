"""The edits under `arms`, in the ways that people write them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from screentest.errors import suggestion
from screentest.experiment.pairing import BASELINE, fold
from screentest.experiment.spelling import keyword

_KINDS = ("insert", "bypass", "set", "replace")
_INSERT = "{class: EasyCache, after: UNETLoader, inputs: {reuse_threshold: 0.2}}"
_REPLACE = "{node: VAEDecode, class: VAEDecodeTiled}"
_ANY_EDIT = "give an edit such as {bypass: LoraLoaderModelOnly}: insert, bypass, set or replace, or a list of them"
_FOR_CLASS = ("class", "class_type", "type")
_FOR_NEW = ("with", "to", "by", "new", "as", "into")
_FOR_OLD = ("node", "from", "old", "target", "id")
_FOR_INPUTS = ("inputs", "input", "set", "values")


def valued_inputs(inputs: dict[str, Any]) -> dict[str, Any]:
    for name, value in inputs.items():
        if value is None:
            raise ValueError(f"`{name}` has no value; put a space after each colon, and text with a comma in quotes")
    return inputs


def _renamed(given: Mapping[Any, Any], names: Mapping[str, tuple[str, ...]], example: str) -> dict[str, Any]:
    """Gives each key its usual name. All but `title` and `inputs` must be there."""
    found: dict[str, Any] = {}
    for key, value in given.items():
        if not (name := next((name for name, forms in names.items() if keyword(key) in forms), None)):
            hint = suggestion(str(key), names) or " The node's own inputs go under `inputs`."
            raise ValueError(f"`{key}` is an unknown key.{hint} Write {example}")
        if name in found:
            raise ValueError(f"{name} is given twice")
        found[name] = value
    if missing := [name for name in names if name not in (*found, "title", "inputs")]:
        raise ValueError(f"`{missing[0]}` is missing. Write {example}")
    return found


def insert_keys(given: object) -> object:
    if isinstance(given, str) and (found := re.fullmatch(r"(.+?) after (.+)", given)):
        given = {"class": found[1], "after": found[2]}
    if not isinstance(given, dict):
        raise ValueError(f"write {_INSERT}")
    names = {"class": (*_FOR_CLASS, "node"), "after": ("after",), "title": ("title",), "inputs": _FOR_INPUTS}
    return _renamed(given, names, _INSERT)


def replace_keys(given: object) -> object:
    if isinstance(given, str) and (found := re.fullmatch(r"(.+?)(?: with | by | *(?:->|=>|→) *)(.+)", given)):
        given = {found[1]: found[2]}
    if not isinstance(given, dict):
        raise ValueError(f"write {_REPLACE}")
    own_words = (*_FOR_CLASS, *_FOR_NEW, *_FOR_OLD, *_FOR_INPUTS, "title")
    others = [key for key in given if keyword(key) not in own_words]
    if len(others) == 1 and not {*_FOR_CLASS, *_FOR_NEW, *_FOR_OLD} & set(map(keyword, given)):  # as in {Old: New}
        given = {"node": others[0]} | {"with" if key in others else key: value for key, value in given.items()}
    old: tuple[str, ...]
    new_class: tuple[str, ...]
    if not (new := next((key for key in given if keyword(key) in _FOR_NEW), None)):
        old, new_class = _FOR_OLD, _FOR_CLASS
    else:  # Beside `with`, a class is the old one.
        old, new_class = (*_FOR_OLD, *_FOR_CLASS), _FOR_NEW
        if isinstance(inner := given[new], dict):
            given = {key: value for key, value in given.items() if key != new}
            given |= {new if keyword(key) in _FOR_CLASS else key: value for key, value in inner.items()}
    return _renamed(given, {"node": old, "class": new_class, "title": ("title",), "inputs": _FOR_INPUTS}, _REPLACE)


def bypassed_name(given: object) -> object:
    is_named = isinstance(given, dict) and len(given) == 1 and keyword(*given) in ("node", "title", "id", *_FOR_CLASS)
    name = next(iter(given.values())) if isinstance(given, dict) and is_named else given
    if not isinstance(name, str):
        raise ValueError("give a node's class, title or id")
    return name


def _one_by_one(given: object) -> Iterator[dict[str, object]]:
    for edits in given if isinstance(given, list) else [given]:
        if not (isinstance(edits, dict) and edits):
            raise ValueError(_ANY_EDIT)
        for kind, each in edits.items():
            if keyword(kind) not in _KINDS:
                if "." in str(kind):
                    raise ValueError(f"an input goes under `set`, as in {{set: {{{kind}: value}}}}")
                hint = suggestion(str(kind), _KINDS) or " If it belongs to the edit above, indent it."
                raise ValueError(f"`{kind}` is no edit.{hint} The edits are insert, bypass, set and replace")
            several = each if isinstance(each, list) else [each]
            if not (several and all(several)):
                raise ValueError(f"`{kind}` is empty; if the lines below belong to it, indent them")
            yield from ({kind: one} for one in several)


def edit_list(given: object) -> object:
    if not (edits := list(_one_by_one(given))):
        raise ValueError(_ANY_EDIT)
    return edits


def named_arms(given: object) -> object:
    if not isinstance(given, dict) or any(keyword(name) in _KINDS and _is_one_edit(given, name) for name in given):
        raise ValueError("give each arm a name, as in {plain: {bypass: LoraLoaderModelOnly}}")
    for name in given:
        if fold(str(name)) == BASELINE:
            raise ValueError("the baseline is its file, so leave it out. To set an input in every arm, use `scenes`")
        if not re.fullmatch(r"[^\x00-\x1f/\\]{1,64}", str(name)) or not str(name).strip(". "):
            raise ValueError(f"{name!r} cannot name an arm's files; use up to 64 characters, and no slash")
    return given


def _is_one_edit(arms: Mapping[str, object], name: str) -> bool:
    """An arm may itself be called `bypass`."""
    edits = arms[name]
    first = edits[0] if isinstance(edits, list) and edits else edits
    return not (isinstance(first, dict) and set(map(keyword, first)) <= set(_KINDS))
