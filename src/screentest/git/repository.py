"""Git's plumbing. Nothing here touches a person's work tree, and many objects are read by one process."""

import logging
import os
import random
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from screentest.errors import BadInput, ServiceFailed
from screentest.masking import without_credentials

log = logging.getLogger(__name__)
FETCHED = "refs/remotes/origin/"
OWN_REFS = "refs/screentest/"
SHALLOW = "--depth=1"
_NETWORK_TIMEOUT_S = 600
_PUSH_PATIENCE_S = 600
_OUTRUN = re.compile("fetch first|non-fast-forward|stale info")
_LOST_RACE = re.compile(rf"{_OUTRUN.pattern}|cannot lock|failed to (lock|update ref)|incorrect old|stale")
_NAME_CLASH = "exists; cannot create"  # as results/old does to results; waiting would not help
# A person's own settings must not change what we parse.
_SETTINGS = ("-c", "core.fsmonitor=false", "-c", "log.showSignature=false")
# Git must not mistake the checkout around a broken mirror for it, nor work on in it once the lock is free.
_MIRROR_SETTINGS = ("--git-dir=.", "-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false")
FETCH_OPTIONS = ("-q", "--no-tags", "--no-write-fetch-head")  # FETCH_HEAD would hold a token in the URL.
_NO_SUCH_BRANCH = "couldn't find remote ref"
OTHER_HOST = "the remote's SSH host key is not the known one. If its owner changed it, put the new one in host_key."
_SSH_OPTIONS = (
    "IdentitiesOnly=yes",
    "BatchMode=yes",
    "ConnectTimeout=30",
    "ServerAliveInterval=15",
)
HOST_KEY = re.compile(r"(ssh|ecdsa|sk)-[\w.@-]+ [A-Za-z0-9+/]{40,}={0,2}")
IDENTITY = {"user.name": "screentest", "user.email": "screentest@localhost"}


def without_password(url: str) -> str:
    """The user of an SSH address stays, since git needs it. That of a web address may be a token."""
    if url.lower().startswith(("http://", "https://")):
        return re.sub(r"(?<=://).*@|[?#].*", "", url)
    return re.sub(r"(://[^/:@]*):.*@|[?#][\w-]+=.*", lambda found: f"{found[1]}@" if found[1] else "", url)


class GitFailed(ServiceFailed):
    pass


class PushRefused(GitFailed):
    """The remote answered, and its rules forbid this push."""


@dataclass(frozen=True)
class Remote:
    url: str = field(repr=False)
    private_key: str = field(default="", repr=False)
    host_key: str = ""

    def __str__(self) -> str:
        return without_credentials(self.url)

    def _trust(self, folder: Path) -> list[str]:
        """Returns the options that make ssh believe the pinned key alone or, without one, the first that it sees."""
        if not self.host_key.strip():
            return ["StrictHostKeyChecking=accept-new"]
        if not (found := HOST_KEY.search(self.host_key)):
            raise BadInput("host_key is not an SSH key. Give the last two words of a line that ssh-keyscan prints.")
        (known := folder / "known_hosts").write_text(f"lab {found[0]}\n")
        files = [f'UserKnownHostsFile="{known}"', f"GlobalKnownHostsFile={os.devnull}"]
        return ["StrictHostKeyChecking=yes", "HostKeyAlias=lab", *files]

    def _sharing(self) -> list[str]:
        """A step runs git dozens of times, and a forge throttles connections. So these share one, where ssh can."""
        if os.name != "posix":
            return []
        return ["ControlMaster=auto", f"ControlPath={_socket_folder(self).name}/ssh", "ControlPersist=30"]

    @contextmanager
    def environment(self) -> Iterator[dict[str, str]]:
        """The key is on disk only while git runs, and never in the store."""
        if not (self.private_key.strip() or self.host_key.strip()):
            yield {}
            return
        with TemporaryDirectory() as folder:
            ssh = ["ssh", *(f"-o{option}" for option in self._trust(Path(folder)))]
            if self.private_key.strip():
                key = Path(folder) / "key"
                key.touch(0o600)
                key.write_text(self.private_key.replace("\r\n", "\n").strip() + "\n")
                ssh += ["-i", str(key), *(f"-o{option}" for option in (*_SSH_OPTIONS, *self._sharing()))]
            yield {"GIT_SSH_COMMAND": shlex.join(ssh), "GIT_TERMINAL_PROMPT": "0"}


