"""A lab's repository, as the commands that share results reach it."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from screentest.errors import BadInput
from screentest.git.locks import LOCKS_BRANCH
from screentest.git.repository import FETCHED, Mirror, Remote, Repository
from screentest.lab.own_experiments import Found, own_experiments
from screentest.lab.results_branch import RESULTS_BRANCH
from screentest.settings import Settings
from screentest.store.store import Store


@dataclass(frozen=True)
class Branches:
    main: str
    tips: dict[str, str]
    own: dict[str, list[Found]]
    """Only the branches that have an experiment of their own are here."""


@dataclass(frozen=True)
class Lab:
    remote: Remote
    store: Store
    main_branch: str = "main"

    @cached_property
    def mirror(self) -> Mirror:
        return Mirror(self.store.root / "mirror.git", self.remote)

    def survey(self, *fetch_options: str) -> Branches:
        tips = self.mirror.fetch_all((RESULTS_BRANCH, LOCKS_BRANCH), *fetch_options)
        if not (main := tips.pop(self.main_branch, None)):
            raise BadInput(f"{self.remote} has no branch {self.main_branch}. Push it, or set SCREENTEST_MAIN_BRANCH.")
        return Branches(main, tips, own_experiments(self.mirror, tips, main))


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
    remote = Remote(str(Path(url).resolve()) if os.path.isdir(url) else url, settings.get("git_key") or "")  # noqa: PTH112
    return Lab(remote, settings.open_store(), settings.get("main_branch") or default or "main")
