"""A file to archive, with what never changes about it. That travels in an XMP sidecar: writes by API get lost."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from xml.sax.saxutils import escape

COVER = "cover"  # the block of summary pictures, which opens the album
_TAGGED = ("experiment", "scene", "arm", "seed", "commit", "date", "kind")
_SIDECAR = """\
<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"
 xmlns:digiKam="http://www.digikam.org/ns/1.0/" xmlns:exif="http://ns.adobe.com/exif/1.0/">
<dc:description><rdf:Alt><rdf:li xml:lang="x-default">{description}</rdf:li></rdf:Alt></dc:description>
<digiKam:TagsList><rdf:Seq>{tags}</rdf:Seq></digiKam:TagsList>
<exif:DateTimeOriginal>{date}</exif:DateTimeOriginal>
</rdf:Description>
</rdf:RDF>
</x:xmpmeta>
"""


def storable(text: str) -> str:
    """Replace the characters that XML and PostgreSQL cannot hold."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text).strip()


@dataclass(frozen=True, eq=False)
class Item:
    path: Path
    name: str
    """It is unique within the experiment, and never used for other contents."""
    facts: Mapping[str, object]
    date: datetime
    block: str | None = None
    """Items of one block lie together in the album. An item with none stays outside it."""

    @property
    def _facts(self) -> dict[str, str]:
        return {name: storable(" ".join(str(value).split())) for name, value in self.facts.items() if value is not None}

    @property
    def description(self) -> str:
        return "\n".join(f"{name}: {text}" for name, text in self._facts.items())

    @property
    def tags(self) -> set[str]:
        """A slash would nest, so one in a name becomes a hyphen."""
        return {f"screentest/{name}/{text.replace('/', '-')}" for name, text in self._facts.items() if name in _TAGGED}

    def sidecar(self, date: datetime) -> bytes:
        tags = "".join(f"<rdf:li>{escape(tag)}</rdf:li>" for tag in sorted(self.tags))
        when = date.isoformat(timespec="seconds")
        return _SIDECAR.format(description=escape(self.description), tags=tags, date=when).encode()
