"""The `screentest` command: its table of commands, and how it ends."""

import ctypes
import io
import logging
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from typing import Annotated, NoReturn

import typer

from screentest import __version__
from screentest.cli import branch, experiments, files, host, pipeline, results, review
from screentest.cli.output import ProgressLines, complain, print_json
from screentest.errors import BadInput, ScreentestError

_INTERRUPTED = 130
_M_ARENA_MAX = -8  # from glibc's malloc.h

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(experiments.demo)
app.command()(pipeline.init)
app.command()(experiments.new)
app.command()(files.diff)
app.command()(experiments.check)
app.command()(experiments.run)
app.command()(experiments.render)
app.command()(experiments.report)
app.command()(experiments.archive)
app.command()(review.review)
app.command()(experiments.pin)
app.command()(files.analyze)
app.command()(files.compare)
app.command()(experiments.metrics)
app.command()(results.register)
app.command()(results.status)
app.add_typer(results.app, name="results")
app.add_typer(branch.app, name="branch")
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
    complain("error", problems)
    if "--json" in sys.argv:
        print_json({"errors": problems})


def _fail(error: ScreentestError) -> NoReturn:
    _tell(error.problems)
    sys.exit(error.exit_status)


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
    except ScreentestError as error:
        _fail(error)
    except OSError as error:
        _fail(BadInput(f"{error.filename or 'A file could not be read or written'}: {error.strerror or error}."))
    except (SystemExit, KeyboardInterrupt) as exit:
        if isinstance(exit, SystemExit) and exit.code != _INTERRUPTED:
            raise
        _tell(["interrupted; what is finished is kept, and the same command goes on from here."])
        os._exit(_INTERRUPTED)  # without waiting for downloads: every write is atomic
