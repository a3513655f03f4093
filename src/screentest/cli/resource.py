"""`screentest-resource check|in|out [DIR]`, which the image offers to Concourse as /opt/resource/*."""

import sys
from functools import partial
from pathlib import Path

from screentest.cli.main import main as run_command
from screentest.errors import BadInput


def _answer() -> None:
    # Here, so that an error in an import is reported like any other.
    from screentest.concourse.protocol import serve
    from screentest.lab import resource

    match sys.argv[1:]:
        case ["check"]:
            serve(resource.check)
        case ["in", folder]:
            serve(partial(resource.get, folder=Path(folder)))
        case ["out", folder]:
            serve(partial(resource.put, folder=Path(folder)))
        case _:
            raise BadInput("Usage: screentest-resource check | in DIR | out DIR, with Concourse's request on stdin.")


def main() -> None:
    run_command(_answer)
