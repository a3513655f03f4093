"""Tells a cut file from a short one. Cut files often decode without any error."""

from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Stream

from screentest.errors import BadInput

_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_SLACK_S = 0.25  # muxers differ on whether delays and the last frame's own duration count


def damaged(path: Path, detail: object) -> BadInput:
    return BadInput(f"{path}: the file is truncated or damaged ({detail}). Copy or render it again.")


def _declared_bytes(path: Path) -> int | None:
    """What the header of an AVI or Matroska file says that it holds. A file that was piped says nothing."""
    with path.open("rb") as file:
        head = file.read(256)
    if head.startswith(b"RIFF"):
        size = int.from_bytes(head[4:8], "little")
        return size + 8 if size < 2**32 - 1 else None
    start = head.find(_MATROSKA_SEGMENT) + 4
    if not head.startswith(b"\x1aE\xdf\xa3") or not 4 <= start < len(head):
        return None
    length = 9 - head[start].bit_length()  # the leading zeros give the number's own length
    unknown = (1 << 7 * length) - 1
    size = int.from_bytes(head[start : start + length]) & unknown
    return start + length + size if size != unknown else None


def whole_packets(path: Path, container: InputContainer, wanted: Stream) -> Iterator["av.Packet[Stream]"]:
    """The packets of one stream, or BadInput once it is clear that some are missing."""
    declared_bytes = _declared_bytes(path)
    if declared_bytes and (size := path.stat().st_size) < declared_bytes:
        raise damaged(path, f"it holds {size:,} of its {declared_bytes:,} bytes")
    count, end_s = 0, 0.0
    for packet in container.demux():
        if packet.is_corrupt:
            raise damaged(path, "a packet is incomplete")
        if packet.pts is not None and packet.time_base:
            end_s = max(end_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream is wanted:
            count += packet.size > 0
            yield packet
    declared_s = (container.duration or 0) / av.time_base
    if "mp4" in container.format.name:
        indexed = len(wanted.index_entries)  # not `frames`, which counts what an edit list trims away
        if count < indexed:
            raise damaged(path, f"it holds {count} of its {indexed} {wanted.type} frames")
    elif not declared_bytes and end_s < declared_s - _SLACK_S:
        raise damaged(path, f"it ends at {end_s:.2f} s of {declared_s:.2f} s")
