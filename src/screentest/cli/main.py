"""The `screentest` command: its table of commands, and how it ends."""

import ctypes
import errno
import io
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, NoReturn

import typer

from screentest import __version__
from screentest.cli import branch, editors, experiments, files, host, keeping, lab, new, pipeline, results, review
from screentest.cli.crash import plain_words, record_crash
from screentest.cli.output import complain, print_json
from screentest.cli.progress import ProgressLines
from screentest.errors import BadInput, ScreentestError

_CRASHED, _INTERRUPTED, _PIPE_CLOSED = 70, 130, 141
_M_ARENA_MAX = -8  # from glibc's malloc.h

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(experiments.demo)
app.command()(lab.init)
app.command(cls=new.NewCommand)(new.new)
app.command()(files.diff)
app.command()(experiments.check)
app.command()(experiments.run)
app.command()(experiments.render)
app.command()(experiments.report)
app.command()(experiments.archive)
app.command()(review.review)
app.command()(experiments.pin)
app.command()(keeping.export)
app.command()(keeping.prune)
app.command()(files.analyze)
app.command()(files.compare)
app.command()(experiments.metrics)
app.command()(editors.schema)
app.command()(editors.completion)
app.command()(results.register)
app.command()(results.status)
app.command()(results.site)
app.add_typer(results.app, name="results")
app.add_typer(branch.app, name="branch")
app.add_typer(lab.app, name="lab")
app.add_typer(pipeline.app, name="pipeline")
app.add_typer(host.app, name="host")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"screentest {__version__}")
        raise typer.Exit


@app.callback()
def _screentest(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Did this change make my clips worse, and what did it buy me?"""


def _interrupt(*_: object) -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):  # a second signal must not cut the cancellation short
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _tell(problems: list[str]) -> None:
    with suppress(OSError):  # the status must get out though the output cannot
        complain("error", problems)
        if "--json" in sys.argv:
            print_json({"errors": problems})


def _unwrapped(error: BaseException) -> BaseException:
    """Typer and rich turn some errors into status 1, and pathlib turns a loop of links into a RuntimeError."""
    inner = error.__context__
    if isinstance(error, SystemExit) and isinstance(inner, typer.Abort):
        return inner.__context__ or inner
    if isinstance(error, SystemExit) and isinstance(inner, BrokenPipeError):
        return inner
    if isinstance(error, RuntimeError) and isinstance(inner, OSError) and inner.errno == errno.ELOOP:
        return inner
    return error


def _end(error: BaseException) -> NoReturn:
    """Status 1 says that a gate failed, so only a command may choose it."""
    match error:
        case KeyboardInterrupt() | SystemExit(code=130):
            _tell(["interrupted; what is finished is kept, and the same command goes on from here."])
            os._exit(_INTERRUPTED)  # without waiting for downloads: every write is atomic
        case SystemExit(code=0 | 2 | None) | SystemExit(__context__=typer.Exit()):
            raise error
        case SystemExit() if "_SCREENTEST_COMPLETE" in os.environ:
            problems, status = ["the shell is not known. Name it: screentest completion bash"], BadInput.exit_status
        case BrokenPipeError():
            os._exit(_PIPE_CLOSED)  # without a last flush, which would fail again
        case ScreentestError():
            problems, status = error.problems, error.exit_status
        case OSError():
            subject = error.filename or "A file could not be read or written"
            problems, status = [f"{subject}: {error.strerror or plain_words(error)}."], BadInput.exit_status
        case _:
            problems, status = [record_crash(error)], _CRASHED
    _tell(problems)
    sys.exit(status)


def _tune_process() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our arrays are small, so its threads would only spin
    # With a heap for each thread, freed frames strand in it and peak memory wanders by 15%.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)


def main(command: Callable[[], object] = partial(app, prog_name="screentest")) -> None:  # noqa: B008
    _tune_process()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.getLogger("screentest").addHandler(ProgressLines())
    logging.getLogger("screentest").setLevel(logging.INFO)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    try:
        command()
    except BaseException as error:
        _end(_unwrapped(error))
