"""Immich's calls, through the generated client."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from datetime import datetime
from io import BytesIO
from itertools import count, islice
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from screentest.archive.generated import AuthenticatedClient, models
from screentest.archive.generated.api.default import (
    add_to_album,
    check_uploads,
    create_album,
    get_asset,
    get_own_key,
    get_version,
    list_albums,
    remove_from_album,
    restore_assets,
    search_assets,
    tag_assets,
    untag_assets,
    update_album,
    update_asset,
    update_asset_before_3,
    upload_asset,
    upsert_tags,
)
from screentest.archive.generated.types import File, Unset
from screentest.archive.server import Server
from screentest.archive.transport import Outage, Refusal, Transport
from screentest.errors import BadInput

T = TypeVar("T")
PERMISSIONS = ("asset.upload", "asset.read", "album.create", "album.read", "album.update", "albumAsset.create")
RESTORE_PERMISSION = "asset.delete"
DOWNLOAD_PERMISSION = "asset.download"
# A key works without these, and keeps a tidier album with them.
REMOVE_PERMISSION, EDIT_PERMISSION, TAG_PERMISSIONS = "albumAsset.delete", "asset.update", ("tag.create", "tag.asset")
OFF_TIMELINE = "archive"  # Immich's word for an asset that its main timeline leaves out
_OLDEST_MAJOR = 2
_FIRST_WITH_FILTER = (3, 2)
_BATCH = 1000  # also the largest page of a search
_PREFLIGHT_TIMEOUT, _TIMEOUT = httpx.Timeout(5), httpx.Timeout(120, connect=10)


def retried(action: Callable[[], T]) -> T:
    """Try five times over seven seconds. The action must be safe to repeat."""
    retrying = Retrying(
        retry=retry_if_exception_type(Outage), stop=stop_after_attempt(5), wait=wait_exponential(0.5), reraise=True
    )
    return retrying(action)


def _batches(items: Iterable[str]) -> Iterator[list[str]]:
    """No batch is empty, since Immich answers that with 500."""
    rest = iter(items)
    while batch := list(islice(rest, _BATCH)):
        yield batch


class _Gone(Exception):
    pass


def _is_gone(reply: httpx.Response) -> bool:
    """Only Immich's own word counts: a proxy answers 404 too, while Immich is down."""
    try:
        return reply.status_code in (400, 404) and reply.json()["message"].lower().startswith("not found")
    except (ValueError, LookupError, TypeError, AttributeError):
        return False


class _SavingTransport(Transport):
    """This streams a reply to the request's `save_to` within `request`, so that a cut body is an outage too."""

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        path: Path | None = request.extensions.get("save_to")
        if path is None:
            return super().send(request, **options)
        with closing(super().send(request, **{**options, "stream": True})) as reply:
            if not reply.is_success:
                reply.read()
                if _is_gone(reply):
                    raise _Gone
            elif reply.headers.get("content-type", "").startswith("text/html"):  # such as a proxy's login page
                raise Refusal(f"{self._server.url} does not answer like Immich: it sent a web page for a file.")
            else:
                with path.open("wb") as file:
                    file.writelines(reply.iter_bytes())
        return reply


