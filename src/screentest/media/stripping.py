"""Copies a video or a sound without the text that its saver embedded."""

from pathlib import Path

import av

from screentest.media.decode import open_container


def write_without_tags(source: Path, target: Path) -> None:
    """The packets are copied, so no pixel or sample changes. The source's suffix chooses the container."""
    with target.open("wb", buffering=0) as file, open_container(source) as original:
        file.name = source.name
        with av.open(file, "w") as copy:
            kept = [*original.streams.video, *original.streams.audio]
            streams = {each.index: copy.add_stream_from_template(each, opaque=True) for each in kept}
            for packet in (packet for packet in original.demux(kept) if packet.size):
                packet.stream = streams[packet.stream.index]
                copy.mux(packet)
