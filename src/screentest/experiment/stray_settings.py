"""Settings that stand in the prose of EXPERIMENT.md, where they would have no effect.

A line counts if it has a setting's key and data for a value. A sentence does not, nor does a quoted example.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from screentest.experiment.front_matter import FrontMatter
from screentest.experiment.spelling import with_plain_spaces

_KEYS = "|".join([*FrontMatter.model_fields, "gate", "claim"]).replace("_", "[_ -]")
_DASHES = "-\u2010-\u2015\u2212"
_QUOTES = "\"'\u201c\u201d"
SETTING_LINE = re.compile(
    rf"[{_DASHES} +*_{{{_QUOTES}]*(?P<key>{_KEYS})[*_{_QUOTES}]* *[:=\uff1a][*_]* *(?P<value>.*)", re.I
)
# These are the entries of gates, claims, evidence and arms, and the tables of TOML.
_ENTRY = re.compile(
    r"[-* ]*([\w.-]+: *\[? *\{ *(min|max|require|forbid|set|insert|bypass|replace) *:|\{ *metric *:"
    r"|(forbid|require): *['\"\[]|\{? *(insert|replace): *\{|\{ *(set|bypass): )"
    r"|[- ]*(set: *\{|bypass: *([A-Z][a-z0-9]*[A-Z]\w*|[\d:]+)$)"
    r"| *(up_to: *\d+$|share: *[.\d]+%?$)"
    r"| *\[+(gates|claims|evidence|arms)(\.[\w.\"]+)?\]+$"
)
_MAPPING = re.compile(r"\[? *\{")
_DATA = re.compile(r"\[[^]]*\]?|[-+.,\d% ]*\d%?|true|false|on|off|yes|no|identical|neutral", re.I)
_DATA_OF = {
    "seeds": r"up[ _-]?to *:? *\d+",
    "budget": r"([\d.,]+ *(d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?|renders?) *)+",
    "unit": r"(scene|seed|prompt)s?",
    "find": r"(lowest|highest)[: ]+\w+([._]\w+)*",
    "prompts": r"\S+\.(txt|csv|tsv|jsonl?|md)",
}
_NODE_NAMES = re.compile(r"([A-Z][a-z0-9]*[A-Z]\w*(\.\w+)?(, *|$))+")
_NESTED = re.compile(
    rf"[- ]*({{|metric:|(lowest|highest|file): *\S+$|"
    rf"[\w.{_QUOTES}-]+: *($|[{{\[]|[{_QUOTES}]?([-+.,\d%]+|off|no|false)[{_QUOTES}]?$))",
    re.I,
)
_FENCE = re.compile(rf" *([{_DASHES}+=*_.~] *)+(ya?ml|toml)?| *(`{{3,}}|~{{3,}}).*")
_HEADING = re.compile(r" *#+( |$)")
_ANNOUNCES_SETTINGS = re.compile(
    rf"\W*(\w+ )?(settings|config|configuration|front ?matter|setup|{_KEYS})( are| (for|of) this \w+)?\W*", re.I
)
_COMMENT = re.compile(r"<!--((?!<!--).)*?-->", re.S)
_WHY = (
    "stands outside the front matter, so it would not apply. Move it to the very top, between two lines of exactly "
    "`---`. If it is only an example, put it in a code block after a sentence."
)


def _without_comment(line: str) -> str:
    return line.partition(" #")[0].rstrip()


def _is_setting(line: str, below: str, is_set_apart: bool) -> bool:
    """Prose too starts lines with `Seeds: 8` or `output: a clip`, so the plainer forms need more to go on."""
    if not (found := SETTING_LINE.match(line)):
        return bool(_ENTRY.match(line))
    value, is_lower = _without_comment(" " + found["value"]).strip(), found["key"].islower()
    if not value:
        return bool(_NESTED.match(_without_comment(below)) or (is_lower and is_set_apart and below.startswith(" ")))
    if _MAPPING.match(value) or (is_lower and _NESTED.match(value)):
        return True
    is_bullet = line.lstrip().startswith(("- ", "* ", "+ "))
    own_data = _DATA_OF.get(found["key"].lower())
    is_data = _DATA.fullmatch(value) or (own_data and re.fullmatch(own_data, value.strip(_QUOTES + "'"), re.I))
    if is_data or (is_lower and _NODE_NAMES.fullmatch(value)):
        return not is_bullet and (is_lower or is_set_apart)
    return is_lower and is_set_apart and not is_bullet and not value.endswith(".")


def is_plainly_a_setting(line: str) -> bool:
    return _is_setting(line, "", is_set_apart=False)


def _is_sentence(line: str) -> bool:
    return bool(line) and not (_HEADING.match(line) or _FENCE.fullmatch(line))


def _examples(lines: Sequence[str], top: int) -> set[int]:
    """Returns the lines of code blocks, but for those at the top or under a heading such as Settings."""
    from markdown_it import MarkdownIt  # slow to import, and rarely needed

    quoted: set[int] = set()
    for token in MarkdownIt("commonmark").disable("inline").parse("\n".join(lines)):
        if token.type in ("fence", "code_block") and token.map:
            start, end = token.map
            above = next((lines[number] for number in reversed(range(start)) if lines[number]), "")
            says_example = "example" in above.lower() and not above.startswith("# ")
            is_fenced = token.type == "code_block" and _FENCE.fullmatch(lines[start - 1])
            if says_example or not (start <= top or is_fenced or _ANNOUNCES_SETTINGS.fullmatch(above)):
                quoted.update(range(start, end))
    return quoted


def _words(text: str) -> str:
    return " {} ".format(" ".join(re.findall(r"-?[\w.%]+", text.lower())))


def _with_its_entries(lines: Sequence[str], start: int) -> str:
    """A key with no value of its own owns every line up to the next gap, however they are indented."""
    is_open = _without_comment(lines[start]).endswith((":", "{", "[", ","))
    rest = (_without_comment(lines[number]) for number in range(start + 1, len(lines)))
    entries = takewhile(lambda line: _is_sentence(line) and (is_open or line.startswith(" ")), rest)
    return " ".join([_without_comment(lines[start]), *entries])


def stray_settings(prose: str, front_matter: object) -> Iterator[tuple[int, str]]:
    """Yields the line, from 0, of the first one. Prose is free to repeat what `front_matter` says."""
    uncommented = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), with_plain_spaces(prose))
    lines = [line.rstrip() for line in uncommented.split("\n")]
    filled = [number for number, line in enumerate(lines) if line and not _HEADING.match(line)]
    underlined = {n for n in filled[:1] if n + 1 < len(lines) and re.fullmatch("=+", lines[n + 1])}
    top = next((n for n in filled if _is_sentence(lines[n]) and n not in underlined), 0)
    found: list[int] = []
    for place, number in enumerate(filled):
        above = lines[filled[place - 1]] if place else ""
        below = lines[filled[place + 1]] if place + 1 < len(filled) else ""
        is_in_block = bool(found and found[-1] == number - 1)
        is_fenced = bool(_FENCE.fullmatch(above)) and filled[place - 1] == number - 1
        if _is_setting(lines[number], below, is_set_apart=number == top or is_fenced or is_in_block):
            found.append(number)
    examples, applied = _examples(lines, top) if found else set(), _words(str(front_matter))
    for number in (number for number in found if number not in examples):
        said = _with_its_entries(lines, number)
        if said.endswith(":") or _words(said) not in applied:
            yield number, f"`{lines[number].strip()[:60]}` {_WHY}"
            return
