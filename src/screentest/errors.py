"""Errors that a user can act on. They print without a traceback and decide the exit status."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class ScreentestError(Exception):
    exit_status: int

    def __init__(self, *problems: str) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__("\n".join(self.problems))


class BadInput(ScreentestError):
    exit_status = 2


class ServiceFailed(ScreentestError):
    exit_status = 3


class Problems(list[str]):
    """Gathers problems, so that the user hears of all of them at once."""

    @contextmanager
    def gather(self) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            self.extend(error.problems)

    def raise_if_any(self) -> None:
        if self:
            raise BadInput(*self)


def suggestion(name: str, known: Iterable[str]) -> str:
    by_folded = {option.casefold(): option for option in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]}?" if close else ""
