"""Sends records to the results branch while the renders go on, so that a worker that dies takes none with it."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from screentest.errors import ScreentestError
from screentest.git.partial_mirror import PartialMirror
from screentest.git.repository import Mirror
from screentest.lab.lab import Lab
from screentest.lab.results_branch import ResultsBranch

log = logging.getLogger(__name__)
# Word of the stage would start a report, so that waits for the end.
_EARLY = ("renders/", "measurements/")
_GATHERING_S = 1.0  # One render's end and the next one's start share a commit.
_AFTER_FAILURE_S = 15.0
_LAST_PUSH_S = 20.0


@contextmanager
def publishing(lab: Lab, scratch: Path) -> Iterator[Callable[[], None]]:
    """Yields the function that says that there is news. A failure costs nothing: the build's own put comes after."""
    has_news, is_over = threading.Event(), threading.Event()

    def publish() -> None:
        mirror, part = Mirror(scratch / "early.git", lab.remote), PartialMirror(scratch / "part.git", lab.remote)
        while True:
            has_news.wait()
            is_last = is_over.wait(_GATHERING_S)
            has_news.clear()
            try:
                ResultsBranch(mirror, lab.store, part).push(only=_EARLY)
            except (ScreentestError, OSError) as error:
                log.warning("warning: the newest records are not published yet. %s", error)
                is_over.wait(_AFTER_FAILURE_S)
                has_news.set()
            if is_last:
                return
            if is_over.is_set():
                has_news.set()

    (thread := threading.Thread(target=publish, daemon=True)).start()
    try:
        yield has_news.set
    finally:
        is_over.set()
        has_news.set()
    thread.join(_LAST_PUSH_S)
