"""Reads the editor's JSON into canvases, and refuses a file that is damaged or too large."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeVar

from screentest.experiment.editor.canvas import SUBGRAPH_OUTPUTS, Canvas, EditorNode, Port, Socket, Unsure, Wire
from screentest.experiment.limits import MAX_NESTING, MAX_NODES

# Notes, reroutes and bypassed nodes are never posted, so a canvas may hold more nodes than a graph.
MAX_EDITOR_NODES = 5 * MAX_NODES
_MAX_SOCKETS = 40 * MAX_NODES
_MAX_NAME = 2_000
_Saved = dict[str, Any]
_Kind = TypeVar("_Kind", list[Any], dict[str, Any], str, int)
_KIND_WORDS = {list: "a list", dict: "an object", str: "text", int: "a whole number"}


def read_canvases(data: _Saved) -> list[Canvas]:
    """Each canvas comes after the subgraphs that it uses, so the workflow's own is last."""
    subgraphs = _subgraphs(data)
    graphs = {**subgraphs, "": data}
    if (count := sum(len(_field(graph, "nodes", list)) for graph in graphs.values())) > MAX_EDITOR_NODES:
        raise Unsure(f"{count:,} nodes is over the limit of {MAX_EDITOR_NODES:,}")
    new_ids = _renumber(data, subgraphs)
    canvases = {id: _canvas(graph, new_ids.get(id, {}), i) for i, (id, graph) in enumerate(graphs.items())}
    for canvas in canvases.values():
        for node in canvas.nodes.values():
            node.subgraph = canvases[node.type] if node.type in subgraphs else None
    # The editor's own sorting gives up as soon as one subgraph uses another twice.
    uses = [(id, node.type) for id in subgraphs for node in canvases[id].nodes.values() if node.subgraph]
    is_sorted = len(set(uses)) == len(uses)
    for canvas in canvases.values():
        canvas.is_in_file_order = not is_sorted
    return _innermost_first(list(canvases.values()))


def _field(saved: _Saved, name: str, kind: type[_Kind]) -> _Kind:
    value = saved.get(name)
    if value is not None and type(value) is not kind:
        owner = f" of entry {str(saved['id'])[:40]}" if "id" in saved else ""
        raise Unsure(f'the file is damaged: "{name}"{owner} is not {_KIND_WORDS[kind]}')
    if isinstance(value, str) and len(value) > _MAX_NAME:
        raise Unsure(f'the file is damaged: a "{name}" is over the limit of {_MAX_NAME:,} characters')
    return kind() if value is None else value


def _objects(saved: _Saved, name: str) -> list[_Saved]:
    found = _field(saved, name, list)
    if not all(isinstance(item, dict) for item in found):
        raise Unsure(f'the file is damaged: "{name}" holds something other than objects')
    return found


def _id(value: object) -> str:
    if type(value) not in (int, str) or not 0 < len(str(value)) <= 100:
        raise Unsure("the file is damaged: a node, link or subgraph has no usable id")
    return str(value)


def _subgraphs(data: _Saved) -> dict[str, _Saved]:
    found: dict[str, _Saved] = {}
    owners = [data]
    for owner in owners:
        for graph in _objects(_field(owner, "definitions", dict), "subgraphs"):
            if found.setdefault(_id(graph.get("id")), graph) is not graph:
                raise Unsure(f"the file is damaged: subgraph {graph['id']} is defined twice")
            owners.append(graph)
    return found


def _renumber(data: _Saved, subgraphs: dict[str, _Saved]) -> dict[str, dict[str, str]]:
    taken = {_id(node.get("id")) for node in _objects(data, "nodes")}
    last = max(_field(data, "last_node_id", int), _field(_field(data, "state", dict), "lastNodeId", int))
    found: dict[str, dict[str, str]] = {key: {} for key in subgraphs}
    for key, graph in subgraphs.items():
        for id in (_id(node.get("id")) for node in _objects(graph, "nodes")):
            if id in taken:
                last += 1
                while str(last) in taken:
                    last += 1
                found[key][id] = str(last)
            elif id.isdecimal():
                last = max(last, int(id))
            taken.add(found[key].get(id, id))
    return found


def _wires(graph: _Saved, new_ids: dict[str, str]) -> Iterator[Wire]:
    for link in _field(graph, "links", list):
        if isinstance(link, list):
            link = dict(zip(("id", "origin_id", "origin_slot", "target_id"), link, strict=False))
        if not isinstance(link, dict):
            raise Unsure('the file is damaged: "links" holds something other than links')
        origin, target = _id(link.get("origin_id")), _id(link.get("target_id"))
        slot = link.get("origin_slot")
        if type(slot) is not int:
            raise Unsure(f"the file is damaged: a link from node {origin} names no output")
        yield Wire(new_ids.get(origin, origin), slot, new_ids.get(target, target), _id(link.get("id")))


def _type(slot: _Saved) -> str:
    saved = slot.get("type")
    return "COMBO" if isinstance(saved, list) else str(saved or "*")[:_MAX_NAME]


