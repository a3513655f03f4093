"""Uploads what Immich lacks, and reads everything back. Doing it twice changes nothing."""

import base64
import hashlib
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from screentest.archive.album import AlbumWanted, describe_album, fill_album, find_album
from screentest.archive.generated import models
from screentest.archive.immich import Immich
from screentest.archive.items import COVER, Item
from screentest.archive.transport import CutOff, Refusal
from screentest.store.records import Archive, ArchivedFile

log = logging.getLogger(__name__)
_SECOND, _BLOCK = timedelta(seconds=1), timedelta(minutes=1)
_POLL_S = 0.5
_MAX_CUT_FILES = 3


@dataclass
class ArchiveTally:
    uploaded: int = 0
    verified: int = 0
    trashed: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _sha1(item: Item) -> str:
    with item.path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


def _sized(item: Item) -> str:
    return f"{item.name} ({item.path.stat().st_size / 2**20:.1f} MiB)"


class Archiver:
    def __init__(self, immich: Immich, record: Archive, save: Callable[[Archive], None], outcome: ArchiveTally) -> None:
        """`save` is called after every step, and `outcome` filled, so that both hold up to an outage."""
        self._immich, self._save, self._outcome = immich, save, outcome
        self._album_id, self._files = record.album_id, dict(record.files)
        self._too_large = float("inf")
        self._cut_uploads = 0
        self._owner = ""

    def _record(self, item: Item | None = None, **changes: object) -> None:
        if item:
            self._files[item.name] = self._files[item.name].model_copy(update=changes)
        self._save(Archive(web_url=self._immich.server.web_url, album_id=self._album_id, files=self._files))

    def run(self, items: Sequence[Item], album: AlbumWanted, restore: bool, wait_s: float) -> None:
        present = self._bring_in(items, restore)
        self._verify(present, wait_s)
        if self._owner:
            self._arrange(present, album)

    def _date_in_album(self, item: Item) -> datetime:
        """Albums sort by date alone, so each block gets a minute of its own and each item a second in it."""
        shown = [file for file in self._files.values() if file.block]
        date = item.date.replace(microsecond=0)
        if item.block == COVER:
            return min([date, *(file.date for file in shown)]) - _SECOND
        if mates := [file.date for file in shown if file.block == item.block]:
            return max(mates) + _SECOND
        return max([date, *(file.date + _BLOCK for file in shown if file.block != COVER)])

    def _bring_in(self, items: Sequence[Item], restore: bool) -> list[Item]:
        """Return the items that are in Immich afterwards, and not in its trash."""
        earlier = {item: self._files[item.name].sha1 for item in items if item.name in self._files}
        # A labelled copy that Immich holds already need not have been made here.
        sha1s = {item: _sha1(item) if item.path.exists() or item not in earlier else earlier[item] for item in items}
        known = self._immich.known({*sha1s.values(), *earlier.values()})
        if earlier and known.keys().isdisjoint(earlier.values()):
            self._album_id = None  # another server or account, or one that was wiped
        for item in items:
            # A labelled copy that was made again has new bytes, and must not become a second asset.
            sha1 = earlier[item] if earlier.get(item) in known else sha1s[item]
            asset_id = known[sha1].asset_id or None if sha1 in known else None
            old = self._files.get(item.name)
            date = old.date if old else self._date_in_album(item) if item.block else item.date
            sent = bool(old and old.sent and not old.asset_id)  # its reply never came
            if not (old and asset_id and old.asset_id == asset_id):
                self._files[item.name] = ArchivedFile(
                    sha1=sha1, date=date, block=item.block, asset_id=asset_id, sent=sent
                )
        self._record()

        trashed = [item for item in items if (check := known.get(self._files[item.name].sha1)) and check.is_trashed]
        if restore:
            self._immich.restore({str(self._files[item.name].asset_id) for item in trashed})
        else:
            self._outcome.trashed = [item.name for item in trashed]
            for item in trashed:
                self._record(item, verified=False, sent=False)
        for item in (item for item in items if not self._files[item.name].asset_id):
            if not self._upload(item):
                break
        return [item for item in items if self._files[item.name].asset_id and item.name not in self._outcome.trashed]

    def _upload(self, item: Item) -> bool:
        """Upload the item, and return whether others are still worth trying."""
        file, size = self._files[item.name], item.path.stat().st_size
        if size < self._too_large:
            log.info("Uploading %s", item.name)
            is_twin = any(other.sha1 == file.sha1 and other.asset_id for other in self._files.values())
            self._record(item, sent=not is_twin)
            try:
                asset_id = self._immich.upload(item.path, item.name, file.date, item.sidecar(file.date))
            except CutOff:
                self._immich.known([file.sha1])  # raises if it is the server that is gone
                self._outcome.problems.append(
                    f"Every upload of {_sized(item)} was cut. A proxy may limit size or time."
                )
                self._cut_uploads += 1
                return self._cut_uploads < _MAX_CUT_FILES
            except Refusal as refusal:
                if refusal.status != 413:
                    self._outcome.problems.append(f"{item.name} was not uploaded. {refusal}")
                    return refusal.status == 400 and "quota" not in str(refusal).lower()
                self._too_large = size
            else:
                if not is_twin:
                    self._outcome.uploaded += 1
                self._record(item, asset_id=asset_id)
                return True
        self._outcome.problems.append(
            f"{_sized(item)} is too large for a proxy in front of Immich (HTTP 413). "
            "Raise its limit, or set IMMICH_URL to an address that goes round it."
        )
        return True

    def _lacks(self, item: Item, asset: models.Asset) -> str | None:
        """Name what has yet to arrive from the sidecar, which Immich reads in a job of its own."""
        exif = asset.exif_info or models.Exif()
        if exif.description == item.description:
            return None if item.tags <= {tag.value for tag in asset.tags or []} else "tags"
        if not self._files[item.name].sent and (exif.description or exif.exif_image_width):
            self._outcome.notes.append(f"The bytes of {item.name} were in Immich already, and keep their description.")
            return None
        return "description"

    def _verify(self, items: Sequence[Item], wait_s: float) -> None:
        waiting, deadline = dict.fromkeys(items, ""), time.monotonic() + wait_s
        while waiting:
            for item in list(waiting):
                file = self._files[item.name]
                asset = self._immich.asset(str(file.asset_id))
                self._owner = asset.owner_id
                if asset.is_trashed or asset.checksum != base64.b64encode(bytes.fromhex(file.sha1)).decode():
                    wrong = "is in the trash" if asset.is_trashed else "has another checksum than the file"
                    self._outcome.problems.append(f"{item.name}: its asset in Immich {wrong}.")
                elif not file.verified and (lacking := self._lacks(item, asset)):
                    waiting[item] = lacking
                    continue
                else:
                    self._outcome.verified += 1
                    self._files[item.name] = file.model_copy(update={"verified": True})
                del waiting[item]
                deadline = time.monotonic() + wait_s  # Immich is working through its queue
            if waiting and time.monotonic() > deadline:
                self._outcome.problems += [
                    f"{item.name}: Immich has not shown its {lacking} in {wait_s:g} s. Resume its jobs if paused; "
                    "or else delete that asset there, for good, to have it sent again."
                    for item, lacking in waiting.items()
                ]
                break
            time.sleep(_POLL_S if waiting else 0)
        self._record()

    def _arrange(self, items: Sequence[Item], wanted: AlbumWanted) -> None:
        album, namesakes = find_album(self._immich, wanted.name, self._album_id, self._owner)
        if namesakes:
            self._outcome.notes.append(f"{namesakes + 1} albums are named {wanted.name}; the oldest is used.")
        if album.id != self._album_id and album.description not in ("", None, wanted.description):
            self._outcome.notes.append(f"The album {wanted.name} was there already; its description is replaced.")
        self._album_id = album.id
        self._record()
        names = {str(self._files[item.name].asset_id): item.name for item in items if item.block}
        absent = fill_album(self._immich, album.id, names)
        cover = next((id for id, name in names.items() if self._files[name].block == COVER and id not in absent), None)
        self._outcome.problems += [*absent.values(), *describe_album(self._immich, album, wanted.description, cover)]
