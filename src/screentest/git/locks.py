"""The GPUs: a pool of locks in the layout of Concourse's pool resource. Each lock's text is its host's URL.

That resource is not used: aborted while it waits, its child process lives on, claims a lock and never frees it.
"""

import logging
import random
import re
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

from screentest.errors import BadInput
from screentest.git.repository import GitFailed, Mirror
from screentest.masking import without_credentials

log = logging.getLogger(__name__)
LOCKS_BRANCH = "gpu-locks"
POOL = "gpus"
_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]*"  # it passes through a Concourse var
_POLL_S = 10
_MAX_FAILED_POLLS = 60


@dataclass(frozen=True)
class Lock:
    name: str
    url: str = field(repr=False)
    """One that was committed by hand may hold a token."""
    claimed_at: datetime | None = None
    claim_message: str = ""
    """The message of the commit that claimed it names the build."""

    @property
    def shown_url(self) -> str:
        return without_credentials(self.url)


def read_locks(mirror: Mirror) -> list[Lock]:
    return _locks_at(mirror, mirror.fetch(LOCKS_BRANCH))


def _locks_at(mirror: Mirror, commit: str | None) -> list[Lock]:
    files = mirror.files(commit, POOL)
    texts, locks = mirror.read(files.values()), []
    for path, blob in files.items():
        if match := re.fullmatch(rf"{POOL}/(un)?claimed/({_NAME})", path):
            url = texts[blob].decode("utf-8-sig", errors="replace").strip()
            if match[1]:
                locks.append(Lock(match[2], url))
            else:
                date, _, message = mirror.text("log", "-1", "--format=%cI%n%B", str(commit), "--", path).partition("\n")
                locks.append(Lock(match[2], url, datetime.fromisoformat(date), without_credentials(message.strip())))
    return sorted(locks, key=lambda lock: lock.name)


def add_lock(mirror: Mirror, name: str, url: str) -> None:
    """A lock that has this name already is pointed at the new URL."""
    if not re.fullmatch(_NAME, name):
        raise BadInput(f"{name!r} cannot name a lock. Use ASCII letters, digits and . _ -")
    blob, empty = mirror.add_blob(f"{url}\n".encode()), mirror.add_blob(b"")

    def change(commit: str | None) -> dict[str, str]:
        files = mirror.files(commit, POOL)
        if twin := next((p for p, b in files.items() if b == blob and not p.endswith(f"/{name}")), None):
            raise BadInput(f"{twin} names {url} already, and two locks would let two builds share that GPU.")
        wanted = {f"{POOL}/{state}/.gitkeep": empty for state in ("claimed", "unclaimed")}
        if f"{POOL}/claimed/{name}" not in files:
            wanted[f"{POOL}/unclaimed/{name}"] = blob
        elif files[f"{POOL}/claimed/{name}"] != blob:
            raise BadInput(f"A build holds the lock {name}. Change its URL once it is free.")
        return {path: blob for path, blob in wanted.items() if files.get(path) != blob}

    mirror.amend(LOCKS_BRANCH, change, f"Add the GPU {name}")


def _moved(mirror: Mirror, commit: str | None, lock: Lock) -> dict[str, str]:
    free, held = f"{POOL}/unclaimed/{lock.name}", f"{POOL}/claimed/{lock.name}"
    old, new = (held, free) if lock.claimed_at else (free, held)
    return {old: "", new: mirror.files(commit, old)[old]}


def _try_to_claim(mirror: Mirror, names: Collection[str], build_url: str) -> Lock | None:
    chosen: list[Lock] = []

    def change(commit: str | None) -> dict[str, str]:
        if not (locks := [lock for lock in _locks_at(mirror, commit) if lock.name in names]):
            raise BadInput(f"The pool no longer has {' or '.join(names)}. Trigger the build again.")
        ours = [lock for lock in locks if build_url in lock.claim_message.split()]  # as after a push with no reply
        chosen[:] = (ours or [lock for lock in locks if not lock.claimed_at])[:1]
        return _moved(mirror, commit, chosen[0]) if chosen and not ours else {}

    mirror.amend(LOCKS_BRANCH, change, f"Claim a GPU\n\nBuild URL: {build_url}")
    return chosen[0] if chosen else None


def claim(mirror: Mirror, names: Collection[str], build_url: str) -> Lock:
    """Waits for any one of these locks, through short outages of the remote too."""
    failures, has_waited = 0, False
    while True:
        try:
            if lock := _try_to_claim(mirror, names, build_url):
                return lock
            failures = 0
        except GitFailed:
            if (failures := failures + 1) > _MAX_FAILED_POLLS:
                raise
        if not has_waited:
            log.info("Waiting for %s. `screentest status` shows who has it.", " or ".join(names))
        has_waited = True
        time.sleep(random.uniform(0.5, 1.5) * _POLL_S)


def release(mirror: Mirror, build_url: str) -> list[str]:
    """Frees whatever this build holds, so that it works even if the build never learnt what it had claimed."""

    def change(commit: str | None) -> dict[str, str]:
        ours = (lock for lock in _locks_at(mirror, commit) if build_url in lock.claim_message.split())
        return {path: blob for lock in ours for path, blob in _moved(mirror, commit, lock).items()}

    moved = mirror.amend(LOCKS_BRANCH, change, f"Release a GPU\n\nBuild URL: {build_url}")
    return [path.rpartition("/")[2] for path, blob in moved.items() if blob]
