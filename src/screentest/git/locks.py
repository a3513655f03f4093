"""The GPUs: a pool of locks in the layout of Concourse's pool resource. Each lock's text is its host's URL.

That resource is not used: aborted while it waits, its child process lives on, claims a lock and never frees it.
"""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import Field

from screentest.errors import BadInput
from screentest.git.repository import Mirror
from screentest.masking import without_credentials
from screentest.store.records import FORMAT, Record, Versioned
from screentest.store.store import record_text

log = logging.getLogger(__name__)
LOCKS_BRANCH = "gpu-locks"
POOL = "gpus"
_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]*"  # it passes through a Concourse var
_QUEUE = f"{POOL}/queue.json"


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

    @property
    def holder(self) -> str | None:
        """This is the URL of the build that has it. A lock that a person claimed by hand has none."""
        found = re.search(r"Build URL: (\S+)", self.claim_message)
        return found[1] if found else None


class Ticket(Record):
    """A build has one from when it asks for a GPU until it gives it back."""

    build_url: str
    branch: str | None = None
    gpus: list[str]
    lease_s: float


class Tickets(Versioned):
    in_order: list[Ticket] = Field(default_factory=list)


@dataclass(frozen=True)
class Pool:
    locks: list[Lock]
    tickets: list[Ticket]

    def held_by(self, build_url: str) -> list[Lock]:
        return [lock for lock in self.locks if lock.holder == build_url]

    @property
    def waiting(self) -> list[Ticket]:
        return [ticket for ticket in self.tickets if not self.held_by(ticket.build_url)]

    def due_to(self, build_url: str) -> Lock | None:
        """Returns a free lock that this build can use, and that no build ahead of it will take."""
        free = [lock for lock in self.locks if not lock.claimed_at]
        for ticket in self.waiting:
            lock = next((lock for lock in free if lock.name in ticket.gpus), None)
            if ticket.build_url == build_url:
                return lock
            free = [each for each in free if each is not lock]
        return None


def read_locks(mirror: Mirror) -> list[Lock]:
    return _locks_at(mirror, mirror.fetch(LOCKS_BRANCH))


def read_pool(mirror: Mirror) -> Pool:
    return pool_at(mirror, mirror.fetch(LOCKS_BRANCH))


def pool_at(mirror: Mirror, commit: str | None) -> Pool:
    content = b"".join(mirror.read(mirror.files(commit, _QUEUE).values()).values())
    try:
        if content and Versioned.model_validate_json(content).format > FORMAT:
            raise BadInput(f"{LOCKS_BRANCH}:{_QUEUE} is written in a later format. Upgrade screentest.")
        tickets = Tickets.model_validate_json(content).in_order if content else []
    except ValueError:
        log.warning("warning: %s:%s is damaged, so the builds queue up again.", LOCKS_BRANCH, _QUEUE)
        tickets = []
    return Pool(_locks_at(mirror, commit), tickets)


def with_tickets(mirror: Mirror, pool: Pool, tickets: list[Ticket]) -> dict[str, str]:
    """Returns the change of files that makes this the queue."""
    return {} if tickets == pool.tickets else {_QUEUE: mirror.add_blob(record_text(Tickets(in_order=tickets)).encode())}


def moved(mirror: Mirror, commit: str | None, locks: Iterable[Lock]) -> dict[str, str]:
    """Returns the change of files that claims each free lock, and frees each claimed one."""
    change: dict[str, str] = {}
    for lock in locks:
        free, held = f"{POOL}/unclaimed/{lock.name}", f"{POOL}/claimed/{lock.name}"
        old, new = (held, free) if lock.claimed_at else (free, held)
        change |= {old: "", new: mirror.files(commit, old)[old]}
    return change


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