@cache
def _socket_folder(remote: Remote) -> TemporaryDirectory[str]:
    """Each key has its own, or one would be let in on another's connection. A socket's path must be short."""
    return TemporaryDirectory(prefix="screentest-", dir="/tmp")


class Repository:
    def __init__(self, folder: Path, settings: Iterable[str] = ()) -> None:
        self.folder, self._settings = folder, (*_SETTINGS, *settings)

    def run(
        self, *arguments: str, stdin: str | bytes = b"", env: Mapping[str, str] = {}, timeout_s: float | None = None
    ) -> bytes:
        # A hook that calls us has these set for its own repository.
        inherited = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")}
        try:
            done = subprocess.run(
                ["git", "--no-optional-locks", "-C", str(self.folder), *self._settings, *arguments],
                input=os.fsencode(stdin),
                capture_output=True,
                env={**inherited, "LC_ALL": "C", **env},
                timeout=timeout_s,
            )
        except FileNotFoundError:
            raise GitFailed("git is not on the PATH. Install it.") from None
        except subprocess.TimeoutExpired:
            raise GitFailed(f"git {arguments[0]} did not end in {timeout_s} s.") from None
        # It calls an object that it cannot unpack missing, and exits with 0.
        if done.returncode or (arguments[0] == "cat-file" and b"error: " in done.stderr):
            said = " ".join(done.stderr.decode(errors="replace").split())
            if "Host key verification failed" in said:
                said = OTHER_HOST
            is_refusal = "[remote rejected]" in said and not _LOST_RACE.search(said)
            raise (PushRefused if is_refusal else GitFailed)(without_credentials(f"git {arguments[0]} failed: {said}"))
        return done.stdout

    def text(self, *arguments: str, stdin: str | bytes = b"", env: Mapping[str, str] = {}) -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin, env=env)).rstrip("\n")

    def ask(self, *arguments: str) -> str | None:
        """Returns None where git says no."""
        try:
            return self.text(*arguments)
        except GitFailed:
            return None

    def commit_of(self, *names: str) -> str | None:
        """Returns the commit of the first name that has one."""
        return next(filter(None, (self.ask("rev-parse", "--verify", "-q", f"{n}^{{commit}}") for n in names)), None)

    def files(self, commit: str | None, *paths: str) -> dict[str, str]:
        """The blob of each plain file, by path."""
        listing = self.text("ls-tree", "-rz", "--full-tree", commit, "--", *paths) if commit else ""
        entries = (entry.partition("\t") for entry in listing.split("\0") if entry.startswith("100"))
        return {path: facts.split()[2] for facts, _, path in entries}

    def read(self, names: Iterable[str]) -> dict[str, bytes]:
        """The bytes of each object that exists, named by id or as COMMIT:PATH."""
        asked = [name for name in dict.fromkeys(names) if "\n" not in name]
        stream = self.run("cat-file", "--batch", stdin="".join(f"{name}\n" for name in asked)) if asked else b""
        found, at = {}, 0
        for name in asked:
            end = stream.index(b"\n", at)
            size, at = stream[at:end].rpartition(b" ")[2], end + 1
            if size.isdigit():
                found[name], at = stream[at : at + int(size)], at + int(size) + 1
        return found

    def export(self, commit: str, folder: Path) -> None:
        folder.mkdir()
        self.run(f"--work-tree={folder}", "read-tree", "-u", "--reset", commit)

    def add_blobs(self, paths: Iterable[Path]) -> list[str]:
        lines = "".join(f"{path.absolute()}\n" for path in paths)
        return self.text("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=lines).split()

    def add_blob(self, content: bytes) -> str:
        return self.text("hash-object", "-w", "--no-filters", "--stdin", stdin=content)

    def identity(self) -> list[str]:
        """Returns the options that let git commit where no person has set a name."""
        return [] if self.ask("config", "user.email") else [w for k, v in IDENTITY.items() for w in ("-c", f"{k}={v}")]

    def commit(self, parent: str | None, blobs: Mapping[str, str], message: str) -> str:
        """`parent` with these files added or replaced, or removed where the blob is empty."""
        with TemporaryDirectory() as folder:
            env = {"GIT_INDEX_FILE": str(Path(folder) / "index")}
            self.run("read-tree", parent or "--empty", env=env)
            gone = "0 " + "0" * len(parent or "")
            entries = "".join(f"{'100644 ' + blob if blob else gone}\t{path}\0" for path, blob in blobs.items())
            self.run("update-index", "-z", "--index-info", stdin=entries, env=env)
            tree = self.text("write-tree", env=env)
        parents = ["-p", parent] if parent else []
        return self.text(*self.identity(), "commit-tree", "--no-gpg-sign", *parents, tree, stdin=message)


def checkout_around(folder: Path) -> Repository:
    if not (top := Repository(folder).ask("rev-parse", "--show-toplevel")):
        raise BadInput(f"{folder.resolve()} is not in a git checkout. Run this in the lab's repository.")
    return Repository(Path(top))


class Mirror(Repository):
    """A bare repository of our own that follows a remote. It is a cache: it may be deleted, and it mends itself.

    Git runs in it only under a lock that the system frees when its holder dies, so any lock of git's that is found
    there is stale.
    """

    def __init__(self, folder: Path, remote: Remote, timeout_s: float = _NETWORK_TIMEOUT_S) -> None:
        super().__init__(folder)
        self.timeout_s = timeout_s
        self.remote, self._git = remote, Repository(folder, _MIRROR_SETTINGS)
        self._fillings: dict[object, Callable[[], object]] = {}
        """These brought in the objects that callers may still name, and are repeated after a rebuild."""
        self._rebuilds = 0
        folder.parent.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder.with_name(f"{folder.name}.in-use"))
        with self._lock:
            self._clear_stale_locks()
            if not (folder.is_dir() and self._is_sound("--connectivity-only")):
                self._rebuild()

    def _clear_stale_locks(self) -> bool:
        stale = [path for path in self.folder.rglob("*.lock") if not path.is_dir()]
        for path in stale:
            path.unlink()
        return bool(stale)

    def _is_sound(self, *options: str) -> bool:
        return self._git.ask("fsck", "--no-dangling", "--no-progress", *options) is not None

    def _rebuild(self) -> None:
        """The notes that others keep here, as JSON files, stay."""
        if not self.folder.is_dir():
            self.folder.unlink(missing_ok=True)
            self.folder.mkdir()
        for path in self.folder.iterdir():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            elif path.suffix != ".json":
                path.unlink()
        self._git.run("init", "-q", "--bare", "--template=")
        self._rebuilds += 1
        for fill in self._fillings.values():
            fill()

    def _mending(self, action: Callable[[], bytes]) -> bytes:
        with self._lock:
            try:
                return action()
            except GitFailed as error:
                if not self._clear_stale_locks():
                    if _NO_SUCH_BRANCH in str(error) or _OUTRUN.search(str(error)) or self._is_sound():
                        raise
                    log.info("The cache %s is damaged, so it is built again.", self.folder)
                    self._rebuild()
                return action()

    def run(
        self, *arguments: str, stdin: str | bytes = b"", env: Mapping[str, str] = {}, timeout_s: float | None = None
    ) -> bytes:
        action = partial(self._git.run, *arguments, stdin=stdin, env=env, timeout_s=timeout_s)
        output = self._mending(action)
        if arguments[0] == "hash-object":
            self._fillings[stdin] = action
        return output

    def ask(self, *arguments: str) -> str | None:
        """A no is no sign of damage."""
        with self._lock:
            return self._git.ask(*arguments)

    def _named_remote(self, command: str) -> tuple[str, dict[str, str]]:
        """Returns what git is to call the remote, and the variables that tell it so."""
        return self.remote.url, {}

    def _reach(self, command: str, options: Iterable[str], *refs: str) -> str:
        def action() -> bytes:
            with self.remote.environment() as env:
                name, settings = self._named_remote(command)
                words = command, *options, "--", name, *refs
                return self._git.run(*words, env=env | settings, timeout_s=self.timeout_s)

        output = self._mending(action)
        if command == "fetch":
            self._fillings[refs] = action
        return os.fsdecode(output)

    def heads(self) -> dict[str, str]:
        """The remote's branches at this moment, with their commits."""
        lines = (line.split("\t") for line in self._reach("ls-remote", ["--heads"]).split("\n") if line)
        return {name.removeprefix("refs/heads/"): commit for commit, name in lines}

    def refs(self) -> dict[str, str]:
        """Returns the remote's branches and our own refs at this moment, by their full names."""
        listing = self._reach("ls-remote", ["--refs"], "refs/heads/*", f"{OWN_REFS}*")
        return {name: commit for commit, name in (line.split("\t") for line in listing.split("\n") if line)}

    def swap(self, ref: str, old: str | None, new: str | None) -> bool:
        """Moves one of the remote's refs, and says whether it was still at `old`. None is for a ref that is absent."""
        try:
            self._reach("push", ["-q", f"--force-with-lease={ref}:{old or ''}"], f"{new or ''}:{ref}")
        except GitFailed as error:
            if _LOST_RACE.search(str(error)):
                return False
            raise
        return True

    def fetched(self, but: Collection[str] = ()) -> dict[str, str]:
        """Returns the commit of each branch, as it was last fetched."""
        lines = self.text("for-each-ref", "--format=%(refname:lstrip=3) %(objectname)", FETCHED).split("\n")
        return {name: commit for name, _, commit in (line.partition(" ") for line in lines if line) if name not in but}

    def fetch_all(self, but: Collection[str], *options: str) -> dict[str, str]:
        """The commit of each branch."""
        refspecs = f"+refs/heads/*:{FETCHED}*", *(f"^refs/heads/{name}" for name in but)
        self._reach("fetch", [*FETCH_OPTIONS, "--prune", *options], *refspecs)
        return self.fetched(but)

    def catch_up(self, branch: str, refs: Mapping[str, str]) -> str | None:
        """Does as `fetch`, but spares the connection if `refs` show that there is nothing new."""
        commit = refs.get(f"refs/heads/{branch}")
        return commit if commit in (None, self.commit_of(FETCHED + branch)) else self.fetch(branch)

    def fetch(self, branch: str, *options: str) -> str | None:
        """The branch's commit, or None if the remote has no such branch."""
        try:
            self._reach("fetch", [*FETCH_OPTIONS, *options], f"+refs/heads/{branch}:{FETCHED}{branch}")
        except GitFailed as error:
            if _NO_SUCH_BRANCH in str(error):
                return None
            raise
        return self.text("rev-parse", "--verify", f"{FETCHED}{branch}^{{commit}}")

    def check_push(self, branch: str) -> None:
        """Servers refuse a read-only key before any object is sent, so a dry run tells."""
        self._reach("push", ["-q", "--dry-run", "--force"], f"{self.commit(None, {}, 'probe')}:refs/heads/{branch}")

    def amend(
        self, branch: str, change: Callable[[str | None], Mapping[str, str]], message: str, *fetch_options: str
    ) -> Mapping[str, str]:
        """Push the blobs that `change` gives for the branch's newest commit, asking again if another pushed first."""
        deadline, pause_s = time.monotonic() + _PUSH_PATIENCE_S, 3.0
        while True:
            parent, rebuilds = self.fetch(branch, *fetch_options), self._rebuilds
            if not (blobs := change(parent)):
                return blobs
            try:
                self._reach("push", ["-q"], f"{self.commit(parent, blobs, message)}:refs/heads/{branch}")
            except GitFailed as error:
                if rebuilds != self._rebuilds and time.monotonic() < deadline:  # The commit went with the old mirror.
                    continue
                was_outrun = _LOST_RACE.search(str(error)) or self.heads().get(branch) != parent
                if not was_outrun or _NAME_CLASH in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(random.uniform(0, pause_s))
                pause_s = min(pause_s * 2, 12)
            else:
                return blobs
