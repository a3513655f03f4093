"""What the editor holds: a canvas of nodes and wires for the workflow, and one for each kind of subgraph."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from screentest.experiment.editor.declared import Declared

MUTED, BYPASSED = 2, 4
# Inside a subgraph, wires use these ids for its own inputs and outputs.
SUBGRAPH_INPUTS, SUBGRAPH_OUTPUTS = "-10", "-20"
# The button that the editor adds to a loader. It is posted only if a subgraph promotes it.
UPLOAD = "upload"


class Unsure(Exception):
    """Holds the reasons why the editor's graph cannot be known."""


class TooLarge(Unsure):
    """The conversion stops at once, and looks for no more reasons."""


class Wire(NamedTuple):
    origin: str
    origin_slot: int
    target: str
    id: str


@dataclass
class Socket:
    name: str
    type: str
    wire: Wire | None = None
    is_widget: bool = False
    settled_type: str | None = None
    """Some sockets take the type of their neighbours a moment after loading."""
    may_lose_wire: bool = False
    """The editor rebuilds a choice within a choice from its default, and can drop the wires under it."""


@dataclass
class Widget:
    value: Any
    declared: Declared | None = None
    doubt: str | None = None
    """Why this value cannot be posted. It does not matter if a wire replaces the value."""
    is_promoted: bool = False
    is_posted: bool = True
    is_rebuilt: bool = False
    """A pack's script makes it, or others for it, anew whenever a value is set."""


@dataclass(eq=False)
class EditorNode:
    id: str
    type: str
    title: str
    mode: int
    sockets: list[Socket]
    output_types: list[str]
    fed_links: set[str]
    saved_values: list[Any] | dict[str, Any]
    named_values: dict[str, Any]
    """Newer editors save this beside the list."""
    properties: dict[str, Any]
    subgraph: "Canvas | None" = None
    widgets: dict[str, Widget] = field(default_factory=dict)
    is_posted: bool = False
    doubts: list[str] = field(default_factory=list)
    """Why this node cannot be posted. They do not matter if it is muted or bypassed."""

    @property
    def is_active(self) -> bool:
        return self.mode not in (MUTED, BYPASSED)

    @property
    def first_value(self) -> Any:
        return self.saved_values[0] if isinstance(self.saved_values, list) and self.saved_values else None

    def describe(self, id: str) -> str:
        kind = "subgraph" if self.subgraph else self.type
        return f"node {id} ({kind})" if self.title in ("", kind) else f'node {id} ({kind}, "{self.title}")'


@dataclass
class Port:
    """One of a subgraph's own inputs or outputs, and its wires on the inside."""

    name: str
    type: str
    wires: list[Wire]


@dataclass(eq=False)
class Canvas:
    name: str
    nodes: dict[str, EditorNode]
    inputs: list[Port]
    outputs: list[Port]
    renumbered: dict[str, str]
    """The editor gives a new id to a node whose saved one is taken."""
    position: int
    """Among the file's subgraphs."""
    is_in_file_order: bool = False
    """Whether the editor loads it in that order, and not after the subgraphs that it uses."""
