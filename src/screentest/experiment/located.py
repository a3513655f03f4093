"""Says where in a page or a file a problem lies."""

from collections.abc import Iterator
from contextlib import contextmanager

from screentest.errors import BadInput


@contextmanager
def about(where: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(*(f"{where}: {problem}" for problem in error.problems)) from error
