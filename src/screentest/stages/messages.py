"""What people are told when a run ends, or is stuck."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from screentest.errors import BadInput, ScreentestError
from screentest.experiment.experiment import folder_at
from screentest.notify import Kind, send_beside
from screentest.report.headline import Tone, headline
from screentest.report.outcome import Outcome
from screentest.settings import Settings

_KINDS: dict[Tone, Kind] = {"good": "success", "unsure": "info", "bad": "warning"}
_MOST_PROBLEMS = 3
_STUCK_AFTER_S = 1800.0
_GONE_AFTER_S = 60.0  # a host that restarts is back by then


class Message(NamedTuple):
    """Its fields are the arguments of `notify.send`, after the URLs."""

    title: str
    lines: list[str]
    links: dict[str, str | None]
    kind: Kind


def _first(problems: list[str]) -> list[str]:
    more = len(problems) - _MOST_PROBLEMS
    return [*problems[:_MOST_PROBLEMS], *[f"And {more} more."] * (more > 0)]


def message_of(outcome: Outcome) -> Message:
    analysis, kind = outcome.analysis, _KINDS["unsure"]
    if outcome.report:
        found = headline(analysis)
        short, lines, kind = found.short, [found.sentence], _KINDS[found.tone]
    else:
        done = sum(render.state == "done" for render in analysis.renders)
        short, lines = "Rendered", [f"Finished renders: {done}. For the verdict, run `screentest report`."]
    if outcome.run_failures:
        short = "The run failed"
    elif outcome.archive_problems:
        short = f"{short}, but the archive failed"
    lines += _first([*outcome.failures, *analysis.failed_gates])
    lines += ["This was a rehearsal: no model ran."] * analysis.rehearsal
    links = {"Report": outcome.report.absolute().as_uri() if outcome.report else None}
    kind = "failure" if outcome.failures else "warning" if analysis.breaches else kind
    return Message(f"{analysis.name}: {short}", lines, {**links, "Album": outcome.archive.album_url}, kind)


def message_of_error(name: str, error: Exception) -> Message:
    """Only our own errors are quoted: any other may hold a secret."""
    if isinstance(error, ScreentestError):
        return Message(f"{name}: The run failed", _first(error.problems), {}, "failure")
    if isinstance(error, OSError) and error.strerror:
        return Message(f"{name}: The run failed", [f"A file could not be used: {error.strerror}."], {}, "failure")
    what = f"screentest met an error that it did not foresee ({type(error).__name__}). Finished renders are kept."
    return Message(f"{name}: The run crashed", [what], {}, "failure")


def telling_the_end(path: Path, settings: Settings, work: Callable[[], Outcome]) -> Outcome:
    """Whoever interrupts a run knows of it, so that end is not told."""
    urls = None
    with suppress(BadInput):  # the run's own check names this among all the problems
        urls = settings.get("notify")
    try:
        outcome = work()
    except Exception as error:
        send_beside(urls, *message_of_error(Path(os.path.realpath(folder_at(path))).name, error))
        raise
    if urls:
        send_beside(urls, *message_of(outcome))
    return outcome


def stuck_after_s(settings: Settings) -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(settings.get("stuck_after_s") or _STUCK_AFTER_S)) < math.inf:
            return seconds
    raise BadInput("SCREENTEST_STUCK_AFTER_S, or `stuck_after_s`, must be a number of seconds above 0.")


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} minutes"


class StuckAlarm:
    """It goes off once, and not again until a render has ended."""

    def __init__(self, name: str, settings: Settings) -> None:
        self._name, self._urls, self._limit_s = name, settings.get("notify"), stuck_after_s(settings)
        self._gone_after_s = min(_GONE_AFTER_S, self._limit_s)
        self._is_told, self._longest_s = False, 0.0

    def _tell(self, *lines: str) -> None:
        if not self._is_told:
            self._is_told = True
            send_beside(self._urls, f"{self._name}: The run is stuck", lines, kind="warning")

    def host_is_silent(self, seconds: float, limit_s: float, why: str) -> None:
        if seconds >= self._gone_after_s:
            self._tell(why, f"That began {_duration(seconds)} ago. The run waits for {_duration(limit_s)} in all.")

    def job_is_quiet(self, seconds: float, what: str) -> None:
        self._longest_s = max(self._longest_s, seconds)
        if seconds >= self._limit_s:
            advice = "It may hang, or wait behind other jobs on the host. The run goes on waiting."
            self._tell(f"{what} has shown no progress for {_duration(seconds)}.", advice)

    def render_has_ended(self) -> None:
        """A pause that came to an end may be usual for this workflow, and must not be told at every render."""
        self._is_told, self._limit_s = False, max(self._limit_s, 2 * self._longest_s)
