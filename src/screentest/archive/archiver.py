"""Uploads what Immich lacks, and reads everything back. Doing it twice changes nothing."""

import base64
import hashlib
import logging
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from screentest.archive.album import AlbumWanted, describe_album, fill_album, find_album
from screentest.archive.amend import description_of
from screentest.archive.dates import dates_for
from screentest.archive.generated import models
from screentest.archive.immich import REMOVE_PERMISSION, Immich
from screentest.archive.items import COVER, Item, digest_of, files_counted
from screentest.archive.superseded import SupersededLists, from_other_stores, take_out
from screentest.archive.transport import CutOff, Refusal
from screentest.archive.upkeep import keep_up, say_superseded
from screentest.store.records import Archive, ArchivedFile, now

log = logging.getLogger(__name__)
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
        self._taken_out, self._lists = set(record.taken_out), list(record.superseded_lists)
        self._assets: dict[Item, models.Asset] = {}
        self._too_large = float("inf")
        self._cut_uploads = 0
        self._owner = ""
        self._marked: list[str] = []

    def _record(self, item: Item | None = None, **changes: object) -> None:
        if item:
            self._files[item.name] = self._files[item.name].model_copy(update=changes)
        record = Archive(
            web_url=self._immich.server.web_url,
            album_id=self._album_id,
            files=self._files,
            taken_out=sorted(self._taken_out),
            superseded_lists=self._lists,
        )
        self._save(record)

    def run(
        self, items: Sequence[Item], awaited: Collection[str], album: AlbumWanted, restore: bool, wait_s: float
    ) -> None:
        """`awaited` names recorded files of the present result that are not among the items, but not superseded."""
        present = self._bring_in(items, restore)
        self._verify(present, wait_s)
        if self._owner:
            self._arrange(present, {*awaited, *(item.name for item in items)}, album)

    def _bring_in(self, items: Sequence[Item], restore: bool) -> list[Item]:
        """Return the items that are in Immich afterwards, and not in its trash."""
        earlier = {item: self._files[item.name].sha1 for item in items if item.name in self._files}
        # A labelled copy that Immich holds already need not have been made here.
        sha1s = {item: _sha1(item) if item.path.exists() or item not in earlier else earlier[item] for item in items}
        known = self._immich.known({*sha1s.values(), *earlier.values()})
        if earlier and known.keys().isdisjoint(earlier.values()):
            self._album_id = None  # another server or account, or one that was wiped
        dates = dates_for(items, {name: file.date for name, file in self._files.items() if file.block}, now())
        for item in items:
            # A labelled copy that was made again has new bytes, and must not become a second asset.
            sha1 = earlier[item] if earlier.get(item) in known else sha1s[item]
            asset_id = known[sha1].asset_id or None if sha1 in known else None
            old = self._files.get(item.name)
            sent = bool(old and old.sent and not old.asset_id)  # its reply never came
            if not (old and asset_id and old.asset_id == asset_id):
                self._files[item.name] = ArchivedFile(
                    sha1=sha1,
                    date=dates[item.name],
                    block=item.block,
                    asset_id=asset_id,
                    sent=sent,
                    described=old.described if old and sent else None,
                    flagged=bool(old and sent and old.flagged),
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
            self._record(item, sent=not is_twin, described=digest_of(item.description), flagged=item.flagged)
            try:
                sidecar = item.sidecar(file.date)
                asset_id = self._immich.upload(item.path, item.name, file.date, sidecar, on_timeline=bool(item.block))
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
        file = self._files[item.name]
        if item.was_described_as(description_of(asset), file.described if file.sent else None):
            return None if item.lasting_tags <= {tag.value for tag in asset.tags or []} else "tags"
        if not file.sent and (exif.description or exif.exif_image_width):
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
                    self._assets[item] = asset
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

    def _mark(self, superseded: Collection[str], current: Collection[str], wanted: AlbumWanted) -> list[str]:
        """Returns what the album's description must say of it."""
        lists = SupersededLists(self._immich, wanted, self._lists)
        try:
            self._outcome.problems += lists.mark(superseded, current)
        finally:
            self._lists = lists.ids
            self._record()
        if not superseded:
            return []
        self._marked = sorted(name for name, file in self._files.items() if file.asset_id in superseded)
        files = files_counted(len(superseded))
        if self._immich.may(REMOVE_PERMISSION):
            self._outcome.problems.append(f"Immich did not take what is superseded out of the album: {files}.")
        else:
            self._outcome.notes.append(
                f"What is superseded stays in the album: {files}, listed in “{lists.name}”. "
                f"Give the key {REMOVE_PERMISSION} to have that taken out."
            )
        return [f"SUPERSEDED, but still here: {files}, listed in the album “{lists.name}”."]

    def _tidy(self, album: str, names: Collection[str], wanted: AlbumWanted) -> list[str]:
        """Deals with what we once put in the album, and is not among `names`. Returns cautions for its description."""
        shown = {name: file.asset_id for name, file in self._files.items() if file.block and file.asset_id}
        current, members = {id for name, id in shown.items() if name in names}, self._immich.members(album)
        unknown = members - {file.asset_id for file in self._files.values()} - self._taken_out
        ours = {*shown.values(), *from_other_stores(self._immich, unknown, wanted.experiment, self._owner)}
        self._taken_out -= current
        superseded = ours - current - self._taken_out
        left = superseded & members
        say_superseded(self._immich, left)
        if self._immich.may(REMOVE_PERMISSION):
            left = take_out(self._immich, album, superseded)
            self._taken_out |= superseded - left
        return self._mark(left, current, wanted)

    def _keep_up(self) -> list[str]:
        """Returns cautions for the album's description."""
        upkeep = keep_up(self._immich, self._assets, self._files)
        self._files |= upkeep.files
        self._record()
        self._outcome.notes += upkeep.notes
        if not upkeep.misleading:
            return []
        return [f"Earlier figures stand beside {files_counted(upkeep.misleading)}: trust the report."]

    def _arrange(self, items: Sequence[Item], current: Collection[str], wanted: AlbumWanted) -> None:
        album, namesakes = find_album(self._immich, wanted.name, self._album_id, self._owner)
        if namesakes:
            self._outcome.notes.append(f"{namesakes + 1} albums are named {wanted.name}; the oldest is used.")
        if album.id != self._album_id and album.description not in ("", None, wanted.description()):
            self._outcome.notes.append(f"The album {wanted.name} was there already; its description is replaced.")
        self._album_id = album.id
        self._record()
        names = {str(self._files[item.name].asset_id): item.name for item in items if item.block}
        absent = fill_album(self._immich, album.id, names)
        cover = next((id for id, name in names.items() if self._files[name].block == COVER and id not in absent), None)
        self._outcome.problems += absent.values()
        cautions: list[str] = []
        try:
            cautions += self._tidy(album.id, current, wanted)
            cautions += self._keep_up()
        except Refusal as refusal:  # an old verdict must not stay above the album for that
            self._outcome.problems.append(f"The album could not be tidied. {refusal}")
            cautions.append("Some files here may be SUPERSEDED.")
        self._outcome.problems += describe_album(self._immich, album, wanted.description(cautions, self._marked), cover)
