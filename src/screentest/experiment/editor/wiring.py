"""Follows a wire back to what feeds it, through reroutes, bypassed nodes, Set and Get, and subgraphs' edges."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from screentest.experiment.editor.canvas import (
    BYPASSED,
    MUTED,
    SUBGRAPH_INPUTS,
    Canvas,
    EditorNode,
    Socket,
    TooLarge,
    Unsure,
    Widget,
    Wire,
)
from screentest.experiment.editor.editor_only import GET, PASS_THROUGH, PRIMITIVE, SET
from screentest.experiment.graph import Link

_MAX_STEPS = 300_000


@dataclass(eq=False)
class Scope:
    """One use of a canvas: the workflow itself, or the inside of one subgraph node."""

    canvas: Canvas
    prefix: str = ""
    outside: "tuple[Scope, EditorNode] | None" = None
    inner: dict[str, "Scope"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for node in self.canvas.nodes.values():
            if node.subgraph:
                self.inner[node.id] = Scope(node.subgraph, f"{self.prefix}{node.id}:", (self, node))

    def walk(self) -> Iterator["Scope"]:
        yield self
        for scope in self.inner.values():
            yield from scope.walk()

    def describe(self, node: EditorNode) -> str:
        return node.describe(self.prefix + node.id)

    @cached_property
    def setters(self) -> dict[str, list[EditorNode]]:
        found: dict[str, list[EditorNode]] = {}
        for node in self.canvas.nodes.values():
            if node.type == SET:
                found.setdefault(_variable(node), []).append(node)
        return found


@dataclass(frozen=True)
class Rerouted:
    """A primitive that reaches its widget through other nodes. The editor does not copy its value that far."""

    primitive: EditorNode


@dataclass(frozen=True)
class _Lead:
    """The next wire to follow, and the type that is wanted at its end."""

    scope: Scope
    wire: Wire | None
    type: str


Source = Link | Widget | Rerouted | None


class Wiring:
    def __init__(self, root: Scope) -> None:
        self._uses = Counter(scope.canvas for scope in root.walk())
        self._steps = 0

    def source(self, scope: Scope, socket: Socket) -> Source:
        found = self._follow(scope, socket, is_settled=False)
        if found != self._follow(scope, socket, is_settled=True):
            raise Unsure("what a bypassed node passes to it depends on types that the editor works out after loading")
        return found

    def _follow(self, scope: Scope, socket: Socket, is_settled: bool) -> Source:
        lead: _Lead | Source = _from(scope, socket, is_settled)
        seen: set[_Lead] = set()
        while isinstance(lead, _Lead):
            self._steps += 1
            if self._steps > _MAX_STEPS:
                raise TooLarge("its links run through too many reroutes and bypassed nodes")
            if lead in seen:
                raise Unsure("its links form a loop")
            seen.add(lead)
            lead = self._step(lead, is_settled)
        return None if isinstance(lead, Rerouted) and len(seen) == 1 else lead

    def _step(self, lead: _Lead, is_settled: bool) -> _Lead | Source:
        scope, wire = lead.scope, lead.wire
        if wire is None:
            return None
        if wire.origin == SUBGRAPH_INPUTS and scope.outside:
            return _leave_subgraph(*scope.outside, wire.origin_slot)
        node, slot = scope.canvas.nodes.get(wire.origin), wire.origin_slot
        if node is None:
            raise Unsure("its link is damaged, or comes from a node that is not in the file")
        if node.mode == MUTED:
            return None
        if node.type == PRIMITIVE:
            return Rerouted(node)
        if not 0 <= slot < len(node.output_types):
            raise Unsure(f"{scope.describe(node)} has no output {slot}")
        if node.mode == BYPASSED:
            self._steps += len(node.sockets)
            socket = _bypass(node, slot, lead.type, is_settled)
            return _from(scope, socket, is_settled) if socket else None
        if node.subgraph:
            inner = next(iter(node.subgraph.outputs[slot].wires), None)
            return _Lead(scope.inner[node.id], inner, lead.type)
        if node.type == GET:
            return self._setter(scope, node, lead.type)
        if node.type in PASS_THROUGH:
            return _Lead(scope, node.sockets[slot].wire if slot < len(node.sockets) else None, lead.type)
        if not node.is_posted and not node.doubts:
            raise Unsure(f"it is wired to {scope.describe(node)}, which the editor does not post")
        return Link(scope.prefix + node.id, slot)

    def _setter(self, start: Scope, getter: EditorNode, type: str) -> _Lead:
        name, scope = _variable(getter), start
        while name not in scope.setters and scope.outside:
            scope = scope.outside[0]
        setters = scope.setters.get(name, []) if name else []
        if len(setters) != 1:
            raise Unsure(f'{start.describe(getter)} gets "{name}", which {len(setters) or "no"} Set nodes set')
        wire = setters[0].sockets[0].wire if setters[0].sockets else None
        if scope is not start:
            is_shared = self._uses[start.canvas] > 1 and (scope.outside or name in self._set_inside)
            if is_shared or (wire and wire.origin == SUBGRAPH_INPUTS):
                raise Unsure(f'{start.describe(getter)} gets "{name}" from another subgraph in an unclear way')
        return _Lead(scope, wire, type)

    @cached_property
    def _set_inside(self) -> set[str]:
        subgraphs = list(self._uses)[1:]
        return {_variable(node) for canvas in subgraphs for node in canvas.nodes.values() if node.type == SET}


def _variable(node: EditorNode) -> str:
    return node.first_value if isinstance(node.first_value, str) else ""


def _type(socket: Socket, is_settled: bool) -> str:
    return socket.settled_type if is_settled and socket.settled_type else socket.type


def _from(scope: Scope, socket: Socket, is_settled: bool) -> _Lead:
    if socket.may_lose_wire:
        raise Unsure(f"the editor can drop the link to {socket.name} when it opens the file")
    return _Lead(scope, socket.wire, _type(socket, is_settled))


def _leave_subgraph(scope: Scope, node: EditorNode, slot: int) -> _Lead | Source:
    if not 0 <= slot < len(node.sockets):
        raise Unsure(f"{scope.describe(node)} has no input {slot}")
    socket = node.sockets[slot]
    return _Lead(scope, socket.wire, socket.type) if socket.wire else node.widgets.get(socket.name)


def _connects(one: str, other: str) -> bool:
    ones, others = set(one.lower().split(",")), set(other.lower().split(","))
    return bool(ones & others or {"*", ""} & (ones | others))


def _bypass(node: EditorNode, slot: int, wanted: str, is_settled: bool) -> Socket | None:
    """The input that a bypassed node hands to one of its outputs."""
    opposite = node.sockets[slot : slot + 1]
    if wanted == "*":
        return next(iter(opposite or node.sockets), None)

    def suits(socket: Socket) -> bool:
        return all(_connects(_type(socket, is_settled), type) for type in (node.output_types[slot], wanted))

    exact = [socket for socket in node.sockets if _type(socket, is_settled) == wanted]
    return next(iter([*filter(suits, opposite), *exact, *filter(suits, node.sockets)]), None)
