"""One file from the host, whole or not at all."""

from pathlib import Path

from screentest.errors import ServiceFailed
from screentest.render.client import Client
from screentest.store.files import atomically, sha256_of
from screentest.store.records import HostFile


class NoClip(ServiceFailed):
    """The host has nothing usable for this render, and asking again will not change that."""


def download(client: Client, file: HostFile, path: Path, sha256: str) -> None:
    with client.download(file) as pieces, atomically(path) as scratch:
        if pieces is None:
            raise NoClip(f"the host lists {file.filename}, but no longer has it")
        with scratch.open("wb") as out:
            out.writelines(pieces)
        if sha256 and sha256_of(scratch) != sha256:
            raise NoClip(f"the host's {file.filename} is no longer the file that was rendered")
