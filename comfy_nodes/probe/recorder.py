"""Time and peak memory for each job and each of its nodes."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

Json = dict[str, Any]
MAX_JOBS, MAX_NODES = 64, 1000


class Meter(Protocol):
    def take(self) -> Mapping[str, int]: ...
    def close(self) -> Mapping[str, float]: ...


@contextmanager
def excused(absent: dict[str, str], what: str) -> Iterator[None]:
    """Whatever goes wrong costs a figure, never a render or the host's start."""
    try:
        yield
    except Exception as error:
        if what not in absent:
            absent[what] = f"the probe could not measure {what} ({type(error).__name__}: {str(error)[:200]})"
            logging.warning("screentest: %a", absent[what])  # a Windows console cannot show every script


@dataclass
class _Span:
    labels: Json
    began: float = field(default_factory=time.perf_counter)
    seconds: float | None = None
    peaks: dict[str, dict[str, int]] = field(default_factory=dict)
    """By meter, so that all that a meter said can be dropped if it fails."""

    def end(self) -> None:
        self.seconds = round(time.perf_counter() - self.began, 6)

    def document(self, absent: Mapping[str, str]) -> Json:
        sound = (peaks for meter, peaks in self.peaks.items() if meter not in absent)
        return {**self.labels, "seconds": self.seconds, **{name: size for s in sound for name, size in s.items()}}


class Job:
    def __init__(self, meters: Mapping[str, Callable[[], Meter]], absent: Mapping[str, str]) -> None:
        self.absent = dict(absent)
        self._meters: dict[str, Meter] = {}
        for name, new_meter in meters.items():
            with excused(self.absent, name):
                self._meters[name] = new_meter()
        self._whole = _Span({})
        self._nodes: dict[str, _Span] = {}
        self._running: dict[str, _Span] = {}  # several, with async nodes or one that expands into others

    def _read_meters(self) -> None:
        for name, meter in self._meters.items():
            with excused(self.absent, name):
                found = meter.take()
                for span in (self._whole, *self._running.values()):
                    known = span.peaks.get(name, found)
                    span.peaks[name] = {figure: max(size, known[figure]) for figure, size in found.items()}

    def start_node(self, id: str, class_type: str) -> None:
        """A node with lazy inputs starts again once they are ready, and only that start counts."""
        if len(self._nodes) >= MAX_NODES:
            raise OverflowError(f"the job ran over {MAX_NODES} nodes")
        self._read_meters()
        self._nodes[id] = self._running[id] = _Span({"id": id, "class_type": class_type, "finished": False})

    def finish_node(self, id: str) -> None:
        if span := self._running.get(id):  # a cached node finishes without having started
            self._read_meters()
            span.end()
            span.labels["finished"] = True
            del self._running[id]

    def finish(self) -> Json:
        self._read_meters()
        for span in (self._whole, *self._running.values()):  # a node that failed or was interrupted never finishes
            span.end()
        for name, meter in self._meters.items():
            with excused(self.absent, name):
                facts = meter.close()
                self._whole.labels.update({} if name in self.absent else facts)
        nodes = [] if "nodes" in self.absent else [span.document(self.absent) for span in self._nodes.values()]
        return {**self._whole.document(self.absent), "nodes": nodes, "absent": self.absent}


class Recorder:
    """Written by ComfyUI's one worker thread. Others see a job only once it is whole."""

    def __init__(self) -> None:
        self.meters: dict[str, Callable[[], Meter]] = {}
        self.absent: dict[str, str] = {}
        """Why something cannot be measured in this launch."""
        self.finished: dict[str, Json] = {}
        self.running: Job | None = None

    @contextmanager
    def recording(self, prompt_id: str) -> Iterator[None]:
        self.running = job = Job(self.meters, self.absent)
        try:
            yield
        finally:
            self.running = None
            self.finished.pop(prompt_id, None)
            self.finished[prompt_id] = job.finish()
            if len(self.finished) > MAX_JOBS:
                del self.finished[next(iter(self.finished))]
