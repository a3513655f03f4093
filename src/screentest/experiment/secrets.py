"""Finds the keys and tokens that people type into nodes, so that nothing written or printed repeats them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from screentest.experiment.graph import Graph, Link, Node

MASK = "***"
_SURE = r"api ?keys?|secrets?|pass(word|wd|phrase)|authori[sz]ation|credentials?|cookies?|bearer"
_SURE_NAME = re.compile(rf"(^| )({_SURE}|(access|auth|api|hf) ?token|(secret|private|access) ?key)( \d+)?$")
_LIKELY_NAME = re.compile(r"(^| )(key|token|auth)( \d+)?$")
_WITHIN_NAME = re.compile(rf"(^| )({_SURE}|token)( |$)")
_DRAWN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=:-]{12,}")
_OTHER_MEANING = re.compile(r"(chroma|colou?r|luma|dict|json|sort|cache|music(al)?|trigger|pad|stop|[be]os) \w+$")
_IN_TEXT = re.compile(
    r"""(?<![\w-])((?:sk-|hf_|gh[pous]_|github_pat_|glpat-|xai-|r8_|AIza)[\w-]{16,})
    | (?i:Bearer|Authorization"?:\s*"?(?:Basic|Token))\s+((?=[a-z]*[^a-z\s])[\w.~+/=-]{8,})
    | (?i:api[-_]?key|secret|password|token)"\s*:\s*"([^"\s]+)"
    | (?i:api[-_]?key):\s*([\w.~+/=-]{8,})
    | [?&\#][\w.-]*(?i:key|token|secret|password|sig(?:nature)?|auth|credential)=([^&\#\s"']+)
    | (?:/api/webhooks/\d+/|/services/T\w+/B\w+/|/bot\d+:)([\w-]{16,})
    | (\*{3}secret-\d+\*{3})  # It stands for one, in a shared copy.
    | ://([^/\s@]+)@""",
    re.VERBOSE,
)
_SHORTEST_IN_TEXT = 4  # a shorter one would be found in ordinary words


def _words(name: str) -> str:
    return " ".join(re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def is_secret(name: str, value: str) -> bool:
    """A `key` may also be a song's, and a `token` a word of a prompt."""
    words = _words(name)
    if _SURE_NAME.search(words):
        return bool(value.strip())
    if _WITHIN_NAME.search(words) and _DRAWN.fullmatch(value.strip()):
        return True
    is_code = re.fullmatch(r"(\w+ )?[^\s<>#]{6,}", value.strip()) and not re.search("m(aj|in)or", value, re.I)
    return bool(is_code and _LIKELY_NAME.search(words) and not _OTHER_MEANING.search(words))


def _named_texts(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        yield from (found for key, item in value.items() for found in _named_texts(key, item))
    elif isinstance(value, list):
        yield from (found for item in value for found in _named_texts(name, item))


def _texts_of(graph: Graph, node: Node) -> Iterator[tuple[str, str]]:
    """A plain text goes by its node's title too, and by the name of any input that it feeds."""
    for name, value in node.inputs.items():
        if not isinstance(value, Link):
            yield from _named_texts(name, value)
            if name in ("value", "text", "string"):
                yield from _named_texts(node.title, value)
        elif _SURE_NAME.search(_words(name)) or _LIKELY_NAME.search(_words(name)):
            for source in map(graph.nodes.__getitem__, graph.ancestors([value.node])):
                texts = (source.inputs.get(each) for each in ("value", "text", "string", "string_a", "string_b"))
                yield from ((name, text) for text in texts if isinstance(text, str))


def _in_text(text: str) -> Iterator[str]:
    return (next(filter(None, found.groups())) for found in _IN_TEXT.finditer(text))


@dataclass(frozen=True)
class Secrets:
    found: frozenset[str] = frozenset()
    is_numbered: bool = False
    """Each then has a mask of its own, so that arms which differ in a secret still differ."""

    @classmethod
    def of(cls, graphs: Iterable[Graph]) -> "Secrets":
        return cls._among([text for each in graphs for node in each.nodes.values() for text in _texts_of(each, node)])

    @classmethod
    def in_json(cls, value: Any) -> "Secrets":
        return cls._among(list(_named_texts("", value)))

    @classmethod
    def _among(cls, texts: Sequence[tuple[str, str]]) -> "Secrets":
        named = (text.strip() for name, text in texts if is_secret(name, text))
        return cls(frozenset([*named, *(each for _, text in texts for each in _in_text(text))]))

    def __bool__(self) -> bool:
        return bool(self.found)

    def masked(self, value: Any) -> Any:
        """Takes a text, or anything that JSON can hold. A host's log may have secrets that are in no graph."""
        if isinstance(value, dict):
            return {name: self.masked(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self.masked(item) for item in value]
        if not isinstance(value, str):
            return value
        if value.strip() in self.found:
            return self._mask(value.strip())
        for secret in sorted({*self.found, *_in_text(value)}, key=len, reverse=True):
            if len(secret) >= _SHORTEST_IN_TEXT:
                value = value.replace(secret, self._mask(secret))
        return value

    def _mask(self, secret: str) -> str:
        if self.is_numbered and secret in self.found:
            return f"{MASK}secret-{sorted(self.found).index(secret) + 1}{MASK}"
        return MASK

    def masked_node(self, node: Node) -> Node:
        inputs = {name: v if isinstance(v, Link) else self.masked(v) for name, v in node.inputs.items()}
        return replace(node, inputs=inputs, meta=self.masked(dict(node.meta)))

    def masked_graph(self, graph: Graph) -> Graph:
        return Graph({id: self.masked_node(node) for id, node in graph.nodes.items()}) if self else graph
