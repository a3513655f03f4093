"""Runs compilers, pip and NVIDIA's tools."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from screentest.errors import ServiceFailed
from screentest.masking import without_credentials

_UTF8 = {"PYTHONIOENCODING": "utf-8"}  # on Windows, Python writes to a pipe in cp1252, and fails on other scripts
_HAS_GROUPS = hasattr(os, "killpg")  # Windows has none
_SHOWN_LINES = 25
_ERROR = re.compile(r"\b(error|fatal|undefined reference|killed)\b", re.IGNORECASE)


def answer(*command: str | Path, timeout_s: float = 600) -> subprocess.CompletedProcess[str]:
    """A program that is absent or hangs answers as one that failed."""
    env = {**os.environ, **_UTF8, "LC_ALL": "C"}
    try:
        return subprocess.run(
            command, capture_output=True, encoding="utf-8", errors="replace", env=env, timeout=timeout_s
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 127, "", str(error))


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        if _HAS_GROUPS:
            os.killpg(process.pid, signal.SIGTERM)  # ninja passes this on, to compilers in groups of their own
        else:
            process.terminate()  # its children share our console, and so got the Ctrl-C too


def run(
    what: str, command: Sequence[str | Path], cwd: Path, env: Mapping[str, str] = {}, log: Path | None = None
) -> None:
    """If the program fails, the error quotes it. If we are interrupted, its children end too."""
    with log.open("ab+") if log else TemporaryFile() as output:
        start = output.tell()
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env={**os.environ, **_UTF8, **env},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0 if _HAS_GROUPS else None,
        )
        try:
            status = process.wait()
        except KeyboardInterrupt:
            _end(process)
            raise
        if not status:
            return
        output.seek(start)
        lines = [line[:400] for line in without_credentials(output.read().decode(errors="replace")).splitlines()]
    # The first error is the cause, and parallel jobs bury it.
    first = next((number for number, line in enumerate(lines) if _ERROR.search(line)), len(lines))
    shown = lines[max(0, min(first - 2, len(lines) - _SHOWN_LINES)) :][:_SHOWN_LINES]
    ending = f"was killed by signal {-status}" if status < 0 else "failed"
    where = f" The whole log is {log}." if log else ""
    raise ServiceFailed("\n  ".join([f"{what} {ending}.{where}", *filter(None, shown)]))
