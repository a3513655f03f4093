"""How a build shows that it lives: it keeps moving a ref of its own. No clock is compared with another's.

The refs are no branches, so they start no webhook and no rule on force-pushes applies.
"""

import hashlib
import random
import time
from collections.abc import Mapping

from screentest.git.repository import IDENTITY, OWN_REFS, Mirror

PULSES = f"{OWN_REFS}alive/"
BEATS_PER_LEASE = 4
_FACES = 256  # A pulse moves among so many fixed commits, so the repository never gains more than these.


def pulse_of(build_url: str) -> str:
    return PULSES + hashlib.sha256(build_url.encode()).hexdigest()[:16]


def next_beat(mirror: Mirror, last: str | None) -> str:
    tree, person = mirror.text("mktree"), f"{IDENTITY['user.name']} <{IDENTITY['user.email']}> 1000000000 +0000"
    while True:
        text = f"tree {tree}\nauthor {person}\ncommitter {person}\n\nAlive {random.randrange(_FACES)}\n"
        if (commit := mirror.text("hash-object", "-t", "commit", "-w", "--stdin", stdin=text)) != last:
            return commit


class Silences:
    """Tells how long each pulse has stood still, by the watcher's own clock."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[str | None, float]] = {}

    def of(self, pulse: str, refs: Mapping[str, str]) -> float:
        if pulse not in self._seen or self._seen[pulse][0] != refs.get(pulse):
            self._seen[pulse] = refs.get(pulse), time.monotonic()
        return time.monotonic() - self._seen[pulse][1]

    def forget(self, pulse: str) -> None:
        self._seen.pop(pulse, None)
