"""Finds the values that a subgraph node holds for widgets inside it.

Today such a widget is wired to one of the subgraph's inputs. Older editors listed it in `proxyWidgets`, and the editor
wires those up on loading.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from screentest.experiment.editor.canvas import SUBGRAPH_INPUTS, Canvas, EditorNode, Port, Socket, Unsure, Widget, Wire
from screentest.experiment.editor.editor_only import PRIMITIVE
from screentest.experiment.editor.widgets import check_names, checked_widget

_MAX_PORTS = 300
# The id by which `proxyWidgets` means an input of the subgraph node itself.
_OWN = "-1"


class _Target(NamedTuple):
    node: EditorNode
    socket: Socket


class Promotions:
    """The promoted widgets of one loaded subgraph, and the nodes that use it."""

    def __init__(self, inside: Canvas, of_others: "dict[Canvas, Promotions]") -> None:
        self._inside, self._of_others = inside, of_others
        self._users: list[EditorNode] = []
        self._fed_by: dict[str, list[_Target]] = {}
        for node in inside.nodes.values():
            for socket in node.sockets:
                if socket.wire and socket.name in node.widgets:
                    self._fed_by.setdefault(socket.wire.origin, []).append(_Target(node, socket))
        by_wire = {target.socket.wire: target for target in self._fed_by.get(SUBGRAPH_INPUTS, [])}
        listed = {wire for port in inside.inputs for wire in port.wires}
        for node, socket in (target for wire, target in by_wire.items() if wire not in listed):
            node.doubts.append(f"the link from its subgraph to its input {socket.name} is damaged")
        # The first widget that an input feeds gives it its kind and its first value.
        self._sources: dict[str, _Target] = {}
        for port in inside.inputs:
            if source := next((by_wire[wire] for wire in port.wires if wire in by_wire), None):
                self._sources[port.name] = source
        self._ports = {(node.id, socket.name): name for name, (node, socket) in reversed(self._sources.items())}

    def load(self, node: EditorNode) -> None:
        inside = self._inside
        if len(inside.inputs) + len(_proxies(node)) > _MAX_PORTS:
            raise Unsure(f"{node.describe(node.id)}: its inputs are over the limit of {_MAX_PORTS}")
        if len({port.name for port in inside.inputs}) < len(inside.inputs):
            raise Unsure(f"{node.describe(node.id)}: two of its inputs have the same name")
        self._users.append(node)
        node.title = node.title or inside.name
        node.output_types = [port.type for port in inside.outputs]
        wires = {socket.name: socket.wire for socket in node.sockets}
        node.sockets = []
        for port in inside.inputs:
            self._add_socket(node, port, wires.get(port.name))
        if len(node.saved_values) > max(len(node.widgets), len(_proxies(node))):
            node.doubts.append("it has more saved values than promoted widgets")
        for name, value in [*zip(node.widgets, node.saved_values, strict=False), *_set_aside(node)]:
            _set(node, name, value)

    def load_proxies(self, node: EditorNode) -> None:
        proxies = _proxies(node)
        values = [*node.saved_values, *[None] * len(proxies)]
        # Those of the node itself go last, so that they stand.
        for proxy, value in sorted(zip(proxies, values, strict=False), key=lambda pair: pair[0][0] == _OWN):
            port_name = proxy[1] if proxy[0] == _OWN else self._port_of(node, proxy, value)
            if port_name is not None and value is not None:
                _set(node, port_name, value)
        check_names(node)

    def is_changed(self, node: EditorNode) -> bool:
        """Whether the node holds any value other than the subgraph's own."""
        return any(node.widgets[name].value != self._widget(name).value for name in node.widgets)

    def _widget(self, port_name: str) -> Widget:
        node, socket = self._sources[port_name]
        return node.widgets[socket.name]

    def _add_socket(self, node: EditorNode, port: Port, wire: Wire | None) -> None:
        node.sockets.append(Socket(port.name, port.type, wire, port.name in self._sources))
        if port.name in self._sources:
            node.widgets[port.name] = replace(self._widget(port.name), is_promoted=True)

    def _port_of(self, node: EditorNode, proxy: list[str], value: Any) -> str | None:
        """The name of the input that stands for a proxy's widget. It is made if need be."""
        owner = self._inside.nodes.get(self._inside.renumbered.get(proxy[0], proxy[0]))
        if owner is None:
            return None
        name = self._widget_name(owner, *proxy[1:])
        if (owner.id, name) in self._ports:
            return self._ports[owner.id, name]
        if owner.type == PRIMITIVE:
            targets = self._fed_by.get(owner.id, [])
        else:
            targets = [_Target(owner, s) for s in owner.sockets if s.name == name] if name in owner.widgets else []
        if not targets:
            return None
        port = self._add_port(f"{owner.id}: {name}", targets)
        self._ports[owner.id, name] = port.name
        if owner.type == PRIMITIVE and value is None and self._widget(port.name).value != owner.first_value:
            node.doubts.append(f"its primitive, node {owner.id}, differs from the widget that it feeds")
        return port.name

    def _widget_name(self, owner: EditorNode, name: str, deepest: str | None = None) -> str:
        if owner.type == PRIMITIVE:
            return "value"
        # For a nested subgraph, older editors wrote the ids on the way to the widget before its name.
        if name not in owner.widgets and (prefixed := re.fullmatch(r"(?: ?(\d{1,20}) ?:){1,64} ?(.+)", name)):
            deepest, name = prefixed.groups()
        if owner.subgraph and (owner.id, name) not in self._ports:
            for port_name, (node, socket) in self._of_others[owner.subgraph]._sources.items():
                if (socket.name == name and deepest in (None, node.id)) or (port_name == name and deepest is None):
                    return port_name
        return name

    def _add_port(self, name: str, targets: list[_Target]) -> Port:
        port = Port(name, targets[0].socket.type, [])
        for node, socket in targets:
            socket.wire = Wire(SUBGRAPH_INPUTS, len(self._inside.inputs), node.id, f"{name}: {socket.name}")
        self._inside.inputs.append(port)
        self._sources[name] = targets[0]
        if len(self._inside.inputs) > _MAX_PORTS:
            raise Unsure(f"a subgraph's inputs are over the limit of {_MAX_PORTS}")
        for user in self._users:
            self._add_socket(user, port, None)
        return port


def _is_proxy(entry: Any) -> bool:
    return isinstance(entry, list) and len(entry) in (2, 3) and all(isinstance(part, str) for part in entry)


def _proxies(node: EditorNode) -> list[list[str]]:
    proxies = node.properties.get("proxyWidgets") or []
    if not isinstance(proxies, list) or not all(map(_is_proxy, proxies)) or isinstance(node.saved_values, dict):
        raise Unsure(f"{node.describe(node.id)}: its promoted widgets are damaged")
    return proxies


def _set(node: EditorNode, name: str, value: Any) -> None:
    if widget := node.widgets.get(name):
        changed = checked_widget(value, widget.declared) if widget.declared else Widget(value)
        node.widgets[name] = replace(changed, is_promoted=True)


def _set_aside(node: EditorNode) -> Iterator[tuple[str, Any]]:
    """Values of older proxies that the editor kept by name. They stand over the list, and the first over the rest."""
    entries = node.properties.get("proxyWidgetErrorQuarantine")
    for entry in reversed(entries) if isinstance(entries, list) else []:
        proxy: Any = entry.get("originalEntry") if isinstance(entry, dict) else None
        if _is_proxy(proxy) and proxy[0] == _OWN and entry.get("hostValue") is not None:
            yield proxy[1], entry["hostValue"]
