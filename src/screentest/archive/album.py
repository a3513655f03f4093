"""An experiment's album: found, filled and read back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from screentest.archive.generated import models
from screentest.archive.immich import Immich, retried


@dataclass(frozen=True)
class AlbumWanted:
    experiment: str
    lead: str
    rest: str

    @property
    def name(self) -> str:
        return f"screentest: {self.experiment}"

    def description(self, cautions: Sequence[str] = (), superseded: Sequence[str] = ()) -> str:
        """A caution about the album's contents goes among the lines that show.

        Superseded files are named too, since someone with whom the album is shared cannot see their mark.
        """
        named = "\n".join(["\nSuperseded:", *superseded]) if superseded else ""
        return "\n".join(filter(None, [self.lead, " ".join(cautions), self.rest, named]))


def _is_owned(album: models.Album, user: str) -> bool:
    owners = [member.user.id for member in album.album_users or [] if member.role == "owner"]
    return user in (album.owner_id, *owners)


def find_album(immich: Immich, name: str, recorded_id: str | None, user: str) -> tuple[models.Album, int]:
    """Return the recorded album under any name, or else the oldest of this name, and how many others bear the name."""

    def attempt() -> tuple[models.Album, int]:
        def namesakes(albums: list[models.Album]) -> list[models.Album]:
            own = (album for album in albums if album.album_name == name and _is_owned(album, user))
            return sorted(own, key=lambda album: (album.created_at, album.id))

        albums = immich.albums()
        if recorded := next((album for album in albums if album.id == recorded_id), None):
            return recorded, 0
        if not (found := namesakes(albums)):
            created = immich.create_album(name)
            found = namesakes(immich.albums()) or [created]  # two archivers at once settle on the same one
        return found[0], len(found) - 1

    return retried(attempt)


def fill_album(immich: Immich, album: str, names: Mapping[str, str]) -> dict[str, str]:
    """Add the assets, given with their names. Return the reason for each id that is not in the album afterwards."""
    missing = names.keys() - immich.members(album)
    if not missing:
        return {}
    errors = {item.id: item.error for item in immich.add_to_album(album, sorted(missing))}
    # Searches leave out what its owner has hidden, so `duplicate` is proof too.
    absent = (id for id in missing - immich.members(album) if errors.get(id) != "duplicate")
    return {
        id: f"{names[id]} is not in the album: {errors.get(id) or 'Immich said that it was added'}." for id in absent
    }


def describe_album(immich: Immich, album: models.Album, description: str, cover: str | None) -> Iterator[str]:
    """Write only what differs, and yield what then fails to read back."""

    def differences(found: models.Album) -> dict[str, str]:
        wanted = {"description": description, "albumThumbnailAssetId": cover, "order": "asc"}
        return {name: value for name, value in wanted.items() if value and found.to_dict().get(name) != value}

    if changes := differences(album):
        immich.update_album(album.id, models.AlbumFields.from_dict(changes))
        after = next((each for each in immich.albums() if each.id == album.id), album)
        yield from (f"The album did not keep its {name}." for name in differences(after))
