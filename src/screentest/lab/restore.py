"""Clips are not kept in git. They are fetched again from the host that made them, or else from Immich."""

import logging
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, partial
from pathlib import Path

from screentest.analysis.records import original_tail
from screentest.archive.immich import DOWNLOAD_PERMISSION, Immich
from screentest.archive.server import Server
from screentest.errors import ScreentestError, ServiceFailed
from screentest.render.address import Address, parse_address
from screentest.render.client import Client
from screentest.render.download import NoClip, download
from screentest.render.instruments import restore_captures
from screentest.store.files import atomically, sha256_of
from screentest.store.records import ArchivedFile, OutputFile, Render
from screentest.store.store import Store

log = logging.getLogger(__name__)
_HOST_PATIENCE_S = 5


class Keepers:
    """Those who may hold an experiment's originals."""

    def __init__(self, store: Store, experiment: str, hosts: Sequence[Address], immich: Server | None = None) -> None:
        """Only `hosts` are sent credentials, and only their silence is taken to be passing."""
        self._store, self._experiment, self._server = store, experiment, immich
        self._known = [address.url for address in hosts]
        self._clients = {address.url: Client(address, _HOST_PATIENCE_S) for address in hosts}
        self._outages: dict[str, str] = {}
        self._archive_of = cache(store.archive)

    @cached_property
    def _immich(self) -> Immich:
        assert self._server
        return Immich(self._server, permissions=[DOWNLOAD_PERMISSION])

    def _hosts_of(self, render: Render) -> Iterable[Client]:
        """Its own comes first. The others may be the same machine by another address."""
        own = render.environment.host
        if own not in self._clients:
            self._clients[own] = Client(parse_address(own), wait_s=0)
        return (self._clients[url] for url in dict.fromkeys([own, *self._known]) if url not in self._outages)

    def _assets(self, render: Render, file: OutputFile) -> list[tuple[str, str, ArchivedFile]]:
        """Returns each archived copy, with its experiment and name."""
        tail = original_tail(render, file)
        return [
            (experiment, name, archived)
            for experiment in dict.fromkeys((self._experiment, render.experiment))
            for name, archived in self._archive_of(experiment).files.items()
            if name.endswith(tail) and archived.asset_id
        ]

    def is_archived(self, render: Render) -> bool:
        return all(any(copy.verified for *_, copy in self._assets(render, file)) for file in render.files)

    def _is_on_a_host(self, render: Render) -> bool:
        for client in self._hosts_of(render):
            try:
                if all(client.size_of(file.on_host) == file.size_bytes for file in render.files):
                    return True
            except ServiceFailed as error:
                self._outages[client.url] = str(error)
        return render.environment.host in self._outages and render.environment.host in self._known

    def keep(self, render: Render) -> bool:
        """Says whether its files can be had again, as far as can be told without fetching them."""
        return self.is_archived(render) or self._is_on_a_host(render)

    def _from_hosts(self, render: Render, file: OutputFile, path: Path) -> bool:
        for client in self._hosts_of(render):
            try:
                client.patiently(partial(download, client, file.on_host, path, file.sha256))
                return True
            except NoClip:
                continue
            except ServiceFailed as error:
                self._outages[client.url] = str(error)
        return False

    def _from_immich(self, render: Render, file: OutputFile, path: Path) -> bool:
        for experiment, name, copy in self._assets(render, file):
            if not self._server:
                raise ServiceFailed("Immich has what the host lacks. Set IMMICH_URL and IMMICH_API_KEY.")
            try:
                with atomically(path) as scratch:
                    if not (self._immich.download(str(copy.asset_id), scratch) and sha256_of(scratch) == file.sha256):
                        raise NoClip
                return True
            except NoClip:  # noted, so that the next plan renders it again
                archive = self._store.archive(experiment)
                files = {**archive.files, name: copy.model_copy(update={"verified": False})}
                self._store.save_archive(experiment, archive.model_copy(update={"files": files}))
                self._archive_of.cache_clear()
        return False

    def restore(self, renders: Iterable[Render]) -> None:
        """Raises if a keeper cannot be asked. What all of them have lost is left out: the report will name it."""
        outages = []
        for render in (each for each in renders if each.state == "done" and not self._store.has_files(each)):
            for file in render.files:
                path = self._store.render_folder(render) / file.name
                log.info("Fetching %s", file.name)
                if self._from_hosts(render, file, path):
                    continue
                try:
                    if self._from_immich(render, file, path):
                        continue
                except ScreentestError as error:
                    raise type(error)(*self._outages.values(), *error.problems) from error
                if render.environment.host in self._known and render.environment.host in self._outages:
                    outages.append(self._outages[render.environment.host])
                else:
                    log.warning("%s is neither on %s nor in Immich.", file.name, render.environment.host)
            for client in self._hosts_of(render):
                restore_captures(client, self._store, render)
        if outages:
            raise ServiceFailed(
                *outages, "Some clips are only there, so nothing was reported. Try again once it is up."
            )
