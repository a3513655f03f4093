"""A file to archive, with what is said of it. That travels in an XMP sidecar: writes by API get lost."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from xml.sax.saxutils import escape

from screentest.experiment.graph import digest

COVER = "cover"  # the block of summary pictures, which opens the album
SHOWN_KINDS = LABELLED, SIDE_BY_SIDE, SUMMARY = "labelled", "side-by-side", "summary"
FLAGGED_TAG, SUPERSEDED_TAG = "screentest/flagged", "screentest/superseded"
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


def _on_one_line(value: object) -> str:
    return storable(" ".join(str(value).split()))


def _lines(facts: Mapping[str, object]) -> str:
    return "\n".join(f"{name}: {_on_one_line(value)}" for name, value in facts.items() if value is not None)


def tag(name: str, value: object) -> str:
    """A slash would nest, so one in a value becomes a hyphen."""
    return f"screentest/{name}/{_on_one_line(value).replace('/', '-')}"


def files_counted(count: int) -> str:
    return f"{count} file{'' if count == 1 else 's'}"


def digest_of(description: str) -> str:
    return digest(description)[:16]


@dataclass(frozen=True, eq=False)
class Item:
    path: Path
    name: str
    """It is unique within the experiment, and never used for other contents."""
    facts: Mapping[str, object]
    """These never change."""
    date: datetime
    block: str | None = None
    """Items of one block lie together in the album. An item with none stays outside it."""
    lead: Mapping[str, object] = field(default_factory=dict)
    """These open its description. Another baseline, or a better meter, may change them."""
    flagged: bool = False
    is_measured: bool = False
    """Otherwise its lead is no reason to replace an earlier one."""

    @property
    def description(self) -> str:
        return _lines({**self.lead, **self.facts})

    def was_described_as(self, text: str, recorded: str | None) -> bool:
        """Says whether the text is ours, of whatever date. The first release gave the facts alone."""
        return text in (self.description, _lines(self.facts)) or digest_of(text) == recorded

    @property
    def lasting_tags(self) -> set[str]:
        return {tag(name, value) for name, value in self.facts.items() if name in _TAGGED and value is not None}

    def sidecar(self, date: datetime) -> bytes:
        names = sorted(self.lasting_tags) + [FLAGGED_TAG] * self.flagged
        tags = "".join(f"<rdf:li>{escape(each)}</rdf:li>" for each in names)
        when = date.isoformat(timespec="milliseconds")
        return _SIDECAR.format(description=escape(self.description), tags=tags, date=when).encode()
