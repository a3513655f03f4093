"""Lays out a node's sockets as the editor does on loading. Their order decides what a bypassed node passes on."""

from collections.abc import Iterator

from screentest.experiment.editor.canvas import UPLOAD, EditorNode, Socket
from screentest.experiment.editor.declared import AUTOGROW, DYNAMIC_COMBO, MATCH_TYPE, Declared


def lay_out_sockets(node: EditorNode, inputs: list[Declared]) -> list[Socket]:
    """Returns the saved sockets that the node no longer has a widget for."""
    saved = {socket.name: socket for socket in node.sockets}
    if len(saved) < len(node.sockets):
        node.doubts.append("two of its inputs have the same name")
    plain = [socket for declared in inputs if not declared.is_widget for socket in _sockets(node, declared, saved)]
    of_widgets = [socket for declared in inputs if declared.is_widget for socket in _sockets(node, declared, saved)]
    if UPLOAD in node.widgets and not node.widgets[UPLOAD].is_posted:
        of_widgets.append(Socket(UPLOAD, "IMAGEUPLOAD", saved[UPLOAD].wire if UPLOAD in saved else None, True))
    known = {socket.name for socket in plain + of_widgets}
    combos = tuple(f"{declared.name}." for declared in inputs if declared.type == DYNAMIC_COMBO)
    others = [socket for socket in node.sockets if socket.name not in known]
    lost = [s for s in others if s.name.startswith(combos) or (s.is_widget and s.name not in node.widgets)]
    lost_names = {socket.name for socket in lost}
    node.sockets = plain + of_widgets + [socket for socket in others if socket.name not in lost_names]
    return lost


def _sockets(node: EditorNode, declared: Declared, saved: dict[str, Socket]) -> Iterator[Socket]:
    if declared.type == AUTOGROW:
        least, is_offered = declared.options["template"].get("min", 1), True
        for index, grown in enumerate(declared.grown()):
            if index <= least or is_offered or grown.name in saved:
                yield _socket(grown, saved)
            is_offered = grown.name in saved and saved[grown.name].wire is not None
        return
    if not (declared.is_widget and declared.options.get("socketless")) or declared.name in saved:
        yield _socket(declared, saved)
    if declared.name in node.widgets:
        for child in declared.under(node.widgets[declared.name].value):
            yield from _sockets(node, child, saved)


def _socket(declared: Declared, saved: dict[str, Socket]) -> Socket:
    found = saved.get(declared.name)
    socket = Socket(declared.name, declared.type, found.wire if found else None, declared.is_widget)
    socket.may_lose_wire = socket.wire is not None and declared.name.count(".") > 1
    if declared.type == MATCH_TYPE:
        socket.type = str(declared.options["template"]["allowed_types"])
        socket.settled_type = found.type if found else None
    return socket
