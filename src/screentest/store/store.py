"""The folder that holds every record, clip and report."""

import hashlib
import json
import logging
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from screentest.errors import BadInput
from screentest.store.branch_records import Source, Stage, StageName
from screentest.store.checksums import checksum
from screentest.store.files import id_of, safe_name, write_text
from screentest.store.graph_records import MadeGraph, MadeGraphs
from screentest.store.records import FORMAT, Archive, Entry, HostInputs, Keys, Pruned, Render, Skips, Versioned

log = logging.getLogger(__name__)
R = TypeVar("R", bound=Versioned)


def read_record(path: Path, kind: type[R]) -> R:
    return parse_record(path.read_bytes(), kind, path)


def parse_record(content: bytes, kind: type[R], path: Path | str) -> R:
    try:
        data = json.loads(content)
        if data["format"] > FORMAT:
            raise BadInput(
                f"{path}: written in format {data['format']}, and this screentest reads up to {FORMAT}. "
                "Upgrade screentest."
            )
        return kind.model_validate(data)
    except (ValueError, LookupError, TypeError) as error:
        raise BadInput(f"{path}: this record is damaged. Restore it, or move it out of the store.") from error


def record_text(record: Versioned) -> str:
    return json.dumps(record.model_dump(mode="json"), indent=1, allow_nan=False) + "\n"


def write_record(path: Path, record: Versioned) -> None:
    write_text(path, record_text(record))


def experiment_path(name: str) -> str:
    return f"experiments/{safe_name(name)}"


def plan_id(keys: Iterable[str]) -> str:
    """A summary and the store's keys are compared by this."""
    return id_of(sorted(set(keys)))


def stage_path(branch: str, stage: StageName) -> str:
    return f"branches/{safe_name(branch)}/{stage}.json"


class Store:
    def __init__(self, root: Path, kept_elsewhere: Collection[str] = ()) -> None:
        """`kept_elsewhere` are the prompt ids of renders that count as finished without their files being here."""
        self.root, self.kept_elsewhere = root.resolve(), kept_elsewhere

    def experiment_folder(self, name: str) -> Path:
        return self.root / experiment_path(name)

    def render_folder(self, render: Render) -> Path:
        return self.root / "renders" / render.key / render.prompt_id

    def measurement_path(self, name: str) -> Path:
        return self.root / "measurements" / f"{name}.json"

    def save(self, render: Render) -> Render:
        write_record(self.render_folder(render) / "render.json", render)
        return render

    def renders(self, key: str) -> list[Render]:
        """Every attempt at `key`, oldest first."""
        paths = (self.root / "renders" / key).glob("*/render.json")
        return sorted((read_record(path, Render) for path in paths), key=lambda render: render.submitted_at)

    def every_render(self) -> Iterator[Render]:
        return (render for key in sorted(self.root.glob("renders/*")) for render in self.renders(key.name))

    def made_for(self, experiment: str) -> list[Render]:
        """Its finished renders, those of workflows and seeds that it no longer has included."""
        return [render for render in self.every_render() if render.experiment == experiment and render.state == "done"]

    def has_files(self, render: Render) -> bool:
        paths = ((self.render_folder(render) / file.name, file.sha256) for file in render.files)
        return all(path.is_file() and checksum(path) == sha256 for path, sha256 in paths)

    def is_kept(self, render: Render) -> bool:
        return render.prompt_id in self.kept_elsewhere or self.has_files(render) or bool(self.pruned(render))

    def pruned(self, render: Render) -> Pruned | None:
        """The record stays when the files come back."""
        path = self.render_folder(render) / "pruned.json"
        return read_record(path, Pruned) if path.exists() else None

    def save_pruned(self, render: Render, pruned: Pruned) -> None:
        write_record(self.render_folder(render) / "pruned.json", pruned)

    def has_pruned(self, key: str) -> bool:
        return any((self.root / "renders" / key).glob("*/pruned.json"))

    def is_pruned(self, render: Render) -> bool:
        return bool(self.pruned(render)) and not self.has_files(render)

    def is_lost(self, render: Render) -> bool:
        """It was pruned, and Immich is not known to hold it."""
        pruned = self.pruned(render)
        return bool(pruned and not pruned.in_immich) and not self.has_files(render)

    def keys(self, experiment: str) -> list[str]:
        path = self.experiment_folder(experiment) / "keys.json"
        return read_record(path, Keys).keys if path.exists() else []

    def remember_keys(self, experiment: str, keys: Collection[str]) -> None:
        every = sorted({*self.keys(experiment), *keys})
        write_record(self.experiment_folder(experiment) / "keys.json", Keys(keys=every, last=plan_id(keys)))

    def skips(self, experiment: str) -> Skips | None:
        path = self.experiment_folder(experiment) / "skips.json"
        return read_record(path, Skips) if path.exists() else None

    def save_skips(self, experiment: str, skips: Skips) -> None:
        write_record(self.experiment_folder(experiment) / "skips.json", skips)

    def source(self, experiment: str) -> Source | None:
        path = self.experiment_folder(experiment) / "source.json"
        return read_record(path, Source) if path.exists() else None

    def source_folder(self, source: Source) -> Path:
        return self.experiment_folder(source.name) / "sources" / source.snapshot

    def history(self, experiment: str) -> list[Entry]:
        return [read_record(path, Entry) for path in self.experiment_folder(experiment).glob("history/*.json")]

    def add_history(self, experiment: str, entry: Entry) -> None:
        write_record(self.experiment_folder(experiment) / "history" / f"{uuid.uuid4().hex}.json", entry)

    def stage(self, branch: str, stage: StageName) -> Stage | None:
        path = self.root / stage_path(branch, stage)
        return read_record(path, Stage) if path.exists() else None

    def save_stage(self, stage: Stage) -> None:
        write_record(self.root / stage_path(stage.branch, stage.stage), stage)

    def host_inputs(self, experiment: str) -> dict[str, str]:
        path = self.experiment_folder(experiment) / "host-inputs.json"
        return read_record(path, HostInputs).sha256 if path.exists() else {}

    def remember_host_inputs(self, experiment: str, sha256: dict[str, str]) -> None:
        if sha256:
            write_record(self.experiment_folder(experiment) / "host-inputs.json", HostInputs(sha256=sha256))

    def made_graphs(self, experiment: str) -> dict[str, MadeGraph]:
        path = self.experiment_folder(experiment) / "graphs.json"
        return read_record(path, MadeGraphs).by_source if path.exists() else {}

    def remember_graphs(self, experiment: str, by_source: dict[str, MadeGraph]) -> None:
        if by_source:
            every = MadeGraphs(by_source=self.made_graphs(experiment) | by_source)
            write_record(self.experiment_folder(experiment) / "graphs.json", every)

    def archive(self, experiment: str) -> Archive:
        path = self.experiment_folder(experiment) / "immich.json"
        return read_record(path, Archive) if path.exists() else Archive()

    def save_archive(self, experiment: str, archive: Archive) -> None:
        write_record(self.experiment_folder(experiment) / "immich.json", archive)

    @contextmanager
    def lock(self, what: str, is_told: bool = True) -> Iterator[None]:
        """Wait for sole use of `what`. The system frees the lock when its holder dies."""
        path = self.root / "locks" / hashlib.sha256(what.encode(errors="replace")).hexdigest()[:16]
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            log.log(logging.INFO if is_told else logging.DEBUG, "Waiting for another run that is using %s", what)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
