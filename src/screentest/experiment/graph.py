"""A ComfyUI workflow as an immutable graph, and what can be said of it without a host."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

PREFIX = "filename_prefix"
NONCE = "_nonce"
REAL_HASHES = "screentest_real_hashes"
# The editor exports these beside the real inputs; no node reads them.
EDITOR_WIDGETS = frozenset(
    {"upload", "video-preview", "videopreview", "audioUI", "control_after_generate", "previewMode", "preview"}
)
# Keys leave these out, so the pattern can never change. `secrets.py` knows of many more.
_UNKEYED = re.compile(r"(api_?key|(access|auth|api|hf)_?token|secret|password)$", re.I)
_BUTTON = re.compile(r"choose \w+ to upload|(\W+ )?(add lora|refresh)|.*HeaderWidget", re.I)
_LAST_SHOWN = re.compile(r"preview_?(text|markdown)|text_?\d*|output|\w*compare(r|_view)|display_?text", re.I)
_VIEWER = re.compile(r"Preview|Show|Display|Viewer|Image ?Compare|Video ?Compare")
MODEL_FILE = re.compile(r"\.(safetensors|sft|ckpt|pt2?|pth|pkl|bin|gguf|onnx|engine)$", re.I)


class Link(NamedTuple):
    node: str
    slot: int


class Place(NamedTuple):
    """One input of one node."""

    node: str
    input: str

    def __str__(self) -> str:
        return f"{self.node}.{self.input}"


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def comparable(value: Any) -> Any:
    """`value` with 1.0 and "1" as 1: exporters write any of them, and the host converts."""
    if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9][0-9]{0,19})(\.[0-9]{1,20})?", value):
        value = json.loads(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, dict):
        return {name: comparable(item) for name, item in value.items()}
    return [comparable(item) for item in value] if isinstance(value, list) else value


def _is_switched_on(entry: Mapping[str, Any]) -> bool:
    strengths = [value for name, value in entry.items() if "strength" in name.lower()]
    return all(entry.get(switch, True) for switch in ("on", "enabled", "active")) and any(strengths or [True])


def model_files_in(value: Any) -> Iterator[str]:
    """LoRA stacks keep theirs in dictionaries, each with a switch and a strength."""
    if isinstance(value, str) and MODEL_FILE.search(value) and "\n" not in value:
        yield value
    elif isinstance(value, list):
        yield from (name for item in value for name in model_files_in(item))
    elif isinstance(value, dict) and _is_switched_on(value):
        yield from model_files_in(list(value.values()))
        # A stack also takes a name without its suffix, and passes over one that it cannot find.
        if isinstance(lora := value.get("lora"), str) and lora not in ("", "None") and not MODEL_FILE.search(lora):
            yield lora


@dataclass(frozen=True)
class Node:
    class_type: str
    inputs: Mapping[str, Any]
    meta: Mapping[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return str(self.meta.get("title") or self.class_type)

    @property
    def real_hashes(self) -> Mapping[str, str] | None:
        """In a shared copy, a node whose secret is masked notes what each of its hashes would be with the secret."""
        noted = self.meta.get(REAL_HASHES)
        return noted if isinstance(noted, dict) else None

    @cached_property
    def links(self) -> dict[str, Link]:
        """The links that matter to the result."""
        return {name: v for name, v in self.inputs.items() if isinstance(v, Link) and name != PREFIX}

    @cached_property
    def values(self) -> dict[str, Any]:
        """The literal inputs that matter to the result."""
        return {
            name: comparable(value)
            for name, value in self.inputs.items()
            if not (isinstance(value, Link) or name == PREFIX or self._is_editor_widget(name) or _UNKEYED.search(name))
        }

    def content(self) -> object:
        return self.class_type, self.values

    def hash_after(self, upstream: Mapping[str, str], own: Callable[["Node"], object] = content) -> str:
        return digest((own(self), {name: (upstream[link.node], link.slot) for name, link in self.links.items()}))

    def _is_editor_widget(self, name: str) -> bool:
        return name in EDITOR_WIDGETS and (
            name != "preview" or bool(re.search("Preview|Show|Display", self.class_type))
        )

    def is_cosmetic(self, name: str) -> bool:
        """The editor exports its buttons, and what a viewer last showed, as if they were inputs."""
        is_shown = self.displays and bool(self.links) and name not in self.links and _LAST_SHOWN.fullmatch(name)
        return self._is_editor_widget(name) or bool(is_shown or _BUTTON.fullmatch(name))

    @property
    def saves(self) -> bool:
        named = re.search(r"Saver?(?![a-z])|VideoCombine", self.class_type)
        return PREFIX in self.inputs or bool(named and self.links and not self.patches)

    @property
    def patches(self) -> bool:
        return not {"model", "clip"}.isdisjoint(self.links)

    @property
    def displays(self) -> bool:
        return bool(_VIEWER.search(self.class_type))

    @property
    def samples(self) -> bool:
        return "sampler" in self.class_type.lower() and not {"model", "guider"}.isdisjoint(self.links)

    @cached_property
    def model_files(self) -> list[str]:
        return [name for value in self.values.values() for name in model_files_in(value)]


@dataclass(frozen=True)
class Graph:
    nodes: Mapping[str, Node]

    @cached_property
    def order(self) -> list[str]:
        """Sources first."""
        sources = {id: [link.node for link in node.links.values()] for id, node in self.nodes.items()}
        return list(TopologicalSorter(sources).static_order())

    @cached_property
    def consumers(self) -> dict[str, list[Place]]:
        found: dict[str, list[Place]] = {id: [] for id in self.nodes}
        for id, node in self.nodes.items():
            for name, link in node.links.items():
                found[link.node].append(Place(id, name))
        return found

    @cached_property
    def savers(self) -> list[str]:
        """Nodes that write a file, the furthest downstream first, in an order that ids play no part in."""
        found = [id for id, node in self.nodes.items() if node.saves]
        shapes, hashes = self.upstream_hashes(lambda node: node.class_type), self.hashes
        return sorted(found, key=lambda id: (-len(self.ancestors([id])), shapes[id], hashes[id]))

    @cached_property
    def live(self) -> set[str]:
        """Nodes that a saved file depends on."""
        return self.ancestors(id for id, node in self.nodes.items() if node.saves)

    @cached_property
    def hashes(self) -> dict[str, str]:
        """For each node, a hash of all that it computes from."""
        return self.upstream_hashes(Node.content)

    def upstream_hashes(self, own: Callable[[Node], object]) -> dict[str, str]:
        hashes: dict[str, str] = {}
        for id in self.order:
            node = self.nodes[id]
            found = node.hash_after(hashes, own)
            hashes[id] = str((node.real_hashes or {}).get(found, found))
        return hashes

    def ancestors(self, ids: Iterable[str], follow: Callable[[Node, str], bool] = lambda *_: True) -> set[str]:
        """`ids` and all that feeds them, through the inputs that `follow` allows."""
        seen, waiting = set(), list(ids)
        while waiting:
            if (id := waiting.pop()) not in seen:
                seen.add(id)
                node = self.nodes[id]
                waiting += [link.node for name, link in node.links.items() if follow(node, name)]
        return seen

    def with_inputs(self, values: Mapping[Place, Any]) -> "Graph":
        nodes = dict(self.nodes)
        for (id, name), value in values.items():
            nodes[id] = replace(nodes[id], inputs={**nodes[id].inputs, name: value})
        return Graph(nodes)

    def describe(self, id: str) -> str:
        node = self.nodes[id]
        title = "" if node.title == node.class_type else f' "{node.title}"'
        return f"node {id} ({node.class_type}{title})"

    def to_api(self) -> dict[str, Any]:
        return {
            id: {
                "class_type": node.class_type,
                "inputs": {name: list(v) if isinstance(v, Link) else v for name, v in node.inputs.items()},
                **({"_meta": dict(node.meta)} if node.meta else {}),
            }
            for id, node in self.nodes.items()
        }


def selects(selector: str, node: Node, input: str | None) -> bool:
    """Whether `Class`, `Class.input`, `title` or `title.input` names this node, or this input of it."""
    wanted = selector.casefold()
    for name in (node.class_type, node.title):
        full = f"{name}.{input}" if input else name
        if wanted in (name.casefold(), full.casefold()):
            return True
        # `Class.codec` covers the dotted inputs nested under it.
        if input and wanted.startswith(f"{name.casefold()}.") and full.casefold().startswith(f"{wanted}."):
            return True
    return False


def model_names(graphs: Iterable[Graph]) -> set[str]:
    return {name for graph in graphs for id in graph.live for name in graph.nodes[id].model_files}
