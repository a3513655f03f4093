"""Shows a run's progress: live on a terminal, and in a log as a plain line for each render."""

import logging
import os
import sys
from typing import TYPE_CHECKING

from screentest.cli.output import say

if TYPE_CHECKING:
    from rich.live import Live


class ProgressLines(logging.Handler):
    _live: "Live | None" = None

    def emit(self, record: logging.LogRecord) -> None:
        progress = getattr(record, "progress", None)
        if progress is None:
            say(record.getMessage(), file=sys.stderr)
        elif progress.is_over:
            self.close_view()
        elif not _is_watched():
            say(record.getMessage(), file=sys.stderr)
        elif not self._live:
            from screentest.cli.live import live_view  # slow to import

            self._live = live_view(progress)
            self._live.start(refresh=True)

    def close_view(self) -> None:
        if self._live:
            self._live.stop()
        self._live = None


def _is_watched() -> bool:
    """Concourse gives a task a terminal, and would keep every redrawing in its database."""
    is_logged = os.environ.get("CI") or os.environ.get("ATC_EXTERNAL_URL") or os.environ.get("TERM") == "dumb"
    return sys.stderr.isatty() and not is_logged
