"""Searches for users' patterns within a time limit.

`re` cannot be stopped, and the engines that can read some patterns differently. So it runs in a child process.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from screentest.errors import BadInput

_LIMIT_S = 5
# The watchdog of faulthandler is a thread in C, so it ends a search that holds the interpreter, on any system.
_SEARCHER = """
import faulthandler, json, re, sys
for request in sys.stdin:
    pattern, lines, limit_s = json.loads(request)
    faulthandler.dump_traceback_later(limit_s, exit=True)
    matches = [(line, match) for line in lines for match in re.finditer(pattern, line)]
    faulthandler.cancel_dump_traceback_later()
    found = [matches[0][0], next(filter(None, matches[-1][1].groups()), matches[-1][1][0])] if matches else None
    print(json.dumps(found), flush=True)
"""
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Matches:
    first_line: str
    last_match: str
    """This is its first group, if it has one."""


@cache
def _searcher(_process_id: int) -> "subprocess.Popen[bytes]":
    """One serves all searches of a process, and ends with it, when its input closes."""
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [sys.executable, "-IS", "-c", _SEARCHER], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
    )


def _ask(request: object) -> bytes:
    if _searcher(os.getpid()).poll() is not None:  # a Ctrl-C that the caller survived reaches it too
        _searcher.cache_clear()
    searcher, reply = _searcher(os.getpid()), b""
    assert searcher.stdin
    assert searcher.stdout
    try:
        searcher.stdin.write(json.dumps(request).encode() + b"\n")
        searcher.stdin.flush()
        reply = searcher.stdout.readline()
    finally:
        if not reply:  # a late reply would be taken for that of the next search
            _searcher.cache_clear()
            with suppress(OSError), searcher:
                searcher.kill()
    return reply


def search(pattern: str, lines: Sequence[str]) -> Matches | None:
    with _one_at_a_time:
        reply = _ask([pattern, lines, _LIMIT_S])
    if not reply:
        raise BadInput(
            f"EXPERIMENT.md: the pattern '{pattern}' was stopped after {_LIMIT_S} s on one job's log. Simplify it: "
            "a repeat inside a repeat, as in (a+)+, can take for ever. Finished renders are kept."
        )
    found = json.loads(reply)
    return Matches(*found) if found else None
