"""Which of two commits is the later, by git's history and by no clock."""

from collections.abc import Callable, Collection
from functools import cached_property

from screentest.git.repository import FETCHED, Mirror, Repository


class Lineage:
    def __init__(self, mirror: Mirror, checkout: Repository, but: Collection[str]) -> None:
        """The checkout knows the commits that are not pushed yet. The branches `but` are not fetched."""
        self._mirror, self._checkout, self._but = mirror, checkout, but

    @cached_property
    def _fetched(self) -> Mirror:
        self._mirror.fetch_all(self._but)
        return self._mirror

    def _is_pushed(self, commit: str) -> bool:
        return bool(self._fetched.ask("for-each-ref", "--count=1", "--contains", commit, FETCHED))

    def _is_alive(self, commit: str) -> bool:
        """A commit that was amended or reset away is not."""
        return self._is_pushed(commit) or _leads_to(self._checkout, commit, "HEAD")

    def order(self, one: str, other: str) -> int:
        """Returns 1 if `one` is the later, -1 if `other` is, and 0 if neither is."""

        def descends(commit: str) -> bool:
            ancestor = other if commit == one else one
            return any(_leads_to(repository, ancestor, commit) for repository in (self._fetched, self._checkout))

        tests: tuple[Callable[[str], bool], ...] = (self._is_alive, descends, self._is_pushed) if one != other else ()
        return next(filter(None, (test(one) - test(other) for test in tests)), 0)


def _leads_to(repository: Repository, ancestor: str, commit: str) -> bool:
    return repository.ask("merge-base", "--is-ancestor", ancestor, commit) is not None
