"""The pictures, clips and sounds that a workflow loads."""

import re
from dataclasses import dataclass
from pathlib import Path

from screentest.errors import BadInput
from screentest.experiment.graph import Graph, Place
from screentest.experiment.pairing import find_child
from screentest.store.records import HostFile

_MEDIA = re.compile(
    r"(?P<path>[^\n]+\.(png|jpe?g|webp|gif|bmp|tiff?|avif|exr|mp4|m4v|mov|mkv|webm|avi|wav|mp3|flac|ogg|opus|m4a|aac"
    r"|latent))( \[(?P<type>input|output|temp)\])?",
    re.I,
)
_ABSOLUTE = re.compile(r"[/\\]|\w+:[/\\]")


@dataclass(frozen=True)
class InputFile:
    """A file by the name that the workflow gives it. Without `local`, it is looked for on the host."""

    name: str
    on_host: HostFile
    local: Path | None


def file_inputs(graph: Graph) -> dict[Place, str]:
    """Absolute paths and URLs are left out: they are the host's own business."""
    return {
        Place(id, name): value
        for id, node in graph.nodes.items()
        if "load" in node.class_type.lower()
        for name, value in node.values.items()
        if isinstance(value, str) and _MEDIA.fullmatch(value) and not _ABSOLUTE.match(value)
    }


def locate(name: str, folder: Path) -> InputFile:
    match = _MEDIA.fullmatch(name)
    assert match
    parts = [part for part in re.split(r"[/\\]", match["path"]) if part not in ("", ".")]
    if ".." in parts:
        raise BadInput(f'"{name}" points outside the input folder. Put the file in inputs/ and use its name.')
    local: Path | None = folder
    for part in ("inputs", *parts):
        local = local and find_child(local, part)
    if local and not (local.is_file() and local.stat().st_size):
        raise BadInput(f"{local} is empty, or not a file. Copy it in again.")
    on_host = HostFile(filename=parts[-1], subfolder="/".join(parts[:-1]), type=(match["type"] or "input").lower())
    return InputFile(name, on_host, local)
