"""The lines that the host logged during one job, and whether any could be missing."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from screentest.render.client import Client, Json
from screentest.render.history import FinishedJob

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ZONE_STEP_S = 900  # every time zone is a whole number of quarter hours from UTC
_MAX_ANCHOR_LAG_S = 5


def _seconds(entry: Json) -> float:
    return datetime.fromisoformat(entry["t"]).replace(tzinfo=UTC).timestamp()


class LogWatch:
    """The host keeps only its last 300 writes, so the log is whole only where readings overlap.

    The socket's stream adds lines but proves nothing: it ends silently, and holds back `print` output.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._entries: set[tuple[float, str]] = set()
        self._gaps: list[tuple[float, float]] = []
        self._read_until = 0.0

    def read(self) -> None:
        entries = (self._client.get_optional("/internal/logs/raw") or {}).get("entries")
        if not entries:
            self._gaps.append((self._read_until, float("inf")))
            return
        self._gaps = [gap for gap in self._gaps if gap[1] != float("inf")]
        if _seconds(entries[0]) > self._read_until:
            self._gaps.append((self._read_until, _seconds(entries[0])))
        self._read_until = _seconds(entries[-1])
        self.add(entries)

    def add(self, entries: Iterable[Json]) -> None:
        self._entries.update((_seconds(entry), str(entry["m"])) for entry in entries)

    def _zone_offset_s(self, job: FinishedJob) -> float | None:
        """Log times are local and name no zone. Two lines are logged at moments that the history has too."""
        offsets = [
            at - moment
            for at, text in self._entries
            for anchor, moment in (("got prompt", job.created_s), ("Prompt executed in", job.ended_s))
            if moment and anchor in text and abs(at - moment) < 15 * 3600
        ]
        lags = [(abs(offset - (zone := round(offset / _ZONE_STEP_S) * _ZONE_STEP_S)), zone) for offset in offsets]
        return min(lags)[1] if lags and min(lags)[0] < _MAX_ANCHOR_LAG_S else None

    def lines_of(self, job: FinishedJob) -> tuple[list[str], bool]:
        """The job's lines, and whether they are known to be all."""
        offset = self._zone_offset_s(job)
        if offset is None or job.started_s is None or job.ended_s is None:
            return [], False
        start, end = job.started_s + offset, job.ended_s + offset + 0.001
        text = "".join(text for at, text in sorted(self._entries) if start <= at <= end)
        lines = [line for line in _COLOURS.sub("", text).splitlines() if line.strip()]
        return lines, not any(after < end and before > start for after, before in self._gaps)
