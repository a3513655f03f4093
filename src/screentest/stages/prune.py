"""Frees disk. Records, measurements, votes and reports always stay, so no verdict is lost."""

import hashlib
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from screentest.archive.immich import DOWNLOAD_PERMISSION, Immich
from screentest.archive.server import Server, server_in
from screentest.errors import BadInput, ServiceFailed, suggestion
from screentest.experiment.experiment import folder_at, name_of
from screentest.settings import Settings
from screentest.store.checksums import checksum
from screentest.store.files import id_of
from screentest.store.records import Keys, Pruned, Render
from screentest.store.store import Store, read_record
from screentest.store.uses import Use, present_uses

log = logging.getLogger(__name__)
Kind = Literal["labelled", "archived", "unarchived"]
Reason = Literal["in_use", "shared", "not_in_immich", "in_trash", "not_asked", "no_original"]
_MADE_FROM = re.compile(r".+?_([0-9a-f]{8})(?:_beside_([0-9a-f]{8}))?\.mp4")


@dataclass(frozen=True)
class Lot:
    """A labelled copy, or a render's originals with every link to them. It goes or stays as a whole."""

    experiment: str
    paths: Sequence[Path]
    kind: Kind
    kept_for: Reason | None
    size_bytes: int


@dataclass
class Pruning:
    store: Path
    is_done: bool
    lots: list[Lot] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def _size(paths: Iterable[Path]) -> int:
    """A file that has a further hard link, as in a site, frees nothing."""
    states = [path.lstat() for path in paths]
    links = Counter((state.st_dev, state.st_ino) for state in states)
    sizes = {(s.st_dev, s.st_ino): s.st_size for s in states if links[s.st_dev, s.st_ino] >= s.st_nlink}
    return sum(sizes.values())


