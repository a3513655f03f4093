"""The lines that the host logged during one job, and whether any could be missing."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from difflib import SequenceMatcher

from screentest.render.client import Client, Json
from screentest.render.history import FinishedJob

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ZONE_STEP_S = 900  # every time zone is a whole number of quarter hours from UTC
_MAX_ANCHOR_LAG_S = 5
_KEPT_WRITES = 300
_STAMP_S = 0.001  # the history cuts its times to this
_LAST_WORDS = "Prompt executed in"


def _seconds(entry: Json) -> float:
    return datetime.fromisoformat(entry["t"]).replace(tzinfo=UTC).timestamp()


def _merged(known: list[str], seen: list[str]) -> list[str]:
    """Two views of the writes of one moment. Either may lack some, and each has its own in order."""
    if Counter(seen) <= Counter(known):
        return known
    merged = []
    for tag, start, stop, seen_start, seen_stop in SequenceMatcher(None, known, seen, autojunk=False).get_opcodes():
        merged += known[start:stop] + ([] if tag == "equal" else seen[seen_start:seen_stop])
    return merged


class LogWatch:
    """The host keeps only its last 300 writes, so the log is whole only where readings overlap.

    The socket's stream adds lines but proves nothing: it ends silently, and holds back `print` output.
    A time neither orders writes nor tells them apart, since a Windows clock may tick only every 16 ms.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._writes: dict[float, list[str]] = {}
        self._gaps: list[tuple[float, float]] = []
        self._read_until = 0.0

    def read(self) -> None:
        entries = (self._client.get_optional("/internal/logs/raw") or {}).get("entries")
        if not entries:
            self._gaps.append((self._read_until, float("inf")))
            return
        self._gaps = [gap for gap in self._gaps if gap[1] != float("inf")]
        first = _seconds(entries[0])
        if first > self._read_until or (first == self._read_until and len(entries) >= _KEPT_WRITES):
            self._gaps.append((self._read_until, first))
        self._read_until = _seconds(entries[-1])
        self.add(entries)

    def add(self, entries: Iterable[Json]) -> None:
        seen: dict[float, list[str]] = {}
        for entry in entries:
            seen.setdefault(_seconds(entry), []).append(str(entry["m"]))
        self._writes |= {at: _merged(self._writes.get(at, []), texts) for at, texts in seen.items()}

    def _in_order(self) -> list[tuple[float, str]]:
        return [(at, text) for at in sorted(self._writes) for text in self._writes[at]]

    def _zone_offset_s(self, job: FinishedJob) -> float | None:
        """Log times are local and name no zone. Two lines are logged at moments that the history has too."""
        offsets = [
            at - moment
            for at, text in self._in_order()
            for anchor, moment in (("got prompt", job.created_s), (_LAST_WORDS, job.ended_s))
            if moment and anchor in text and abs(at - moment) < 15 * 3600
        ]
        lags = [(abs(offset - (zone := round(offset / _ZONE_STEP_S) * _ZONE_STEP_S)), zone) for offset in offsets]
        return min(lags)[1] if lags and min(lags)[0] < _MAX_ANCHOR_LAG_S else None

    def _texts_between(self, start: float, end: float) -> list[str]:
        """The job before may end on the tick on which this one starts, and the next start on which it ends."""
        texts: list[str] = []
        for at, text in self._in_order():
            if start <= at <= end + _STAMP_S:
                texts.append(text)
                if _LAST_WORDS in text and end > start + _STAMP_S:  # within one tick, there is no telling whose
                    if at >= end:
                        break
                    if at <= start + _STAMP_S:
                        texts.clear()
        return texts

    def lines_of(self, job: FinishedJob) -> tuple[list[str], bool]:
        """The job's lines, and whether they are known to be all."""
        offset = self._zone_offset_s(job)
        if offset is None or job.started_s is None or job.ended_s is None:
            return [], False
        start, end = job.started_s + offset, job.ended_s + offset
        text = "".join(self._texts_between(start, end))
        lines = [line for line in _COLOURS.sub("", text).splitlines() if line.strip()]
        return lines, not any(after <= end + _STAMP_S and before >= start for after, before in self._gaps)
