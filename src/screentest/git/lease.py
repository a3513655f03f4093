"""Keeps a claimed lock while its build renders, and tells the build when it may no longer post."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from screentest.errors import ScreentestError, ServiceFailed
from screentest.git.locks import LOCKS_BRANCH, pool_at
from screentest.git.pulses import BEATS_PER_LEASE, next_beat, pulse_of
from screentest.git.repository import Mirror, Remote
from screentest.store.records import Versioned
from screentest.store.store import read_record

log = logging.getLogger(__name__)
GRANT = "lease.json"
_LONGEST_PAUSE_S = 1800
_SURE_SHARE = 0.75  # The rest of a lease is for the post to arrive, and for clocks that run unevenly.


class Lease:
    def __init__(self, mirror: Mirror, build_url: str, lease_s: float) -> None:
        self._mirror, self._build_url, self._lease_s = mirror, build_url, lease_s
        self._beats: set[str] = set()
        """The pulse is at one of these unless another process has moved it. A push may arrive and get no reply."""
        self._renewed_at = 0.0, 0.0
        self._is_lost, self._is_over = False, threading.Event()

    def _renew(self) -> None:
        began, mirror, pulse = (time.monotonic(), time.time()), self._mirror, pulse_of(self._build_url)
        seen = (refs := mirror.refs()).get(pulse)
        is_held = pool_at(mirror, mirror.catch_up(LOCKS_BRANCH, refs)).held_by(self._build_url)
        if not (is_held and seen) or (self._beats and seen not in self._beats):
            self._is_lost = True
            return
        self._beats = {seen, beat := next_beat(mirror, seen)}
        if mirror.swap(pulse, seen, beat):
            self._beats, self._renewed_at = {beat}, began

    def _keep_renewing(self) -> None:
        pause_s = 0.0
        while not (self._is_lost or self._is_over.wait(pause_s)):
            pause_s = self._lease_s / BEATS_PER_LEASE
            try:
                self._renew()
            except ScreentestError as error:
                log.warning("warning: the GPU's lease was not renewed. %s", error)
                pause_s /= 4

    @contextmanager
    def kept(self) -> Iterator[None]:
        threading.Thread(target=self._keep_renewing, daemon=True).start()
        try:
            yield
        finally:
            self._is_over.set()

    def _age_s(self) -> float:
        """The monotonic clock stands still while a machine sleeps, and the other can be set back."""
        return max(time.monotonic() - self._renewed_at[0], time.time() - self._renewed_at[1])

    def confirm(self) -> None:
        """Returns only while no other build can have the lock. If that cannot be told, it waits."""
        deadline = time.monotonic() + _LONGEST_PAUSE_S
        while not self._is_lost and self._age_s() > self._lease_s * _SURE_SHARE:
            if time.monotonic() > deadline:
                raise ServiceFailed("The GPU's lease cannot be renewed, so nothing more is posted.")
            time.sleep(0.05)
        if self._is_lost:
            raise ServiceFailed("This build has lost the GPU's lease, so it posts nothing more.")


class Grant(Versioned):
    """The resource leaves this beside a lock's text."""

    build_url: str
    lease_s: float


def lease_beside(lock: Path, remote: Remote, scratch: Path) -> Lease | None:
    if not (path := lock.with_name(GRANT)).is_file():
        return None
    grant = read_record(path, Grant)
    # A connection that hangs must leave time for another.
    mirror = Mirror(scratch / "lease.git", remote, timeout_s=max(30, grant.lease_s / BEATS_PER_LEASE))
    return Lease(mirror, grant.build_url, grant.lease_s)
