"""Which clips the running commands need, so that a prune beside them leaves those alone."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from screentest.store.records import Versioned
from screentest.store.store import Store, read_record, write_record

_GATE = "the list of clips in use"


class Use(Versioned):
    experiment: str
    keys: list[str]


def _folder(store: Store) -> Path:
    return store.root / "locks" / "in-use"


def _forget(path: Path) -> None:
    for each in (path, path.with_suffix(".lock")):
        with suppress(OSError):  # on Windows, a prune may have it open
            each.unlink()


@contextmanager
def using(store: Store, experiment: str, keys: Iterable[str]) -> Iterator[None]:
    """Any number of commands can use the same clips. It waits only while a prune removes files."""
    path = _folder(store) / f"{uuid.uuid4().hex}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path.with_suffix(".lock")):
            with store.lock(_GATE, is_told=False):
                write_record(path, Use(experiment=experiment, keys=sorted(keys)))
            yield
    finally:
        _forget(path)


def _living(path: Path) -> Use | None:
    """The system frees a lock when its holder dies."""
    try:
        with FileLock(path.with_suffix(".lock"), timeout=0):
            pass
    except Timeout:
        with suppress(FileNotFoundError):
            return read_record(path, Use)
    _forget(path)
    return None


@contextmanager
def present_uses(store: Store) -> Iterator[list[Use]]:
    """No other use begins until the block ends."""
    with store.lock(_GATE, is_told=False):
        yield list(filter(None, map(_living, _folder(store).glob("*.json"))))
