"""A mirror of a branch's newest commit that fetches only the folders that are asked for."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePosixPath

from screentest.git.repository import FETCH_OPTIONS, IDENTITY, SHALLOW, GitFailed, Mirror

_NOTHING_BELOW = "--filter=tree:0"  # GitHub allows no other depth.
_NO_PARTS = re.compile("unadvertised object|not our ref|filter.*not (supported|allowed)")
_MADE = "refs/made"


def _quoted(path: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"'


class PartialMirror(Mirror):
    """Git is told that objects may be missing only while it fetches or checks, or it would ask for them one by one.

    A remote that serves no parts gives the whole commit.
    """

    _branch, _serves_parts = "", True

    def _partial_settings(self) -> dict[str, str]:
        settings = {
            "remote.lab.url": self.remote.url,
            "remote.lab.promisor": "true",
            "remote.lab.partialclonefilter": "tree:0",
            "maintenance.auto": "false",
            # The remote would take a commit that is here to mean that all its files are.
            "fetch.negotiationAlgorithm": "noop",
        }
        variables = {"GIT_CONFIG_COUNT": str(len(settings))}
        for place, (key, value) in enumerate(settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{place}": key, f"GIT_CONFIG_VALUE_{place}": value}
        return variables

    def _named_remote(self, command: str) -> tuple[str, dict[str, str]]:
        return ("lab", self._partial_settings()) if command == "fetch" else super()._named_remote(command)

    def _is_sound(self, *options: str) -> bool:
        try:
            self._git.run("fsck", "--no-dangling", "--no-progress", *options, env=self._partial_settings())
        except GitFailed:
            return False
        return True

    def _fetch_whole(self, refusal: GitFailed) -> str | None:
        if not (self._serves_parts and _NO_PARTS.search(str(refusal))):
            raise refusal
        self._serves_parts = False
        return super().fetch(self._branch, SHALLOW, "--no-filter", "--refetch")

    def fetch(self, branch: str, *options: str) -> str | None:
        self._branch = branch
        try:
            return super().fetch(branch, SHALLOW, _NOTHING_BELOW if self._serves_parts else "--no-filter")
        except GitFailed as error:
            return self._fetch_whole(error)

    def _missing(self, ids: Iterable[str]) -> list[str]:
        stdin = "".join(f"{id}\n" for id in ids)
        lines = self.text("cat-file", "--batch-check", stdin=stdin).split("\n") if stdin else []
        return [line.removesuffix(" missing") for line in lines if line.endswith(" missing")]

    def _bring(self, ids: Collection[str], depth: str) -> None:
        if not ids:
            return
        try:
            self._reach("fetch", [*FETCH_OPTIONS, depth], *sorted(set(ids)))
        except GitFailed as error:
            self._fetch_whole(error)

    def _entries(self, commit: str, paths: Collection[str]) -> dict[str, tuple[str, str]]:
        """Returns the type and id of each path, or of all that is in one that ends in a slash."""
        listing = self.text("ls-tree", "-z", "--full-tree", commit, "--", *paths) if paths else ""
        entries = (entry.partition("\t") for entry in listing.split("\0") if entry)
        return {path: (facts.split()[1], facts.split()[2]) for facts, _, path in entries}

    def _open(self, commit: str, folders: Collection[str]) -> None:
        """Brings the lists of these folders and of those above them, a level at a time."""
        root = self.text("cat-file", "commit", commit).split()[1]
        self._bring(self._missing([root]), _NOTHING_BELOW)
        paths = [PurePosixPath(folder).parts for folder in folders]
        for depth in range(1, max(map(len, paths), default=0) + 1):
            level = self._entries(commit, {"/".join(parts[:depth]) for parts in paths if len(parts) >= depth})
            self._bring(self._missing(id for _, id in level.values()), _NOTHING_BELOW)

    def children(self, commit: str | None, folder: str = "") -> dict[str, str]:
        """Returns the id of each file and folder in it, by path, and fetches none of them."""
        if not commit:
            return {}
        self._open(commit, [folder])
        return {path: id for path, (_, id) in self._entries(commit, [f"{folder}/" if folder else "."]).items()}

    def files(self, commit: str | None, *paths: str) -> dict[str, str]:
        if not commit:
            return {}
        self._open(commit, {str(PurePosixPath(path).parent) for path in paths})
        ids = [id for _, id in self._entries(commit, paths or ["."]).values()]
        missing = self._missing(ids)
        held = "".join(f"{id}\n" for id in ids if id not in missing)
        below = self.text("rev-list", "--objects", "--missing=print", "--stdin", stdin=held) if held else ""
        self._bring([*missing, *re.findall(r"(?m)^\?(\w+)$", below)], "--no-filter")
        return super().files(commit, *paths)

    def read(self, names: Iterable[str]) -> dict[str, bytes]:
        """Each is the id of a file."""
        self._bring(self._missing(names := list(names)), "--no-filter")
        return super().read(names)

    def commit(self, parent: str | None, blobs: Mapping[str, str], message: str) -> str:
        """An index would need every folder, but fast-import opens only those that change."""
        if not parent:
            return super().commit(parent, blobs, message)
        self._open(parent, {str(PurePosixPath(path).parent) for path in blobs})
        lines = [
            f"commit {_MADE}",
            f"committer {IDENTITY['user.name']} <{IDENTITY['user.email']}> now",
            f"data {len(message.encode())}\n{message}",
            f"from {parent}",
            *(f"M 100644 {blob} {_quoted(path)}" if blob else f"D {_quoted(path)}" for path, blob in blobs.items()),
        ]
        self.run("fast-import", "--quiet", "--force", "--date-format=now", stdin="\n".join(lines) + "\n")
        return self.text("rev-parse", _MADE)
