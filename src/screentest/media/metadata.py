"""The text that ComfyUI's savers embed in their files."""

import json
from contextlib import suppress
from pathlib import Path

from screentest.media.decode import open_container, open_picture, reading_picture


def embedded_text(path: Path) -> dict[str, str]:
    """Tags by lower-case name; the graph is under `prompt`."""
    if picture := open_picture(path):
        with picture, reading_picture(path):
            picture.seek(getattr(picture, "n_frames", 1) - 1)  # tags may follow the last picture
            picture.load()
            tags = {str(name): text for name, text in picture.info.items() if isinstance(text, str)}
            # WebP has no text chunks, so savers write "name:text" into EXIF fields.
            fields = (text.partition(":") for text in picture.getexif().values() if isinstance(text, str))
            tags.update({name: text for name, _, text in fields})
            # Animated PNGs carry "name\0text" in a private chunk.
            for kind, data, *_ in getattr(picture, "private_chunks", []):
                if kind == b"comf":
                    name, _, text = data.decode("latin-1").partition("\0")
                    tags[name] = text
    else:
        with open_container(path) as container:
            tags = dict(container.metadata)
            for stream in container.streams:
                tags = {**stream.metadata, **tags}
    tags = {name.lower(): text for name, text in tags.items()}
    with suppress(KeyError, ValueError, AttributeError, RecursionError):
        # Video Helper Suite packs all its tags into one comment.
        packed = json.loads(tags["comment"]).items()
        tags.update({name: text if isinstance(text, str) else json.dumps(text) for name, text in packed})
    return tags
