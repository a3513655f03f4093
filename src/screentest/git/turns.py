"""Builds take turns on the GPUs, in their order of arrival. One that falls silent loses its lock or its place."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from screentest.errors import BadInput
from screentest.git.locks import LOCKS_BRANCH, Lock, Pool, Ticket, moved, pool_at, with_tickets
from screentest.git.pulses import BEATS_PER_LEASE, PULSES, Silences, next_beat, pulse_of
from screentest.git.repository import GitFailed, Mirror, PushRefused

log = logging.getLogger(__name__)
_POLL_S = 10  # for the first in the queue; those behind look less often
_LONGEST_OUTAGE_S = 600


@dataclass(frozen=True)
class Claim:
    lock: Lock
    is_leased: bool


def _leave(mirror: Mirror, builds: Collection[str], message: str) -> list[str]:
    """Takes their tickets away, and returns the names of the locks that they held."""
    held: list[Lock] = []

    def change(commit: str | None) -> dict[str, str]:
        pool = pool_at(mirror, commit)
        held[:] = [lock for lock in pool.locks if lock.holder in builds]
        staying = [ticket for ticket in pool.tickets if ticket.build_url not in builds]
        return moved(mirror, commit, held) | with_tickets(mirror, pool, staying)

    mirror.amend(LOCKS_BRANCH, change, message)
    return [lock.name for lock in held]


class _Waiter:
    def __init__(self, mirror: Mirror, ticket: Ticket, may_be_busy: Callable[[Lock], bool]) -> None:
        self._mirror, self._ticket, self._may_be_busy = mirror, ticket, may_be_busy
        self._pulse, self._next_beat_at = pulse_of(ticket.build_url), 0.0
        self.silences, self.is_leased, self.place = Silences(), True, 0

    def _beat(self, refs: Mapping[str, str]) -> None:
        if (self._pulse in refs or not self.is_leased) and time.monotonic() < self._next_beat_at:
            return
        # The first in the queue looks more often than it needs to beat.
        self._next_beat_at = time.monotonic() + self._ticket.lease_s / BEATS_PER_LEASE * 0.9
        try:
            self._mirror.swap(self._pulse, refs.get(self._pulse), next_beat(self._mirror, refs.get(self._pulse)))
            self.is_leased = True
        except PushRefused as error:
            if self.is_leased:
                log.warning("warning: the remote refuses %s*, so this build renews no lease. %s", PULSES, error)
            # A refusal may pass. Others judge a build by its pulse for as long as it has one.
            self.is_leased = self._pulse in refs

    def _is_vouched_for(self, pool: Pool, build: str) -> bool:
        """A build that renews nothing is believed while its host is at work, or while it is in nobody's way."""
        held = pool.held_by(build)
        return any(map(self._may_be_busy, held)) if held else not pool.due_to(build)

    def _silent(self, pool: Pool, refs: Mapping[str, str]) -> Iterator[str]:
        """Yields each build whose lease has run out, after taking its pulse away so that it cannot renew."""
        leases = {lock.holder: self._ticket.lease_s for lock in pool.locks if lock.holder}
        leases |= {ticket.build_url: ticket.lease_s for ticket in pool.tickets}
        leases.pop(self._ticket.build_url, None)
        for build, lease_s in leases.items():
            pulse = pulse_of(build)
            if pulse not in refs and self._is_vouched_for(pool, build):
                self.silences.forget(pulse)
            elif self.silences.of(pulse, refs) > lease_s and self._stop(pulse, refs):
                self.silences.forget(pulse)
                yield build

    def _stop(self, pulse: str, refs: Mapping[str, str]) -> bool:
        return pulse not in refs or self._mirror.swap(pulse, refs[pulse], None)

    def _queued(self, pool: Pool) -> Pool:
        if not any(lock.name in self._ticket.gpus for lock in pool.locks):
            raise BadInput(f"The pool no longer has {' or '.join(self._ticket.gpus)}. Trigger the build again.")
        is_known = any(ticket.build_url == self._ticket.build_url for ticket in pool.tickets)
        return pool if is_known else replace(pool, tickets=[*pool.tickets, self._ticket])

    def _advance(self) -> Lock | None:
        """Takes a ticket and, if it is this build's turn, a lock."""
        build = self._ticket.build_url
        chosen: list[Lock] = []

        def change(commit: str | None) -> dict[str, str]:
            queued = self._queued(pool := pool_at(self._mirror, commit))
            due = list(filter(None, [queued.due_to(build)]))
            chosen[:] = pool.held_by(build) or due  # It has one already after a push that got no reply.
            return moved(self._mirror, commit, due) | with_tickets(self._mirror, pool, queued.tickets)

        self._mirror.amend(LOCKS_BRANCH, change, f"Ask for a GPU\n\nBuild URL: {build}")
        return chosen[0] if chosen else None

    def look(self) -> Lock | None:
        mirror, build = self._mirror, self._ticket.build_url
        self._beat(refs := mirror.refs())
        queued = self._queued(pool := pool_at(mirror, mirror.catch_up(LOCKS_BRANCH, refs)))
        if silent := list(self._silent(pool, refs)):
            log.info("The lease has run out for %s", " and ".join(silent))
            _leave(mirror, silent, "Free what silent builds held\n\n" + "\n".join(silent))
        self.place = next((n for n, each in enumerate(queued.waiting, 1) if each.build_url == build), 1)
        has_news = silent or queued != pool or pool.due_to(build) or pool.held_by(build)
        return self._advance() if has_news else None


def claim(mirror: Mirror, ticket: Ticket, may_be_busy: Callable[[Lock], bool]) -> Claim:
    """Waits for any one of the ticket's locks, through short outages of the remote too."""
    waiter, told_place, reached_at = _Waiter(mirror, ticket, may_be_busy), 0, time.monotonic()
    while True:
        try:
            if lock := waiter.look():
                return Claim(lock, waiter.is_leased)
            reached_at = time.monotonic()
        except GitFailed as error:
            if isinstance(error, PushRefused) or time.monotonic() - reached_at > _LONGEST_OUTAGE_S:
                raise
            waiter.silences = Silences()  # Nobody can renew during an outage.
        if waiter.place != told_place:
            log.info("Waiting for %s, in place %s.", " or ".join(ticket.gpus), told_place := waiter.place)
        time.sleep(min(_POLL_S * max(1, waiter.place), ticket.lease_s / BEATS_PER_LEASE))


def release(mirror: Mirror, build_url: str) -> list[str]:
    """Frees whatever this build holds, so that it works even if the build never learnt what it had claimed."""
    freed = _leave(mirror, [build_url], f"Release a GPU\n\nBuild URL: {build_url}")
    with suppress(PushRefused):
        if beat := mirror.refs().get(pulse := pulse_of(build_url)):
            mirror.swap(pulse, beat, None)
    return freed
