"""The results branch: the store without its clips. Many write to it at once, and none may undo another's work."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

from screentest.errors import BadInput
from screentest.git.lineage import Lineage
from screentest.git.locks import LOCKS_BRANCH
from screentest.git.partial_mirror import PartialMirror
from screentest.git.repository import SHALLOW, Mirror, Repository
from screentest.lab.masked_files import MaskedFiles
from screentest.lab.precedence import why_behind
from screentest.lab.shared_files import MARK, REPORT, SHARED, Damage, folder_of, kind_of, merged
from screentest.lab.shared_records import BlobNote, Blobs, SharedRecords
from screentest.store.branch_records import Refutations, Source, Stage, Summary
from screentest.store.files import atomically, safe_name
from screentest.store.records import Entry, Keys, Render, Versioned, now
from screentest.store.store import R, Store, experiment_path, record_text, stage_path

log = logging.getLogger(__name__)
RESULTS_BRANCH = "results"
SITE_BRANCH = "screentest-site"
OWN_BRANCHES = (RESULTS_BRANCH, LOCKS_BRANCH, SITE_BRANCH)


def branch_folder(branch: str) -> str:
    return folder_of(stage_path(branch, "plan"))


def after(times: Iterable[datetime]) -> datetime:
    """Returns the present, or a moment after these if a clock was ahead."""
    return max([now(), *(time + timedelta(microseconds=1) for time in times)])


class ResultsBranch:
    def __init__(self, mirror: Mirror, store: Store, part: PartialMirror | None = None) -> None:
        """With `part`, only the folders that are pulled, pushed or named are fetched and listed."""
        self._branches, self._part, self._mirror, self._store = mirror, part, part or mirror, store
        self._records, self._masked = SharedRecords(self._mirror), MaskedFiles(self._mirror, store)
        self._lineage = Lineage(mirror, Repository(Path()), but=OWN_BRANCHES)
        self._commit: str | None = None
        self._scope = {MARK}
        self.files: dict[str, str] = {}
        """This has the blob of each file on the branch, as last fetched."""
        self._has_mark = False
        self._agreed = BlobNote(mirror.folder / f"agreed-{safe_name(str(mirror.remote))}.json")
        """Each file had this blob when both sides last agreed. A side that still has that one has no news."""
        self.unsent: list[str] = []
        """These paths of the store were damaged at the last push."""
        self.held_back: list[str] = []
        """These say what else the last push left out, and why, or what a report that it sent lacks."""

    def _list(self, commit: str | None) -> None:
        self._commit, files = commit, self._mirror.files(commit, *(self._scope if self._part else ()))
        if commit and MARK not in files:
            raise BadInput(f"{self._mirror.remote} has a branch {RESULTS_BRANCH} that is not screentest's. Rename it.")
        damage = self._records.damage({MARK: files[MARK]} if commit else {}).get(MARK)
        if damage and damage.newer_format:
            raise BadInput(str(damage))
        if damage:
            log.warning("warning: %s:%s is damaged. The next push mends it.", RESULTS_BRANCH, MARK)
        self._has_mark = bool(commit) and not damage
        self.files = {path: blob for path, blob in files.items() if SHARED.fullmatch(path)}

    def fetch(self, *folders: str) -> "ResultsBranch":
        return self.at(self._mirror.fetch(RESULTS_BRANCH, SHALLOW), *folders)

    def at(self, commit: str | None, *folders: str) -> "ResultsBranch":
        self._scope.update(folders)
        self._list(commit)
        return self

    def _include(self, folders: Iterable[str]) -> None:
        if self._part and (new := set(folders) - self._scope):
            self.at(self._commit, *new)

    def _paths_in(self, folder: str) -> Iterable[str]:
        return self._part.children(self._commit, folder) if self._part else ()

    def sources(self, names: Iterable[str] | None = None) -> dict[str, Source]:
        """Returns them by name: at least those of `names`, or without any, all."""
        folders = self._paths_in("experiments") if names is None else map(experiment_path, names)
        self._include(f"{folder}/source.json" for folder in folders)
        return {source.name: source for source in self.records(Source).values()}

    def stages(self) -> dict[str, dict[str, Stage]]:
        """Returns them by branch and name."""
        found: dict[str, dict[str, Stage]] = {}
        for stage in self.records(Stage).values():
            found.setdefault(stage.branch, {})[stage.stage] = stage
        return found

    def note(self, name: str) -> bytes:
        """Returns a file that lies at the top of the branch, beside the store."""
        return b"".join(self._mirror.read(self._mirror.files(self._commit, name).values()).values())

    def write_note(self, name: str, change: Callable[[bytes], bytes], message: str) -> bool:
        """An empty one is removed. Returns whether anything changed."""

        def files(commit: str | None) -> dict[str, str]:
            self._list(commit)
            if (new := change(old := self.note(name))) == old:
                return {}
            mark = {} if self._has_mark else {MARK: self._blob_of(Versioned())}
            return {name: self._mirror.add_blob(new) if new else "", **mark}

        return bool(self._mirror.amend(RESULTS_BRANCH, files, message, SHALLOW))

    def records(self, kind: type[R]) -> dict[str, R]:
        """Returns the sound ones by path. They are read in place, without entering the store."""
        return self._records.sound(self.files, kind)

    def some_renders(self, count: int) -> Iterable[Render]:
        files = ((path, blob) for path, blob in self.files.items() if kind_of(path) is Render)
        return self._records.sound(dict(islice(files, count)), Render).values()

    def summaries(self) -> dict[str, Summary]:
        return {summary.name: summary for summary in self._records.summaries(self.files).values()}

    def damage(self) -> list[Damage]:
        return list(self._records.damage(self.files).values())

    def next_moment(self, branch: str) -> datetime:
        """Returns the time for a new word of this branch's stages, which must follow all the earlier ones."""
        self._include([folder := branch_folder(branch)])
        shared = {path: blob for path, blob in self.files.items() if folder_of(path) == folder}
        local = self._local(f"{folder}/{path.name}" for path in (self._store.root / folder).glob("*.json"))
        return after(stage.at for side in (shared, local) for stage in self._records.sound(side, Stage).values())

    def _local(self, paths: Iterable[str]) -> dict[str, str]:
        """Returns the blob of each, in the form in which it may be shared."""
        present = [path for path in paths if (self._store.root / path).is_file()]
        blobs = self._mirror.add_blobs(self._store.root / path for path in present)
        return self._masked.shareable(dict(zip(present, blobs, strict=True)))

    def _blob_of(self, record: Versioned) -> str:
        return self._mirror.add_blob(record_text(record).encode())

    def _rivals(self, sent: Blobs, held: Blobs) -> list[tuple[str, Summary, Summary]]:
        """Returns each summary that the two sides have in different forms, after its path."""
        paths = (path for path in sent if kind_of(path) is Summary and held.get(path, sent[path]) != sent[path])
        folders = set(map(folder_of, paths))
        new, old = (
            self._records.summaries({path: blob for path, blob in side.items() if folder_of(path) in folders})
            for side in (sent, held)
        )
        return [(path, new[path], old[path]) for path in new if path in old]

    def _changes(self, sent: Blobs, held: Blobs) -> tuple[dict[str, str], list[str]]:
        """Returns the blobs that the receiving side must take, and why any report is not among them."""
        changes = {path: blob for path, blob in sent.items() if held.get(path) != blob}
        unsound = self._records.damage(changes)
        damaged = self._records.damage({path: held[path] for path in changes if path in held})
        too_new = {path: str(damage) for path, damage in damaged.items() if damage.newer_format}
        no_news = {path for path in changes if path in held and sent[path] == self._agreed.get(path)} - damaged.keys()
        kept = {*unsound, *too_new, *no_news}
        reasons = list(too_new.values())
        for path, new, old in self._rivals(sent, held):
            saw_old = held[path] == self._agreed.get(path)
            if path not in kept and (why := why_behind(new, old, saw_old, self._lineage)):
                kept.add(path)
                reasons.append(f"The report of {new.name} was not sent: the one on the results branch {why}.")
        # A report's files go with its summary.
        behind = {folder_of(path) for path in kept if kind_of(path) is Summary}
        kept |= {path for path in changes if folder_of(path) in behind and REPORT.fullmatch(path)}
        changes = {path: blob for path, blob in changes.items() if path not in kept}
        clashes = [path for path in changes if path in held and path.endswith(".json") and path not in damaged]
        contents = self._mirror.read(side[path] for path in clashes for side in (sent, held))
        for path in clashes:
            ours, theirs = contents[sent[path]], contents[held[path]]
            if (both := merged(path, ours, theirs)) != ours:
                changes[path] = held[path] if both == theirs else self._mirror.add_blob(both)
        return {path: blob for path, blob in changes.items() if held.get(path) != blob}, reasons

    def pull_files(self, is_wanted: Callable[[str], bool]) -> list[Damage]:
        """Returns the damage among them, which stays out of the store."""
        wanted = {path: blob for path, blob in self.files.items() if is_wanted(path)}
        changes, _ = self._changes(wanted, local := self._local(wanted))
        changes = {path: blob for path, blob in changes.items() if path not in self._masked.real_workflows}
        contents = self._mirror.read(changes.values())
        for path, blob in changes.items():
            with atomically(self._store.root / path) as scratch:
                scratch.write_bytes(contents[blob])
        self._agreed.add(dict(wanted.items() & (local | changes).items()))
        return list(self._records.damage(wanted).values())

    def _archives_of(self, keys: Collection[str]) -> set[str]:
        renders = (render for key in keys for render in self._store.renders(key))
        return {f"{experiment_path(render.experiment)}/immich.json" for render in renders}

    def _belonging(self, keys: Collection[str]) -> Callable[[str], bool]:
        """Picks the measurements of these keys' clips, and the archives that may hold them."""
        ids = {render.content_id for key in keys for render in self._store.renders(key)}
        archives = self._archives_of(keys)
        return lambda path: path in archives or (path.startswith("measurements/") and path[-37:-5] in ids)

    def pull_keys(self, keys: Collection[str]) -> list[Damage]:
        self._include(folders := {f"renders/{key}" for key in keys})
        damage = self.pull_files(lambda path: folder_of(path) in folders)
        belongs = self._belonging(keys)
        if archives := self._archives_of(keys):
            self._include([*archives, *filter(belongs, self._paths_in("measurements"))])
        return damage + self.pull_files(belongs)

    def pull(self, experiment: str) -> list[Damage]:
        self._include([experiment_path(experiment)])
        damage = self.pull_files(lambda path: folder_of(path) == experiment_path(experiment))
        self._masked.restore(experiment, self._branches)
        return list(dict.fromkeys(damage + self.pull_keys(self._store.keys(experiment))))

    def _paths_of(self, experiment: str | None) -> list[str]:
        root = self._store.root
        folders = ("renders", "measurements", "experiments", "branches")
        every = (path.relative_to(root).as_posix() for folder in folders for path in (root / folder).rglob("*"))
        paths = list(filter(SHARED.fullmatch, every))
        if experiment is None:
            return paths
        keys = self._store.keys(experiment)
        own, belongs = (
            ("branches/", f"{experiment_path(experiment)}/", *(f"renders/{k}/" for k in keys)),
            self._belonging(keys),
        )
        return [path for path in paths if path.startswith(own) or belongs(path)]

    def _refutations(self, local: Blobs, changes: Blobs) -> dict[str, str]:
        """Returns the blobs that keep what either side's reports refute, whichever of them stays."""
        refuted = {path: set(summary.refuted) for path, summary in self._records.summaries(local).items()}
        for path, _, old in self._rivals(local, self.files):
            refuted[path].update(old.refuted)
        blobs = {}
        for summary_path, claims in refuted.items():
            path = f"{folder_of(summary_path)}/refutations.json"
            files = {path: blob} if (blob := changes.get(path) or self.files.get(path)) else {}
            if any(damage.newer_format for damage in self._records.damage(files).values()):
                continue
            known = self._records.sound(files, Refutations).get(path, Refutations()).claims
            if news := claims - {*known}:
                blobs[path] = self._blob_of(Refutations(claims=sorted({*known, *news})))
        return blobs

    def _telling_reports(self, local: Blobs) -> dict[str, str]:
        """Returns, by folder, why a report of the first release stays behind. It may quote a secret in any form."""
        keys, summaries = self._masked.keys_with_secrets, self._records.sound(local, Summary)
        planned = {folder_of(path): each.keys for path, each in self._records.sound(local, Keys).items()}
        return {
            folder_of(path): (
                f"The report of {each.name} was not sent: an earlier release made it, and it may show a secret of its "
                "workflows. Make it again with `screentest report`."
            )
            for path, each in summaries.items()
            if not each.design and not keys.isdisjoint(planned.get(folder_of(path), ()))
        }

    def _unrecalled(self, local: Blobs, changes: Blobs) -> Iterator[str]:
        """The register tells of a refutation that this store never saw, but the report cannot."""
        unseen = {folder_of(path) for path in self.files.keys() - local.keys() if kind_of(path) is Entry}
        sent = self._records.sound(changes, Summary)
        for path, known in self.records(Refutations).items():
            summary = sent.get(f"{folder_of(path)}/summary.json")
            if summary and folder_of(path) in unseen and set(known.claims) - set(summary.refuted):
                yield (
                    f"The report of {summary.name} may not say that an earlier one refuted a claim. To add that, run "
                    "`screentest results pull`, then `report`, and push again."
                )

    def push(self, experiment: str | None = None, only: tuple[str, ...] = ("",)) -> list[str]:
        """Sends one experiment, or the whole store, as far as it lies in `only`. Returns the paths that changed."""
        local = self._local(path for path in self._paths_of(experiment) if path.startswith(only))
        self._scope.update(map(folder_of, local))
        self.unsent = list(self._records.damage(local))
        telling = self._telling_reports(local)
        local = {
            path: blob for path, blob in local.items() if not (folder_of(path) in telling and REPORT.fullmatch(path))
        }

        def change(commit: str | None) -> dict[str, str]:
            self._list(commit)
            changes, behind = self._changes(local, self.files)
            self.held_back = [*behind, *telling.values(), *self._unrecalled(local, changes)]
            changes |= self._refutations(local, changes)
            needs_mark = not self._has_mark and (changes or commit)
            return changes | {MARK: self._blob_of(Versioned())} if needs_mark else changes

        pushed = self._mirror.amend(RESULTS_BRANCH, change, "Add results", SHALLOW)
        self._agreed.add(dict(local.items() & {**self.files, **pushed}.items()))
        for reason in self.held_back:
            log.warning("warning: %s", reason)
        return [path for path in pushed if path != MARK]
