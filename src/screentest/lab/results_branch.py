"""The results branch: the store without its clips. Many write to it at once, and none may undo another's work."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import PurePosixPath

from screentest.errors import BadInput
from screentest.git.repository import SHALLOW, Mirror
from screentest.store.branch_records import Source, Stage, Summary
from screentest.store.files import atomically, safe_name, write_text
from screentest.store.records import Archive, Keys, MeterResults, Render, Versioned
from screentest.store.store import R, Store, experiment_path, parse_record, record_text

RESULTS_BRANCH = "results"
_MARK = "screentest.json"
_REPORT = r"experiments/[^/]+/(report\.\w+|summary\.json|measurements\.\w+|charts/[^/]+)"
_SHARED = re.compile(
    rf"(?!(.*/)?\.)({_REPORT}|renders/[^/]+/[^/]+/render\.json|(measurements|(branches|experiments)/[^/]+)/[^/]+\.json"
    r"|experiments/[^/]+/(pops|votes|history|sources)/.+)"
)
_PROGRESS = {"submitted": 0, "rendered": 1, "done": 3}


def _merged(path: str, sent: bytes, held: bytes) -> bytes:
    """Returns what a file becomes when the two sides differ."""

    def both(kind: type[R]) -> tuple[R, R]:
        return parse_record(sent, kind, path), parse_record(held, kind, path)

    name = PurePosixPath(path).name if "/sources/" not in path else ""
    if name == "render.json" and path.startswith("renders/"):
        new, old = (_PROGRESS.get(render.state, 2) for render in both(Render))
        return sent if new > old else held
    if path.startswith("branches/") or name == "source.json":
        newer, older = both(Stage) if path.startswith("branches/") else both(Source)
        return sent if newer.at >= older.at else held
    if name == "keys.json":
        return record_text(Keys(keys=sorted({key for each in both(Keys) for key in each.keys}))).encode()
    if path.startswith("measurements/meters-"):
        with suppress(BadInput):  # it is a cache, so a damaged one just gives way
            sent_results, held_results = both(MeterResults)
            return record_text(MeterResults(by_key=held_results.by_key | sent_results.by_key)).encode()
    if name == "immich.json":
        ours, theirs = both(Archive)
        if ours.web_url == theirs.web_url:
            united = {"files": theirs.files | ours.files, "album_id": ours.album_id or theirs.album_id}
            return record_text(ours.model_copy(update=united)).encode()
    return sent


def _knowledge(summary: Summary) -> tuple[datetime, bool]:
    return summary.as_of or datetime.min.replace(tzinfo=UTC), bool(summary.album_url)


class ResultsBranch:
    def __init__(self, mirror: Mirror, store: Store) -> None:
        self._mirror, self._store = mirror, store
        self.files: dict[str, str] = {}
        """This has the blob of each file on the branch, as last fetched."""
        self._agreed_path = mirror.folder / f"agreed-{safe_name(str(mirror.remote))}.json"
        self._agreed = json.loads(self._agreed_path.read_bytes()) if self._agreed_path.exists() else {}
        """Each file had this blob when both sides last agreed. A side that still has that one has no news."""

    def _agree(self, sent: Mapping[str, str], held: Mapping[str, str]) -> None:
        if news := (sent.items() & held.items()) - self._agreed.items():
            self._agreed.update(news)
            write_text(self._agreed_path, json.dumps(self._agreed))

    def _list(self, commit: str | None) -> None:
        files = self._mirror.files(commit)
        if commit and _MARK not in files:
            raise BadInput(f"{self._mirror.remote} has a branch {RESULTS_BRANCH} that is not screentest's. Rename it.")
        for content in self._mirror.read([files[_MARK]] if commit else []).values():
            parse_record(content, Versioned, f"{RESULTS_BRANCH}:{_MARK}")
        self.files = {path: blob for path, blob in files.items() if _SHARED.fullmatch(path)}

    def fetch(self) -> "ResultsBranch":
        self._list(self._mirror.fetch(RESULTS_BRANCH, SHALLOW))
        return self

    def records(self, pattern: str, kind: type[R]) -> list[R]:
        """They are read in place, without entering the store."""
        blobs = {path: blob for path, blob in self.files.items() if re.fullmatch(pattern, path)}
        contents = self._mirror.read(blobs.values())
        return [parse_record(contents[blob], kind, f"{RESULTS_BRANCH}:{path}") for path, blob in blobs.items()]

    def _local(self, paths: Iterable[str]) -> dict[str, str]:
        present = [path for path in paths if (self._store.root / path).is_file()]
        return dict(zip(present, self._mirror.add_blobs(self._store.root / path for path in present), strict=True))

    def _changes(self, sent: Mapping[str, str], held: Mapping[str, str]) -> dict[str, str]:
        """Returns the blobs that the receiving side must take. A report gives way only to one that knows as much."""
        changes = {path: blob for path, blob in sent.items() if held.get(path) != blob}
        clashes = [path for path in changes if path in held and path.endswith(".json")]
        contents = self._mirror.read(side[path] for path in clashes for side in (sent, held))
        behind = []
        for path in clashes:
            new, old = contents[sent[path]], contents[held[path]]
            if re.fullmatch(r"experiments/[^/]+/summary\.json", path):
                ours, theirs = (_knowledge(parse_record(each, Summary, path)) for each in (new, old))
                if ours < theirs:
                    behind.append(path.removesuffix("summary.json"))
            elif (merged := _merged(path, new, old)) != new:
                changes[path] = held[path] if merged == old else self._mirror.add_blob(merged)
        stale = {path for path in changes if path.startswith(tuple(behind)) and re.fullmatch(_REPORT, path)}
        stale |= {path for path in changes if path in held and sent[path] == self._agreed.get(path)}
        return {path: blob for path, blob in changes.items() if path not in stale and held.get(path) != blob}

    def pull_files(self, is_wanted: Callable[[str], bool]) -> None:
        wanted = {path: blob for path, blob in self.files.items() if is_wanted(path)}
        changes = self._changes(wanted, local := self._local(wanted))
        contents = self._mirror.read(changes.values())
        for path, blob in changes.items():
            with atomically(self._store.root / path) as scratch:
                scratch.write_bytes(contents[blob])
        self._agree(wanted, local | changes)

    def _belonging(self, keys: Collection[str]) -> Callable[[str], bool]:
        """Picks the measurements of these keys' clips, and the archives that may hold them."""
        renders = [render for key in keys for render in self._store.renders(key)]
        ids = {render.content_id for render in renders}
        archives = {f"{experiment_path(render.experiment)}/immich.json" for render in renders}
        return lambda path: path in archives or (path.startswith("measurements/") and path[-37:-5] in ids)

    def pull_keys(self, keys: Collection[str]) -> None:
        folders = {f"renders/{key}" for key in keys}
        self.pull_files(lambda path: path.rsplit("/", 2)[0] in folders)
        self.pull_files(self._belonging(keys))

    def pull(self, experiment: str) -> None:
        self.pull_files(lambda path: path.startswith(f"{experiment_path(experiment)}/"))
        self.pull_keys(self._store.keys(experiment))

    def _paths_of(self, experiment: str | None) -> list[str]:
        root = self._store.root
        folders = ("renders", "measurements", "experiments", "branches")
        every = (path.relative_to(root).as_posix() for folder in folders for path in (root / folder).rglob("*"))
        paths = list(filter(_SHARED.fullmatch, every))
        if experiment is None:
            return paths
        keys = self._store.keys(experiment)
        own, belongs = (
            ("branches/", f"{experiment_path(experiment)}/", *(f"renders/{k}/" for k in keys)),
            self._belonging(keys),
        )
        return [path for path in paths if path.startswith(own) or belongs(path)]

    def push(self, experiment: str | None = None) -> list[str]:
        """Sends one experiment, or the whole store. Returns the paths that changed."""
        local = self._local(self._paths_of(experiment))

        def change(commit: str | None) -> dict[str, str]:
            self._list(commit)
            changes = self._changes(local, self.files)
            return (
                changes | {_MARK: self._mirror.add_blob(record_text(Versioned()).encode())}
                if changes and not commit
                else changes
            )

        pushed = self._mirror.amend(RESULTS_BRANCH, change, "Add results", SHALLOW)
        self._agree(local, {**self.files, **pushed})
        return [path for path in pushed if path != _MARK]
