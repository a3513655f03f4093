"""`screentest-resource check|in|out [DIR]`, which the image offers to Concourse as /opt/resource/*."""

import sys
from functools import partial
from pathlib import Path

from screentest.cli.main import main as run_command
from screentest.concourse.protocol import serve
from screentest.errors import BadInput
from screentest.lab import resource


def _answer() -> None:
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
