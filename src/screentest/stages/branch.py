"""A branch's stages in a pipeline. Each starts from the results branch, and leaves word of how it ended."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from screentest.archive.server import Server
from screentest.errors import BadInput, ScreentestError, ServiceFailed
from screentest.experiment.limits import MAX_PROSE_BYTES, read_text
from screentest.experiment.plan import results_of, standing
from screentest.git.locks import Lock, read_locks
from screentest.git.repository import checkout_around
from screentest.git.results import ResultsBranch
from screentest.render.address import Address
from screentest.render.runner import RunOptions
from screentest.report.results import Results
from screentest.stages.archive import archive
from screentest.stages.check import Preflight, Target, check
from screentest.stages.gather import without_result
from screentest.stages.lab import Lab
from screentest.stages.render import render
from screentest.stages.report import report_stored
from screentest.stages.restore import Keepers
from screentest.stages.settings import Flags
from screentest.store.records import Source, Stage, StageName
from screentest.store.store import stage_path

log = logging.getLogger(__name__)
_STOPPED = "It was stopped before its end: aborted, out of time, or crashed."


@dataclass
class Progress:
    commit: str | None = None
    experiments: dict[str, list[str]] = field(default_factory=dict)


def branch_name(given: str | None, checkout: Path = Path()) -> str:
    name = given or os.environ.get("SCREENTEST_BRANCH") or checkout_around(checkout).ask("branch", "--show-current")
    if not name:
        raise BadInput("No branch is checked out. Pass --branch NAME.")
    return name


def is_complete(preflight: Preflight) -> bool:
    standings = (standing(group, partial(results_of, preflight.store), None) for group in preflight.groups)
    return all(each.is_complete for each in standings) and not preflight.plan.to_render


class Branch:
    def __init__(self, lab: Lab, name: str) -> None:
        self.lab, self.store, self.name = lab, lab.store, name
        self._flags = Flags(lab.store.root)

    @cached_property
    def results(self) -> ResultsBranch:
        return ResultsBranch(self.lab.mirror, self.store).fetch()

    @cached_property
    def locks(self) -> list[Lock]:
        return read_locks(self.lab.mirror)

    @cached_property
    def _hosts(self) -> list[Address]:
        return list(filter(None, (replace(self._flags, host=lock.url).address() for lock in self.locks)))

    @contextmanager
    def recording(self, stage: StageName) -> Iterator[Progress]:
        """Written ahead, since an aborted task may be killed before it can say so."""
        progress = Progress()

        def save(*problems: str) -> None:
            self.store.save_stage(Stage(branch=self.name, stage=stage, problems=list(problems), **asdict(progress)))

        save(_STOPPED)
        try:
            yield progress
        except ScreentestError as error:
            save(*error.problems)
            raise
        save()

    def _flags_for(self, target: Target, host: str | None) -> Flags:
        """With the renders that need not be made again, though their clips are not here."""
        flags = replace(self._flags, host=host)
        preflight = check(target, flags, offline=host is None)
        preflight.remember()
        keys = {cell.key for cell in preflight.cells}
        self.results.pull_keys(keys)
        keepers = Keepers(self.store, preflight.experiment.name, self._hosts)
        done = (each for key in keys for each in self.store.renders(key) if each.state == "done")
        return replace(flags, kept_elsewhere=frozenset(each.prompt_id for each in done if keepers.keep(each)))

    def check(self, target: Target, host: str | None = None) -> Preflight:
        return check(target, self._flags_for(target, host), offline=host is None)

    def needs_host(self, target: Target) -> bool:
        """Finished work does not, unless the host's inputs or, for a pinned render, its versions may have changed."""
        preflight = self.check(target)
        inputs, pins = preflight.experiment.inputs.values(), preflight.experiment.pins
        return bool(pins) or not (all(file.local for file in inputs) and is_complete(preflight))

    def _sources(self, after: StageName, progress: Progress) -> list[Source]:
        """The experiments that the stage before handed on."""
        self.results.pull_files(lambda path: path == stage_path(self.name, after))
        if not (stage := self.store.stage(self.name, after)):
            raise BadInput(f"The branch {self.name} has not been through `screentest branch {after}` yet.")
        for name in stage.experiments:
            self.results.pull(name)
        sources = [s for s in map(self.store.source, stage.experiments) if s and s.branch == self.name]
        progress.commit, progress.experiments = stage.commit, {source.name: [] for source in sources}
        return sources

    def render(self, host: str | None, lock: Path | None, options: RunOptions) -> None:
        with self.recording("render") as progress:
            sources = self._sources("plan", progress)
            # Said now, so that what was rendered before an abort is reported.
            self.store.save_stage(Stage(branch=self.name, stage="render", problems=[_STOPPED], **asdict(progress)))
            host = read_text(lock, MAX_PROSE_BYTES).strip() if lock else host or os.environ.get("COMFYUI_URL")
            if not host:
                raise BadInput("No host is set. Pass --lock FILE or --host URL.")
            for source in filter(self.needs_host, sources):  # the plan chose this host for these alone
                rendered = render(source, self._flags_for(source, host), options)
                store, cells = rendered.preflight.store, rendered.preflight.cells
                lacking = (cell for cell in cells if not results_of(store, cell))
                failures = (f"{cell}: {without_result(store, cell).error}" for cell in lacking)
                progress.experiments[source.name] = [*rendered.problems, *failures]
        if problems := [f"{name}: {each}" for name, problems in progress.experiments.items() for each in problems]:
            raise ServiceFailed(*problems)

    def _reports(self, progress: Progress, immich: Server | None, whole: bool) -> Iterator[tuple[Preflight, Results]]:
        """`whole` also fetches the originals of earlier plans that were never archived."""
        for source in self._sources("render", progress):
            preflight = check(source, self._flags, offline=True)
            keepers = Keepers(self.store, source.name, self._hosts, immich)
            planned = [each for cell in preflight.cells for each in self.store.renders(cell.key)]
            earlier = (each for each in self.store.made_for(source.name) if whole and not keepers.is_archived(each))
            keepers.restore([*planned, *earlier])
            if any(each.state in ("done", "out_of_memory") for each in planned):
                yield preflight, report_stored(preflight)
            else:
                log.info("%s has no finished render yet.", source.name)

    def compare(self) -> list[Results]:
        with self.recording("compare") as progress:
            reports = [found for _, found in self._reports(progress, Flags(archive=None).immich(), whole=False)]
            progress.experiments |= {found.name: found.failures for found in reports}
        return reports

    def archive(self, settings: Callable[[], Server]) -> list[Results]:
        with self.recording("archive") as progress:
            immich = settings()
            reports = [
                archive(replace(preflight, immich=immich), found, self._flags)
                for preflight, found in self._reports(progress, immich, whole=True)
            ]
            progress.experiments |= {found.name: found.archive_problems for found in reports}
        return reports
