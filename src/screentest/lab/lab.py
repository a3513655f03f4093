"""A lab's repository, as the commands that share results reach it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from screentest.errors import BadInput
from screentest.git.partial_mirror import PartialMirror
from screentest.git.repository import FETCHED, Mirror, Remote, Repository
from screentest.lab.inheritance import Sources, without_inherited
from screentest.lab.own_experiments import Found, own_experiments
from screentest.lab.results_branch import OWN_BRANCHES, ResultsBranch
from screentest.settings import Settings
from screentest.store.store import Store

TREES_ONLY = "--filter=blob:none"


@dataclass(frozen=True)
class Branches:
    main: str
    tips: dict[str, str]
    own: dict[str, list[Found]]
    """Only the branches that have an experiment of their own are here."""
    changed: dict[str, list[Found]]
    """These differ from main's, though they may come from another branch."""


@dataclass(frozen=True)
class Lab:
    remote: Remote
    store: Store
    main_branch: str = "main"

    @cached_property
    def mirror(self) -> Mirror:
        return Mirror(self.store.root / "mirror.git", self.remote)

    @cached_property
    def part(self) -> PartialMirror:
        return PartialMirror(self.store.root / "results.git", self.remote)

    def results_in_part(self) -> ResultsBranch:
        """A stage of one branch uses this, so that what it fetches does not grow with the others' results."""
        return ResultsBranch(self.mirror, self.store, self.part)

    def survey(self, sources: Sources, *fetch_options: str, tips: Mapping[str, str] | None = None) -> Branches:
        """`tips` are the branches' commits, if the mirror is known to have them."""
        options = () if self.remote.url.startswith("/") else fetch_options  # Git cannot fetch part of a plain path.
        tips = dict(self.mirror.fetch_all(OWN_BRANCHES, *options) if tips is None else tips)
        if not (main := tips.pop(self.main_branch, None)):
            raise BadInput(f"{self.remote} has no branch {self.main_branch}. Push it, or set SCREENTEST_MAIN_BRANCH.")
        changed = own_experiments(self.mirror, tips, main)
        return Branches(main, tips, without_inherited(self.mirror, main, tips, changed, sources), changed)


def open_lab(settings: Settings) -> Lab:
    """The repository is a URL or a remote's name. Without one it is the checkout's origin, or else the checkout."""
    here = Repository(Path())
    asked = settings.get("repository")
    url = here.ask("remote", "get-url", "--", asked or "origin") or asked or here.ask("rev-parse", "--show-toplevel")
    if not url:
        raise BadInput("This is not a git checkout. Run this in the lab's repository, or pass --repository URL.")
    default = (here.ask("symbolic-ref", f"{FETCHED}HEAD") or "").removeprefix(FETCHED)
    if not default and not here.commit_of("main", f"{FETCHED}main") and here.commit_of("master", f"{FETCHED}master"):
        default = "master"
    url = str(Path(url).resolve()) if os.path.isdir(url) else url  # noqa: PTH112
    remote = Remote(url, settings.get("git_key") or "", settings.get("host_key") or "")
    return Lab(remote, settings.open_store(), settings.get("main_branch") or default or "main")
