"""Finds the values that a subgraph node holds for widgets inside it.

Today such a widget is wired to one of the subgraph's inputs. Older editors listed it in `proxyWidgets`, and the editor
wires those up on loading.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from screentest.experiment.editor.canvas import SUBGRAPH_INPUTS, Canvas, EditorNode, Port, Socket, Unsure, Widget, Wire
from screentest.experiment.editor.scripted_nodes import PRIMITIVE
from screentest.experiment.editor.widgets import checked_widget

_Target = tuple[EditorNode, Socket]
_MAX_PORTS = 500
# The id by which `proxyWidgets` means an input of the subgraph node itself.
_OWN = "-1"


def promote_widgets(node: EditorNode, inside: Canvas) -> None:
    node.title = node.title or inside.name
    node.output_types = [port.type for port in inside.outputs]
    proxies = node.properties.get("proxyWidgets") or []
    if not isinstance(proxies, list) or not all(map(_is_proxy, proxies)) or isinstance(node.saved_values, dict):
        raise Unsure(f"{node.describe(node.id)}: its promoted widgets are damaged")
    if len(inside.inputs) + len(proxies) > _MAX_PORTS:
        raise Unsure(f"{node.describe(node.id)}: its inputs are over the limit of {_MAX_PORTS}")
    if len({port.name for port in inside.inputs}) < len(inside.inputs):
        raise Unsure(f"{node.describe(node.id)}: two of its inputs have the same name")
    wires = {socket.name: socket.wire for socket in node.sockets}
    node.sockets = []
    for port in inside.inputs:
        _add_socket(node, inside, port, wires.get(port.name))
    for name, value in zip(list(node.widgets), node.saved_values, strict=False):
        _set(node, name, value)
    for name, value in _set_aside(node):
        _set(node, name, value)
    values = [*node.saved_values, *[None] * len(proxies)]
    # Those of the node itself go last, so that they stand.
    for proxy, value in sorted(zip(proxies, values, strict=False), key=lambda pair: pair[0][0] == _OWN):
        port_name = proxy[1] if proxy[0] == _OWN else _wire_up(node, inside, proxy, value)
        if port_name is not None and value is not None:
            _set(node, port_name, value)


def _is_proxy(entry: object) -> bool:
    return isinstance(entry, list) and len(entry) in (2, 3) and all(isinstance(part, str) for part in entry)


def _targets(inside: Canvas, port: Port) -> Iterator[_Target]:
    for wire in port.wires:
        if target := inside.nodes.get(wire.target):
            yield from ((target, socket) for socket in target.sockets if socket.wire == wire)


def _source(inside: Canvas, port: Port) -> _Target | None:
    return next(((node, socket) for node, socket in _targets(inside, port) if socket.name in node.widgets), None)


def _add_socket(node: EditorNode, inside: Canvas, port: Port, wire: Wire | None) -> None:
    source = _source(inside, port)
    node.sockets.append(Socket(port.name, port.type, wire, source is not None))
    if source:
        node.widgets[port.name] = replace(source[0].widgets[source[1].name], is_promoted=True)
    elif any(socket.is_widget and target.doubts for target, socket in _targets(inside, port)):
        # Whether it has a widget decides which input each later value belongs to.
        node.doubts += [f"its input {port.name} leads to a node that cannot be read"] if node.saved_values else []


def _set(node: EditorNode, name: str, value: Any) -> None:
    if widget := node.widgets.get(name):
        changed = checked_widget(value, widget.declared) if widget.declared else Widget(value)
        node.widgets[name] = replace(changed, is_promoted=True)


def _set_aside(node: EditorNode) -> Iterator[tuple[str, Any]]:
    """Values of older proxies that the editor kept by name. They stand over the list, and the first over the rest."""
    entries = node.properties.get("proxyWidgetErrorQuarantine")
    for entry in reversed(entries) if isinstance(entries, list) else []:
        proxy = entry.get("originalEntry") if isinstance(entry, dict) else None
        if isinstance(proxy, list) and _is_proxy(proxy) and proxy[0] == _OWN and entry.get("hostValue") is not None:
            yield proxy[1], entry["hostValue"]


def _wire_up(node: EditorNode, inside: Canvas, proxy: list[str], value: Any) -> str | None:
    """Returns the name of the input that stands for the proxy's widget, and makes that input if need be."""
    owner = inside.nodes.get(inside.renumbered.get(proxy[0], proxy[0]))
    if owner is None:
        return None
    name, deepest = proxy[1], proxy[2] if len(proxy) > 2 else None
    if name not in owner.widgets and (prefixed := re.fullmatch(r"(?:\s*(\d{1,20})\s*:){1,64}\s*(.+)", name)):
        deepest, name = prefixed.groups()
    targets = _proxy_targets(inside, owner, name, deepest)
    for port in inside.inputs:
        source = _source(inside, port)
        if port.name == f"{owner.id}: {name}" or (source and source[0] is owner and source[1].name == name):
            return port.name
    if not targets:
        return None
    if owner.type == PRIMITIVE and value is None:
        first, socket = targets[0]
        if [first.widgets[socket.name].value] != list(owner.saved_values)[:1]:
            node.doubts.append(f"its primitive, node {owner.id}, differs from the widget that it feeds")
    port = Port(f"{owner.id}: {name}", targets[0][1].type, [])
    for target, socket in targets:
        socket.wire = Wire(SUBGRAPH_INPUTS, len(inside.inputs), target.id, f"{port.name}: {socket.name}")
        port.wires.append(socket.wire)
    inside.inputs.append(port)
    _add_socket(node, inside, port, None)
    return port.name


def _proxy_targets(inside: Canvas, owner: EditorNode, name: str, deepest: str | None) -> list[_Target]:
    if owner.type == PRIMITIVE:
        sockets = ((node, socket) for node in inside.nodes.values() for socket in node.sockets)
        return [(n, s) for n, s in sockets if s.wire and s.wire.origin == owner.id and s.name in n.widgets]
    if owner.subgraph:
        for port in owner.subgraph.inputs:
            source = _source(owner.subgraph, port)
            is_its_widget = source and source[1].name == name and deepest in (None, source[0].id)
            if is_its_widget or (deepest is None and port.name == name):
                name = port.name
                break
    return [(owner, socket) for socket in owner.sockets if socket.name == name and name in owner.widgets]
