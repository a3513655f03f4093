"""How two workflows differ as graphs. Ids, titles, key order and output prefixes are no change."""

import json
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from screentest.experiment.graph import PREFIX, Graph, Link, digest
from screentest.experiment.matching import match_nodes
from screentest.experiment.secrets import Secrets

_SHOWN_CHARACTERS = 120


@dataclass(frozen=True)
class Change:
    kind: Literal["added", "removed", "changed", "rewired"]
    class_type: str
    input: str | None
    node_a: str | None
    node_b: str | None
    before: Any
    after: Any
    reaches_output: bool
    text: str


def _shown(before: Any, after: Any) -> str:
    texts = ["(not set)" if v is None else json.dumps(v, ensure_ascii=False) for v in (before, after)]
    start = 0
    if max(map(len, texts)) > _SHOWN_CHARACTERS:  # show long prompts from where they part
        same = next((i for i, (x, y) in enumerate(zip(*texts, strict=False)) if x != y), min(map(len, texts)))
        start = max(0, same - _SHOWN_CHARACTERS // 4)
    end = start + _SHOWN_CHARACTERS
    return " -> ".join(("…" if start else "") + text[start:end] + ("…" if len(text) > end else "") for text in texts)


def _feeds_only_prefixes(graph: Graph) -> set[str]:
    prefixes = (node.inputs.get(PREFIX) for node in graph.nodes.values())
    return graph.ancestors(link.node for link in prefixes if isinstance(link, Link)) - graph.live


def _kept_sources(graph: Graph, link: Link, kept: Container[str]) -> set[Link]:
    """The outputs of kept nodes that reach `link`, through nodes that only this graph has."""
    found, seen, waiting = set(), set(), [link]
    while waiting:
        link = waiting.pop()
        if link.node in kept:
            found.add(link)
        elif link.node not in seen:
            seen.add(link.node)
            waiting += graph.nodes[link.node].links.values()
    return found


class _Differ:
    def __init__(self, a: Graph, b: Graph) -> None:
        self.a, self.b = a, b
        self.masked = Secrets.of([a, b]).masked
        self.to_b = match_nodes(a, b)
        self.to_a = {theirs: ours for ours, theirs in self.to_b.items()}

    def changes(self) -> Iterator[Change]:
        naming_a, naming_b = _feeds_only_prefixes(self.a), _feeds_only_prefixes(self.b)
        for id in self.a.order:
            if id not in self.to_b and id not in naming_a:
                text = f"removed {self.a.describe(id)}"
                class_type, values = self.a.nodes[id].class_type, self.masked(self.a.nodes[id].values)
                yield Change("removed", class_type, None, id, None, values, None, id in self.a.live, text)
        for id in self.b.order:
            if id in self.to_a and id not in naming_b:
                yield from self._changed_inputs(self.to_a[id], id)
            elif id not in naming_b:
                yield self._added(id)

    def _added(self, id: str) -> Change:
        node = self.b.nodes[id]
        text, values = f"added {self.b.describe(id)}", self.masked(node.values)
        if values:
            text += " with " + ", ".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in values.items())
        if feeds := [f"{self.b.nodes[other].class_type}.{name}" for other, name in self.b.consumers[id]]:
            text += ", feeding " + ", ".join(feeds)
        return Change("added", node.class_type, None, None, id, None, values, id in self.b.live, text)

    def _changed_inputs(self, id_a: str, id_b: str) -> Iterator[Change]:
        old, new = self.a.nodes[id_a], self.b.nodes[id_b]
        ours, theirs = {**old.values, **old.links}, {**new.values, **new.links}
        for name in {**ours, **theirs}:
            before, after = ours.get(name), theirs.get(name)
            kind: Literal["changed", "rewired"] = "changed"
            if isinstance(before, Link) or isinstance(after, Link):
                if self._same_source(before, after):
                    continue
                kind = "rewired"
                before, after = self.masked([self._source(self.a, before), self._source(self.b, after)])
                shown = " -> ".join("(not set)" if end is None else str(end) for end in (before, after))
            elif digest(before) == digest(after) or new.is_cosmetic(name):
                continue
            else:
                before, after = self.masked([before, after])
                shown = _shown(before, after)
            text = f"{kind} {self.b.describe(id_b)}, input {name}: {shown}"
            yield Change(kind, new.class_type, name, id_a, id_b, before, after, id_b in self.b.live, text)

    @staticmethod
    def _source(graph: Graph, value: Any) -> Any:
        return f"{graph.describe(value.node)} output {value.slot}" if isinstance(value, Link) else value

    def _same_source(self, before: Any, after: Any) -> bool:
        """Whether the link is unchanged, or moved only to let a node in or out."""
        if not (isinstance(before, Link) and isinstance(after, Link)):
            came = before is None and after.node not in self.to_a
            return came or (after is None and before.node not in self.to_b)
        if (self.a.hashes[before.node], before.slot) == (self.b.hashes[after.node], after.slot):
            return True
        old = {Link(self.to_b[id], slot) for id, slot in _kept_sources(self.a, before, self.to_b)}
        new = _kept_sources(self.b, after, self.to_a)
        replaced = before.node not in self.to_b and after.node not in self.to_a
        return bool(old & new) or (replaced and not (old and new))


def diff_graphs(a: Graph, b: Graph) -> list[Change]:
    return list(_Differ(a, b).changes())