def _node(saved: _Saved, id: str, wires: dict[str, Wire]) -> EditorNode:
    sockets, linked = [], set()
    for slot in _objects(saved, "inputs"):
        wire = None
        if slot.get("link") is not None:
            link = _id(slot["link"])
            # A damaged link comes from nowhere. It matters only if something is fed through it.
            is_sound = link in wires and wires[link].target == id and link not in linked
            wire = wires[link] if is_sound else Wire("", 0, id, link)
            linked.add(link)
        sockets.append(Socket(_field(slot, "name", str), _type(slot), wire, bool(slot.get("widget"))))
    values = saved.get("widgets_values")
    return EditorNode(
        id=id,
        type=_field(saved, "type", str),
        title=_field(saved, "title", str),
        mode=_field(saved, "mode", int),
        sockets=sockets,
        output_types=[_type(slot) for slot in _objects(saved, "outputs")],
        saved_values=values if isinstance(values, list | dict) else [] if values in (None, "") else [values],
        fed_links={_id(link) for slot in _objects(saved, "outputs") for link in _field(slot, "links", list)},
        named_values=_field(saved, "widgets_values_named", dict),
        properties=_field(saved, "properties", dict),
    )


def _ports(graph: _Saved, side: str, wires: dict[str, Wire]) -> Iterator[Port]:
    for port in _objects(graph, side):
        ids = map(_id, _field(port, "linkIds", list))
        yield Port(_field(port, "name", str), _type(port), [wires[id] for id in ids if id in wires])


def _canvas(graph: _Saved, new_ids: dict[str, str], position: int) -> Canvas:
    wires = {wire.id: wire for wire in _wires(graph, new_ids)}
    nodes: dict[str, EditorNode] = {}
    for saved in _objects(graph, "nodes"):
        id = _id(saved.get("id"))
        # The editor gives out no such ids, and keeps them for subgraphs.
        if id.startswith("-") or ":" in id:
            raise Unsure(f"the file is damaged: a node has the id {id}")
        node = _node(saved, new_ids.get(id, id), wires)
        if nodes.setdefault(node.id, node) is not node:
            raise Unsure(f"the file is damaged: two nodes have the id {id}")
    inputs, outputs = (list(_ports(graph, side, wires)) for side in ("inputs", "outputs"))
    _refuse_stale_outputs(graph, wires)
    return Canvas(_field(graph, "name", str), nodes, inputs, outputs, new_ids, position)


def _refuse_stale_outputs(graph: _Saved, wires: dict[str, Wire]) -> None:
    """The editor swaps a link that is gone for one that no output lists."""
    listed = {_id(id) for port in _objects(graph, "outputs") for id in _field(port, "linkIds", list)}
    if listed - wires.keys() and any(w.target == SUBGRAPH_OUTPUTS and w.id not in listed for w in wires.values()):
        raise Unsure(f'the links to the outputs of the subgraph "{_field(graph, "name", str)}" are damaged')


def _proxy_lists(canvas: Canvas) -> Iterator[list[Any]]:
    found = (node.properties.get("proxyWidgets") for node in canvas.nodes.values())
    return (proxies for proxies in found if isinstance(proxies, list))


def _innermost_first(canvases: list[Canvas]) -> list[Canvas]:
    uses = {canvas: [node.subgraph for node in canvas.nodes.values() if node.subgraph] for canvas in canvases}
    try:
        ordered = list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        raise Unsure(f'the subgraph "{error.args[1][0].name}" contains itself') from error
    depths: dict[Canvas, int] = {}
    nodes: dict[Canvas, int] = {}
    sockets: dict[Canvas, int] = {}
    for canvas in ordered:
        own_sockets = sum(len(node.sockets) + len(node.saved_values) for node in canvas.nodes.values())
        own_sockets += sum(len(proxies) for proxies in _proxy_lists(canvas))
        own_sockets += sum(1 + len(port.wires) for port in [*canvas.inputs, *canvas.outputs])
        depths[canvas] = 1 + max((depths[inner] for inner in uses[canvas]), default=0)
        nodes[canvas] = len(canvas.nodes) + sum(nodes[inner] for inner in uses[canvas])
        sockets[canvas] = own_sockets + sum(sockets[inner] for inner in uses[canvas])
        if depths[canvas] > MAX_NESTING:
            raise Unsure(f"the subgraphs are nested deeper than the limit of {MAX_NESTING} levels")
        if nodes[canvas] > MAX_EDITOR_NODES or sockets[canvas] > _MAX_SOCKETS:
            limits = f"{MAX_EDITOR_NODES:,} nodes or {_MAX_SOCKETS:,} inputs"
            raise Unsure(f"with its subgraphs unpacked, the workflow is over the limit of {limits}")
    used = {canvases[-1]}
    for canvas in reversed(ordered):
        used.update(uses[canvas] if canvas in used else [])
    return [canvas for canvas in ordered if canvas in used]
