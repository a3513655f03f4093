"""Tells a cut file from a short one. Cut files often decode without any error."""

from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Stream

from screentest.errors import BadInput

_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_LONGEST_OGG_PAGE, _LONGEST_MP3_FRAME = 65_307, 1_441
_SLACK_S = 0.25  # muxers differ on whether delays and the last frame's own duration count


def damaged(path: Path, detail: object) -> BadInput:
    return BadInput(f"{path}: the file is truncated or damaged ({detail}). Copy or render it again.")


def _declared_bytes(path: Path) -> int | None:
    """What the header of an AVI, WAV or Matroska file says that it holds. A file that was piped says nothing."""
    with path.open("rb") as file:
        head = file.read(256)
    if head.startswith(b"RIFF"):
        size = int.from_bytes(head[4:8], "little")
        return size + 8 if 0 < size < 2**32 - 1 else None
    start = head.find(_MATROSKA_SEGMENT) + 4
    if not head.startswith(b"\x1aE\xdf\xa3") or not 4 <= start < len(head):
        return None
    length = 9 - head[start].bit_length()  # the leading zeros give the number's own length
    unknown = (1 << 7 * length) - 1
    size = int.from_bytes(head[start : start + length]) & unknown
    return start + length + size if size != unknown else None


def _has_last_page(path: Path) -> bool:
    """An Ogg file declares no length, but it marks its last page."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _LONGEST_OGG_PAGE))
        page = b"OggS\0" + file.read().rpartition(b"OggS\0")[2]
    return len(page) > 26 and bool(page[5] & 4) and len(page) >= 27 + page[26] + sum(page[27 : 27 + page[26]])


def _is_length_guessed(path: Path, container: InputContainer, first_packet_at: int) -> bool:
    """FFmpeg guesses it from the bit rate for raw AAC, and for an MP3 that does not open with a count of frames."""
    if container.format.name != "mp3":
        return container.format.name == "aac"
    with path.open("rb") as file:
        file.seek(start := max(0, first_packet_at - _LONGEST_MP3_FRAME))
        head = file.read(first_packet_at - start)
    return not any(tag in head for tag in (b"Xing", b"Info", b"VBRI"))


def whole_packets(path: Path, container: InputContainer, wanted: Stream) -> Iterator["av.Packet[Stream]"]:
    """The packets of one stream, or BadInput once it is clear that some are missing."""
    declared_bytes = _declared_bytes(path)
    if declared_bytes and (size := path.stat().st_size) < declared_bytes:
        raise damaged(path, f"it holds {size:,} of its {declared_bytes:,} bytes")
    if container.format.name == "ogg" and not _has_last_page(path):
        raise damaged(path, "its last page is missing")
    is_piped_wave = container.format.name == "wav" and not declared_bytes  # its last packet is simply what is left
    count, end_s, first_at = 0, 0.0, 0
    for packet in container.demux():
        if packet.is_corrupt and not is_piped_wave:
            raise damaged(path, "a packet is incomplete")
        if packet.pts is not None and packet.time_base:
            end_s = max(end_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream is wanted:
            first_at = first_at if count else packet.pos or 0
            count += packet.size > 0
            yield packet
    declared_s = (container.duration or 0) / av.time_base
    if "mp4" in container.format.name:
        indexed = len(wanted.index_entries)  # not `frames`, which counts what an edit list trims away
        if count < indexed:
            raise damaged(path, f"it holds {count} of its {indexed} {wanted.type} frames")
    elif not declared_bytes and end_s < declared_s - _SLACK_S and not _is_length_guessed(path, container, first_at):
        raise damaged(path, f"it ends at {end_s:.2f} s of {declared_s:.2f} s")
