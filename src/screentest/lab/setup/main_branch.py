"""Gets the lab's files onto the main branch. It commits nothing else, and pushes none of a person's own commits."""

from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from screentest.errors import BadInput
from screentest.git.repository import FETCHED, GitFailed, Remote, Repository

PROPOSAL = "screentest-setup"
_TRIES = 3


class MainBranch:
    def __init__(self, folder: Path, remote: Remote, name: str) -> None:
        self._git, self._remote, self.name = Repository(folder), remote, name

    def _reach(self, *arguments: str) -> str:
        with self._remote.environment() as env:
            return self._git.text(*arguments, env=env)

    def _fetch(self, branch: str) -> str | None:
        if not self._reach("ls-remote", "origin", f"refs/heads/{branch}"):
            return None
        self._reach("fetch", "-q", "origin", f"+refs/heads/{branch}:{FETCHED}{branch}")
        return self._git.commit_of(FETCHED + branch)

    def _here(self, names: Collection[Path]) -> dict[str, str]:
        present = [name.as_posix() for name in names if (self._git.folder / name).is_file()]
        return dict(zip(present, self._git.text("hash-object", "--", *present).split(), strict=True))

    def _catch_up(self, tip: str) -> None:
        """Git will not fast-forward over a new file, even an equal one, unless it is staged."""
        if self._git.ask("symbolic-ref", "--short", "HEAD") == self.name:
            new = self._git.files(tip).items() - self._git.files(self._git.commit_of("HEAD")).items()
            equal = new & self._here([Path(name) for name, _ in new]).items()
            self._git.ask("add", "-f", "--", *(name for name, _ in equal))
            self._git.ask("merge", "--ff-only", "-q", tip)

    def follow(self, names: Collection[Path]) -> str | None:
        """Returns main's commit. An old copy of one of these files would undo a colleague's change, so it refuses."""
        if not (tip := self._fetch(self.name)):
            if self._git.commit_of("HEAD"):
                raise BadInput(f"{self._remote} has no branch {self.name}. Push it: git push -u origin {self.name}")
            return None
        self._catch_up(tip)
        on_main, here = self._git.files(tip), self._here(names)
        known = self._git.files(self._git.ask("merge-base", "HEAD", tip))
        paths = (name.as_posix() for name in names)
        if newer := [path for path in paths if on_main.get(path) not in (known.get(path), here.get(path))]:
            raise BadInput(f"{self.name} has newer lab files: {', '.join(newer)}. Run: git pull origin {self.name}")
        return tip

    def _tree(self, tip: str | None, names: Collection[Path]) -> str:
        with TemporaryDirectory() as folder:
            env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
            self._git.run("read-tree", tip or "--empty", env=env)
            self._git.run("add", "-f", "--", *map(str, names), env=env)
            return self._git.text("write-tree", env=env)

    def _has_tree(self, commit: str | None, tree: str) -> bool:
        return bool(commit) and self._git.ask("rev-parse", f"{commit}^{{tree}}") == tree

    def publish(self, names: Collection[Path], if_missing: Collection[Path]) -> bool:
        """Returns False if main takes no push, and the files are on the branch PROPOSAL instead."""
        for _ in range(_TRIES):  # The register's job pushes to main too.
            tip = self.follow(names)
            on_main = self._git.files(tip)
            sent = [*names, *(name for name in if_missing if name.as_posix() not in on_main)]
            if self._has_tree(tip, tree := self._tree(tip, sent)):
                return True
            who, parents = self._git.identity(), ["-p", tip] if tip else []
            commit = self._git.text(*who, "commit-tree", *parents, "-m", "Set up the screentest lab", tree)
            try:
                self._reach("push", "-q", "origin", f"{commit}:refs/heads/{self.name}")
            except GitFailed:
                if self._fetch(self.name) == tip:
                    break
            else:
                self._catch_up(commit)
                return True
        if not self._has_tree(self._fetch(PROPOSAL), tree):
            self._reach("push", "-q", "--force", "origin", f"{commit}:refs/heads/{PROPOSAL}")
        return False
