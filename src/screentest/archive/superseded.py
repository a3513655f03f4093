"""What is superseded leaves the album, or is marked if the key cannot take it out. No asset is ever deleted."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from screentest.archive.album import AlbumWanted, fill_album
from screentest.archive.generated import models
from screentest.archive.immich import Immich, retried
from screentest.archive.items import SHOWN_KINDS, Item, tag
from screentest.report.cover import write_notice
from screentest.store.records import now


def from_other_stores(immich: Immich, ids: Iterable[str], experiment: str, owner: str) -> Iterator[str]:
    """Picks out by their tags what screentest put in the album for this experiment, from a store since lost."""
    for asset in map(immich.asset, sorted(ids)):
        tags = {each.value for each in asset.tags or []}
        is_shown = any(tag("kind", kind) in tags for kind in SHOWN_KINDS)
        if asset.owner_id == owner and is_shown and tag("experiment", experiment) in tags:
            yield asset.id


def take_out(immich: Immich, album: str, ids: Collection[str]) -> set[str]:
    """Returns those that are in the album all the same."""
    if not ids:
        return set()
    immich.remove_from_album(album, sorted(ids))
    return immich.members(album).intersection(ids)


class SupersededLists:
    """The mark of a key that can change no asset: Immich names a clip's albums beside it.

    Such a key cannot take a clip off a list either. So a list that holds a clip which has come back is renamed.
    """

    def __init__(self, immich: Immich, wanted: AlbumWanted, ids: Iterable[str]) -> None:
        self._immich, self._wanted = immich, wanted
        self.name = f"superseded: {wanted.experiment}"
        self.ids = list(ids)

    def _fields(self, holds: bool) -> models.AlbumFields:
        if holds:
            return models.AlbumFields(self.name, f"These are no part of the present result in “{self._wanted.name}”.")
        words = "This listed superseded clips, but some have come back. It means nothing now, and you may delete it."
        return models.AlbumFields(f"unused list: {self._wanted.experiment}", words)

    def _true_lists(self, present: Collection[str]) -> Iterator[tuple[str, set[str]]]:
        albums = [album for album in self._immich.albums() if album.id in self.ids] if self.ids else []
        self.ids = [id for id in self.ids if id in {album.id for album in albums}]
        for album in albums:
            members = self._immich.members(album.id)
            fields = self._fields(holds := members.isdisjoint(present))
            if album.album_name != fields.album_name:
                self._immich.update_album(album.id, fields)
            if holds:
                yield album.id, members

    def _begin(self) -> str:
        """Its cover is a notice, since an old verdict must not show in the list of albums."""

        def attempt() -> models.Album:
            empty = (each for each in self._immich.albums() if each.album_name == self.name and each.id not in self.ids)
            left = next((each for each in empty if not self._immich.members(each.id)), None)  # by a lost reply
            return left or self._immich.create_album(self.name)

        with TemporaryDirectory() as folder:
            notice = Item(Path(folder, "superseded.png"), "superseded.png", {"kind": "notice"}, now())
            write_notice(notice.path, "Not the result", f"See the album “{self._wanted.name}”.")
            cover = self._immich.upload(notice.path, notice.name, now(), notice.sidecar(now()), on_timeline=False)
        id, fields = retried(attempt).id, self._fields(holds=True)
        self.ids.append(id)
        self._immich.add_to_album(id, [cover])  # the first asset becomes the cover
        self._immich.update_album(id, fields)
        return id

    def mark(self, superseded: Collection[str], present: Collection[str]) -> list[str]:
        """Returns the problems."""
        lists = dict(self._true_lists(present))
        if not (unmarked := set(superseded).difference(*lists.values())):
            return []
        id = next(iter(lists), None) or self._begin()
        return list(fill_album(self._immich, id, {each: f"The superseded asset {each}" for each in unmarked}).values())
