"""The process that measures beside the renders. It answers each line on its input with an outlook."""

import os
import pickle
import sys
from contextlib import suppress

from screentest.errors import ScreentestError
from screentest.stages.analysing import bench_for
from screentest.stages.outlook import outlook_of

_LOWEST_PRIORITY = 19


def _serve() -> None:
    if hasattr(os, "nice"):
        os.nice(_LOWEST_PRIORITY)
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library that prints must not garble an answer
    preflight = pickle.load(sys.stdin.buffer)
    bench = bench_for(preflight)
    while sys.stdin.buffer.readline():
        pickle.dump(outlook_of(preflight, bench), answers)
        answers.flush()


if __name__ == "__main__":
    with suppress(
        ScreentestError, OSError, EOFError, KeyboardInterrupt
    ):  # the run meets the same error, and tells of it
        _serve()
