"""Keeps a schedule's agenda up with the renders, measuring beside them where that spoils no time."""

import io
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from screentest.analysis.schedule.agenda import Agenda
from screentest.analysis.schedule.choose import first_agenda
from screentest.measure.meter import Bench, FrameMeter
from screentest.measure.registry import Registry
from screentest.report.verdicts import so_far
from screentest.stages.analysing import analysed, bench_for
from screentest.stages.gather import gather
from screentest.stages.preflight import Preflight, Rendered


@dataclass(frozen=True)
class Outlook:
    agenda: Agenda
    claims: Sequence[str] = ()
    """Each tells how one stands."""


def outlook_of(preflight: Preflight, bench: Bench) -> Outlook:
    analysis = analysed(preflight, gather(Rendered(preflight)), bench)
    assert analysis.agenda
    return Outlook(analysis.agenda, list(so_far(analysis)))


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """A frame meter may hold a decoder's state, and is made anew for each clip in any case."""
        return (type(value), ()) if isinstance(value, FrameMeter) else NotImplemented


class _Process:
    """A thread would hold Python's lock just when the host's events must be timed, and could not be given less CPU."""

    def __init__(self, preflight: Preflight) -> None:
        _Pickler(pickled := io.BytesIO()).dump(preflight)
        self._first = pickled.getvalue()
        # With -P the working folder, which may be a branch's, is not searched for modules.
        command, pipe = [sys.executable, "-P", "-m", "screentest.stages.measuring_process"], subprocess.PIPE
        idle = getattr(subprocess, "IDLE_PRIORITY_CLASS", 0)
        self._child = subprocess.Popen(command, stdin=pipe, stdout=pipe, creationflags=idle)

    def outlook(self) -> Outlook | None:
        """Returns None if it has failed. Measuring in the run's own process then shows why."""
        assert self._child.stdin
        assert self._child.stdout
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            self._child.stdin.write(self._first + b"\n")
            self._child.stdin.flush()
            self._first = b""
            found: Outlook = pickle.load(self._child.stdout)
            return found
        return None

    def close(self) -> None:
        self._child.kill()
        self._child.wait()


def _deciding(preflight: Preflight) -> Registry:
    """A lab's own command that fails is tried anew at each look, so only those that decide something are run."""
    judged, registry = preflight.judged_metrics, preflight.registry
    idle = [meter for meter in registry.meters if any(m.kind == "own" and m not in judged for m in meter.metrics)]
    return Registry((meter for meter in registry.meters if meter not in idle), registry.perception)


class Lookout:
    def __init__(self, preflight: Preflight, downloaded: Callable[[], Callable[[], None]]) -> None:
        """`downloaded` returns a function that waits for the downloads that have begun."""
        redone = replace(preflight.plan.redone, outdated=preflight.plan.redone.disowned)
        plan = replace(preflight.plan, redone=redone)
        self._preflight = replace(preflight, host=None, immich=None, registry=_deciding(preflight), plan=plan)
        self._bench, self._downloaded = bench_for(preflight), downloaded
        self._outlook = Outlook(first_agenda(preflight.experiment, preflight.groups, preflight.registry.metrics))
        # What the store held before counts as more than may go unmeasured.
        self._finished, self._measured = 2 if preflight.plan.reused or preflight.plan.stale else 0, 0
        self._thread = ThreadPoolExecutor(1)
        self._process: _Process | None = None
        self._pending: tuple[Future[Outlook | None], int] | None = None

    @property
    def is_measuring(self) -> bool:
        return self._pending is not None

    @property
    def behind(self) -> int:
        """So many finished pairs are not in the outlook yet."""
        return self._finished - self._measured

    def latest(self) -> Outlook:
        if self._pending and self._pending[0].done():
            self._collect()
        return self._outlook

    def add_pair(self, measures_beside: bool) -> None:
        self._finished += 1
        if measures_beside and self.latest() and not self._pending:
            self._begin()

    def _begin(self) -> None:
        process = self._process = self._process or _Process(self._preflight)
        wait = self._downloaded()

        def measure() -> Outlook | None:
            wait()
            return process.outlook()

        self._pending = self._thread.submit(measure), self._finished

    def _collect(self) -> None:
        assert self._pending
        (future, count), self._pending = self._pending, None
        if found := future.result():
            self._outlook, self._measured = found, count
            if self.behind:
                self._begin()
        else:
            self.wait()

    def wait(self) -> None:
        """Brings the outlook nearer to the renders."""
        if self._pending:
            self._collect()
        else:
            self._downloaded()()
            self._outlook, self._measured = outlook_of(self._preflight, self._bench), self._finished

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._thread.shutdown(wait=False, cancel_futures=True)
