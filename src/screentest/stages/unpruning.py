"""Brings back the originals that were pruned: from Immich, or else from the host."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from screentest.archive.server import server_in
from screentest.errors import BadInput, ScreentestError, ServiceFailed
from screentest.experiment.plan import Cell, results_of, standing
from screentest.render.address import address_in
from screentest.render.client import Client
from screentest.render.download import NoClip, download
from screentest.stages.preflight import Preflight
from screentest.store.files import atomically, sha256_of
from screentest.store.records import OutputFile, Pruned, Render
from screentest.store.uses import using

if TYPE_CHECKING:
    from screentest.archive.immich import Immich

log = logging.getLogger(__name__)


def kept_from_pruning(preflight: Preflight) -> AbstractContextManager[None]:
    return using(preflight.store, preflight.experiment.name, (cell.key for cell in preflight.cells))


def absent_renders(preflight: Preflight) -> Iterator[tuple[Cell, Render]]:
    """Yields the pruned renders that the report shows, or that a new render may be paired with."""
    store = preflight.store
    for group in (group for group in preflight.groups if any(store.has_pruned(cell.key) for cell in group)):
        held = {cell: results_of(store, cell) for cell in group}
        found = standing(group, held.__getitem__, None)
        for cell in group:
            wanted = {render.prompt_id: render for render in (*found.renders_of(cell), *held[cell][-1:])}
            yield from ((cell, render) for render in wanted.values() if store.is_pruned(render))


class _Fetcher:
    def __init__(self, preflight: Preflight) -> None:
        self._store, self._settings, self._host = preflight.store, preflight.settings, preflight.host
        self.failures: dict[str, str] = {}
        """A keeper that has failed is not asked again."""

    @cached_property
    def _immich(self) -> "Immich":
        from screentest.archive.immich import DOWNLOAD_PERMISSION, Immich  # slow to import

        if not (server := server_in(self._settings)):
            raise BadInput("Set IMMICH_URL and IMMICH_API_KEY.")
        return Immich(server, permissions=["asset.upload", DOWNLOAD_PERMISSION])

    @cached_property
    def _client(self) -> Client | None:
        if self._host:
            return self._host.client
        return Client(address, wait_s=0) if (address := address_in(self._settings)) else None

    def _from_immich(self, render: Render, pruned: Pruned, file: OutputFile, path: Path) -> None:
        sha1 = pruned.sha1[file.name]
        check = self._immich.known([sha1]).get(sha1)
        try:
            with atomically(path) as scratch:
                is_there = check and self._immich.download(str(check.asset_id), scratch)
                if not (is_there and sha256_of(scratch) == file.sha256):
                    raise NoClip
        except NoClip:
            self._store.save_pruned(render, pruned.model_copy(update={"in_immich": False}))

    def _from_host(self, file: OutputFile, path: Path) -> None:
        if client := self._client:
            with suppress(NoClip):
                client.patiently(partial(download, client, file.on_host, path, file.sha256))

    def fetch(self, render: Render) -> None:
        pruned = self._store.pruned(render)
        assert pruned
        ways: dict[str, Callable[[OutputFile, Path], None]] = {"host": self._from_host}
        if pruned.in_immich or self._settings.get("immich_url"):
            ways = {"Immich": partial(self._from_immich, render, pruned), **ways}
        for file in render.files:
            path = self._store.render_folder(render) / file.name
            for keeper, way in ways.items():
                try:
                    if keeper not in self.failures and not (path.is_file() and sha256_of(path) == file.sha256):
                        way(file, path)
                except ScreentestError as error:
                    self.failures[keeper] = str(error)


def fetch_pruned(preflight: Preflight) -> list[str]:
    """Returns why some are still absent, and what to do about it. The caller must keep them from pruning."""
    store, fetcher = preflight.store, _Fetcher(preflight)
    if not (absent := [render for _, render in absent_renders(preflight)]):
        return []
    log.info("Fetching %s pruned renders", len(absent))
    for render in absent:
        fetcher.fetch(render)
    left = [pruned for render in absent if store.is_pruned(render) and (pruned := store.pruned(render))]
    reasons = []
    if archived := sum(pruned.in_immich for pruned in left):
        why = fetcher.failures.get("Immich", "")
        reasons.append(f"{archived} pruned renders are in Immich, and could not be fetched. {why}")
    if lost := len(left) - archived:
        reasons.append(
            f"{lost} pruned renders are not in Immich. `screentest run` fetches them if its host still has them, and "
            "with --retry renders them again if it has not."
        )
    return reasons


def require_clips(preflight: Preflight) -> None:
    if reasons := fetch_pruned(preflight):
        raise ServiceFailed(*reasons)
