"""The pictures, clips and sounds that a workflow loads."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from screentest.errors import BadInput
from screentest.experiment.graph import MODEL_FILE, Graph, Place
from screentest.experiment.pairing import find_child
from screentest.store.records import HostFile

_FILE = re.compile(r"(?P<path>[^\n]+\.(?P<suffix>[a-z]\w{1,5}))( \[(?P<type>input|output|temp)\])?", re.I)
_FILE_INPUTS = {"image", "mask", "video", "audio", "latent", "file"}
_MEDIA_SUFFIX = re.compile(r"png|jpe?g|webp|gif|bmp|tiff?|mp4|mov|mkv|webm|avi|wav|mp3|flac|ogg|opus|m4a", re.I)
_LFS_POINTER = b"version https://git-lfs"
_ABSOLUTE = re.compile(r"[/\\]|\w+:[/\\]")


@dataclass(frozen=True)
class InputFile:
    """A file by the name that the workflow gives it. Without `local`, it is looked for on the host."""

    name: str
    on_host: HostFile
    local: Path | None


def _names_a_file(input: str, value: str) -> bool:
    match = _FILE.fullmatch(value)
    if not match or _ABSOLUTE.match(value) or MODEL_FILE.search(value):
        return False
    return input in _FILE_INPUTS or bool(_MEDIA_SUFFIX.fullmatch(match["suffix"]))


def file_inputs(graph: Graph) -> dict[Place, str]:
    """Absolute paths and URLs are left out: they are the host's own business."""
    return {
        Place(id, name): value
        for id, node in graph.nodes.items()
        if "load" in node.class_type.lower()
        for name, value in node.values.items()
        if isinstance(value, str) and _names_a_file(name, value)
    }


def with_checksums(graph: Graph, sha256: Mapping[str, str]) -> Graph:
    return graph.with_inputs({place: sha256.get(name, name) for place, name in file_inputs(graph).items()})


def locate(name: str, folder: Path) -> InputFile:
    match = _FILE.fullmatch(name)
    assert match
    parts = [part for part in re.split(r"[/\\]", match["path"]) if part not in ("", ".")]
    if ".." in parts:
        raise BadInput(f'"{name}" points outside the input folder. Put the file in inputs/ and use its name.')
    local: Path | None = folder
    for part in ("inputs", *parts):
        local = local and find_child(local, part)
    if local and not (local.is_file() and local.stat().st_size):
        raise BadInput(f"{local} is empty, or not a file. Copy it in again.")
    if local and local.stat().st_size < 1024 and local.read_bytes().startswith(_LFS_POINTER):
        raise BadInput(f"{local} is a Git LFS pointer, not the file. Run `git lfs pull`.")
    on_host = HostFile(filename=parts[-1], subfolder="/".join(parts[:-1]), type=(match["type"] or "input").lower())
    return InputFile(name, on_host, local)