class Immich:
    def __init__(self, server: Server, restore: bool = False, *, permissions: Collection[str] = PERMISSIONS) -> None:
        """Run the preflight, which raises BadInput for what is set wrong and Outage for a server that is down."""
        self.server = server
        try:
            self._http = _SavingTransport(server)
        except (httpx.InvalidURL, ImportError, ValueError):
            raise BadInput("IMMICH_URL is not a valid address, or its proxy (ALL_PROXY) is not an HTTP one.") from None
        self._api = AuthenticatedClient(server.url, token="").set_httpx_client(self._http)
        self._http.timeout = _PREFLIGHT_TIMEOUT
        self._version = self._check_version()
        self._http.headers["x-api-key"] = server.key  # only now that it is known to be Immich
        self._check_key([*permissions, RESTORE_PERMISSION] if restore else [*permissions])
        self._http.timeout = _TIMEOUT

    def _once(self, call: Callable[..., T | None], *path: str, **options: object) -> T:
        try:
            answer = call(*path, client=self._api, **options)
        except (ValueError, LookupError, TypeError):
            answer = None
        if answer is None:
            raise Refusal(f"{self.server.url} does not answer like Immich.")
        return answer

    def _call(self, call: Callable[..., T | None], *path: str, **options: object) -> T:
        return retried(lambda: self._once(call, *path, **options))

    def _check_version(self) -> tuple[int, int]:
        try:
            version = self._once(get_version.sync)
        except Refusal as refusal:
            advice = (
                "" if "IMMICH_URL" in str(refusal) else " Check that IMMICH_URL is the address of Immich's web app."
            )
            raise BadInput(f"{refusal}{advice}") from None
        if version.major < _OLDEST_MAJOR:
            found = f"{version.major}.{version.minor}.{version.patch}"
            raise BadInput(f"Immich at {self.server.url} is {found}, which is too old. Upgrade it to 2.0 or later.")
        return version.major, version.minor

    def _check_key(self, needed: list[str]) -> None:
        try:
            self._permissions = self._once(get_own_key.sync).permissions
        except Refusal as refusal:
            raise BadInput(f"{refusal} Check IMMICH_API_KEY; Immich makes keys under Account Settings.") from None
        if missing := [name for name in needed if not self.may(name)]:
            raise BadInput(f"IMMICH_API_KEY lacks these permissions: {', '.join(missing)}. Add them in Immich.")

    def may(self, *permissions: str) -> bool:
        return "all" in self._permissions or all(name in self._permissions for name in permissions)

    def known(self, checksums: Collection[str]) -> dict[str, models.Check]:
        """Return by SHA-1 the assets that Immich holds already, even in the trash."""
        bodies = (models.Checksums([models.Checksum(sha1, sha1) for sha1 in batch]) for batch in _batches(checksums))
        checks = (check for body in bodies for check in self._call(check_uploads.sync, body=body).results)
        return {check.id: check for check in checks if check.asset_id}

    def upload(self, path: Path, name: str, date: datetime, sidecar: bytes, on_timeline: bool = True) -> str:
        """Stream the file. It is safe to repeat, since the same bytes give the same asset."""

        def send() -> str:
            with path.open("rb") as file:
                when = date.isoformat(timespec="milliseconds")
                body = models.Upload(when, when, File(file, name), File(BytesIO(sidecar), "sidecar.xmp"))
                if not on_timeline:
                    body.visibility = OFF_TIMELINE
                if self._version < (3, 0):
                    body.device_id, body.device_asset_id = "screentest", name
                return self._once(upload_asset.sync, body=body).id

        return retried(send)

    def download(self, asset_id: str, path: Path) -> bool:
        """Stream the original, even from the trash. Return True for a whole file, and False if Immich lacks it."""
        url = f"/assets/{quote(asset_id, safe='')}/original"  # not generated, as that would hold the file in memory
        try:
            retried(lambda: self._http.get(url, extensions={"save_to": path}))
        except _Gone:
            return False
        except Refusal as refusal:
            if refusal.status == 403 and DOWNLOAD_PERMISSION in str(refusal):
                problem = f"IMMICH_API_KEY lacks the permission {DOWNLOAD_PERMISSION}."
                raise Refusal(f"{problem} Add it in Immich, under Account Settings > API Keys.", 403) from None
            raise
        return True

    def asset(self, id: str) -> models.Asset:
        return self._call(get_asset.sync, id)

    def update_asset(self, id: str, fields: models.AssetFields) -> None:
        self._call((update_asset_before_3 if self._version < (3, 0) else update_asset).sync, id, body=fields)

    def set_tag(self, tag: str, ids: Iterable[str], present: bool) -> None:
        for batch in _batches(ids):
            [found] = self._call(upsert_tags.sync, body=models.TagList([tag]))
            self._call((tag_assets if present else untag_assets).sync, found.id, body=models.IdList(batch))

    def restore(self, ids: Iterable[str]) -> None:
        for batch in _batches(ids):
            self._call(restore_assets.sync_detailed, body=models.IdList(batch))

    def albums(self) -> list[models.Album]:
        return self._call(list_albums.sync)

    def create_album(self, name: str) -> models.Album:
        """This is not retried: after a lost reply the album may exist, and names are not unique."""
        return self._once(create_album.sync, body=models.AlbumFields(album_name=name))

    def update_album(self, id: str, fields: models.AlbumFields) -> None:
        self._call(update_album.sync, id, body=fields)

    def _for_each(
        self, call: Callable[..., list[models.ItemResult] | None], album: str, ids: Iterable[str]
    ) -> list[models.ItemResult]:
        return [item for batch in _batches(ids) for item in self._call(call, album, body=models.IdList(batch))]

    def add_to_album(self, album: str, ids: Iterable[str]) -> list[models.ItemResult]:
        return self._for_each(add_to_album.sync, album, ids)

    def remove_from_album(self, album: str, ids: Iterable[str]) -> list[models.ItemResult]:
        """The assets themselves stay in the library."""
        return self._for_each(remove_from_album.sync, album, ids)

    def members(self, album: str) -> set[str]:
        """Return the album's assets that are not in the trash."""
        found = self._members_by_filter(album) if self._version >= _FIRST_WITH_FILTER else None
        return self._members_by_page(album) if found is None else found

    def _members_by_filter(self, album: str) -> set[str] | None:
        """Return None from a server that knows no filter, as a prerelease may: it lists the whole library."""
        # Unlike the older search, this one finds the trash too unless it is told not to.
        wanted = models.Filter(models.AnyId([album]), trashed_at=models.ExactDate(None))
        search, found = models.Search(_BATCH, filter_=wanted), set[str]()
        while True:
            assets = self._call(search_assets.sync, body=search).assets
            if isinstance(assets.next_cursor, Unset):
                return None
            found.update(item.id for item in assets.items)
            if not (assets.next_cursor and assets.items):
                return found
            search.cursor = assets.next_cursor

    def _members_by_page(self, album: str) -> set[str]:
        found: set[str] = set()
        for page in count(1):
            assets = self._call(search_assets.sync, body=models.Search(_BATCH, [album], page)).assets
            found.update(item.id for item in assets.items)
            if not (assets.next_page and assets.items):
                break
        return found