def _sha1(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


def _ids(render: Render) -> set[str]:
    """A labelled copy's name ends in one of these."""
    return {each[:8] for each in (render.prompt_id, render.content_id, *(id_of([f.sha256]) for f in render.files))}


class _Pruner:
    def __init__(self, store: Store, chosen: Collection[Path], unarchived: bool) -> None:
        """`chosen` are experiments' folders. With none, the whole store is pruned."""
        self._store, self._chosen, self._unarchived = store, chosen, unarchived
        self._renders = [render for render in store.every_render() if render.state == "done"]
        self._sha1: dict[str, dict[str, str]] = {}
        self._unsafe: dict[str, Reason | None] = defaultdict(lambda: "not_asked")
        users = self._users()
        for render in self._renders:
            if not chosen or users[render.prompt_id] & set(chosen):
                self._note_checksums(render)

    def _note_checksums(self, render: Render) -> None:
        """A damaged render gets none, and is left for the next run to mend."""
        if pruned := self._store.pruned(render):
            self._sha1[render.prompt_id] = pruned.sha1
        elif self._store.has_files(render):
            folder = self._store.render_folder(render)
            self._sha1[render.prompt_id] = {file.name: _sha1(folder / file.name) for file in render.files}

    def _users(self) -> dict[str, set[Path]]:
        """Returns, by prompt id, the folders of the experiments that have ever planned each render."""
        by_key: dict[str, set[Path]] = defaultdict(set)
        for path in self._store.root.glob("experiments/*/keys.json"):
            for key in read_record(path, Keys).keys:
                by_key[key].add(path.parent)
        return {r.prompt_id: {self._store.experiment_folder(r.experiment), *by_key[r.key]} for r in self._renders}

    def ask(self, server: Server) -> None:
        """What the store noted when it archived is no proof: an asset may have been deleted since."""
        known = Immich(server, permissions=["asset.upload"]).known({s for r in self._sha1.values() for s in r.values()})
        for id, sha1s in self._sha1.items():
            checks = [known.get(sha1) for sha1 in sha1s.values()]
            is_trashed = any(check and check.is_trashed for check in checks)
            self._unsafe[id] = "not_in_immich" if not all(checks) else "in_trash" if is_trashed else None

    def _originals(self, render: Render, users: Collection[Path], links: dict[str, list[Path]]) -> list[Path]:
        """The links come first, so that a prune which is cut short leaves none behind unseen."""
        sha256s = {file.sha256 for file in render.files}
        named = (path for id in sorted(_ids(render)) for path in links.get(id, ()) if path.parent.parent in users)
        own = list(filter(Path.is_file, (self._store.render_folder(render) / file.name for file in render.files)))
        linked = (p for p in named if p.is_file() and (any(map(p.samefile, own)) or checksum(p) in sha256s))
        return [*dict.fromkeys(linked), *own]

    def _render_lots(self, uses: Sequence[Use], busy: set[Path]) -> Iterator[tuple[Lot, Render]]:
        links: dict[str, list[Path]] = defaultdict(list)
        for path in sorted(self._store.root.glob("experiments/*/originals/*")):
            for id in set(re.findall(r"_([0-9a-f]{8})(?=[_.])", path.name)):
                links[id].append(path)
        every_user, needed = self._users(), {key for use in uses for key in use.keys}
        for render in (render for render in self._renders if render.prompt_id in self._sha1):
            users, unsafe = every_user[render.prompt_id], self._unsafe[render.prompt_id]
            reason = None if self._unarchived else unsafe
            if render.key in needed or users & busy:
                reason = "in_use"
            elif self._chosen and any(user.is_dir() and user not in self._chosen for user in users):
                reason = "shared"
            if paths := self._originals(render, users, links):
                owner = self._store.experiment_folder(render.experiment)
                owner = owner if not self._chosen or owner in self._chosen else min(users & set(self._chosen))
                yield Lot(owner.name, paths, "unarchived" if unsafe else "archived", reason, _size(paths)), render

    def _labelled_lots(self, busy: set[Path]) -> Iterator[Lot]:
        """A labelled copy whose original is gone may be all that is left of a render."""
        at_hand = (r for r in self._renders if r.prompt_id in self._sha1)
        safe = (r for r in at_hand if not (self._unsafe[r.prompt_id] and self._store.is_pruned(r)))
        sources = {id for render in safe for id in _ids(render)}
        for path in sorted(self._store.root.glob("experiments/*/clips/*.mp4")):
            folder, named = path.parent.parent, _MADE_FROM.fullmatch(path.name)
            if named and (not self._chosen or folder in self._chosen):
                can_be_made = sources.issuperset(filter(None, named.groups()))
                reason: Reason | None = "in_use" if folder in busy else None if can_be_made else "no_original"
                yield Lot(folder.name, [path], "labelled", reason, _size([path]))

    def lots(self, removes: bool) -> list[Lot]:
        with present_uses(self._store) as uses:
            busy = {self._store.experiment_folder(use.experiment) for use in uses}
            labelled, originals = list(self._labelled_lots(busy)), list(self._render_lots(uses, busy))
            lots = [*labelled, *(lot for lot, _ in originals)]
            if removes:
                for lot, render in (each for each in originals if not each[0].kept_for):
                    # This is noted first, or a run would take the render for lost and make it again.
                    pruned = Pruned(sha1=self._sha1[render.prompt_id], in_immich=lot.kind == "archived")
                    self._store.save_pruned(render, pruned)
                    _remove(lot)
                for lot in (lot for lot in labelled if not lot.kept_for):
                    _remove(lot)
        return lots


def _remove(lot: Lot) -> None:
    for path in lot.paths:
        path.unlink(missing_ok=True)


def stored_folder(store: Store, experiment: Path) -> Path:
    """`experiment` is its own folder, or its name in the store."""
    names = [name_of(folder_at(experiment))] if experiment.exists() else [experiment.as_posix(), experiment.name]
    if found := next(filter(Path.is_dir, map(store.experiment_folder, names)), None):
        return found
    known = (path.name for path in store.root.glob("experiments/*"))
    raise BadInput(f"The store {store.root} has no experiment named {names[0]}.{suggestion(names[0], known)}")


def _download_warnings(server: Server) -> Iterator[str]:
    try:
        Immich(server, permissions=[DOWNLOAD_PERMISSION])
    except BadInput:
        yield f"To fetch originals back, IMMICH_API_KEY will need the permission {DOWNLOAD_PERMISSION}, which it lacks."


def prune(experiments: Sequence[Path], settings: Settings, removes: bool, unarchived: bool) -> Pruning:
    store = (settings.for_experiment(folder_at(experiments[0])) if experiments else settings).open_store()
    if not (store.root / "experiments").is_dir():
        raise BadInput(f"{store.root}: there is no store with experiments here. Pass --store.")
    chosen, server = {stored_folder(store, each) for each in experiments}, server_in(settings)
    log.info("Reading the originals")
    pruner, pruning = _Pruner(store, chosen, unarchived), Pruning(store.root, removes)
    try:
        if server:
            pruner.ask(server)
            pruning.warnings += _download_warnings(server)
    except ServiceFailed as error:
        if unarchived:  # what Immich holds would be noted as lost
            raise
        pruning.errors += error.problems
    pruning.lots = pruner.lots(removes)
    return pruning
