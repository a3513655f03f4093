"""A branch's stages in a pipeline. Each starts from the results branch, and leaves word of how it ended."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from screentest.archive.server import Server, server_in
from screentest.errors import BadInput, ScreentestError, ServiceFailed
from screentest.experiment.plan import results_of, standing
from screentest.git.lease import lease_beside
from screentest.git.locks import Lock, read_locks
from screentest.git.repository import SHALLOW, Mirror, checkout_around
from screentest.lab.lab import Lab
from screentest.lab.publishing import publishing
from screentest.lab.restore import Keepers
from screentest.lab.results_branch import ResultsBranch, after, branch_folder
from screentest.lab.runs import STOPS
from screentest.lab.shared_files import REPORT, Damage
from screentest.measure.registry import Registry, built_in, lab_registry
from screentest.render.address import Address, address_in
from screentest.render.host import Host
from screentest.render.runner import RunOptions
from screentest.report.outcome import Outcome
from screentest.settings import FILE, MAX_BYTES, Settings, parse_settings
from screentest.stages.archive import archive
from screentest.stages.check import Target, examine, host_in, keyed, planned
from screentest.stages.gather import without_result
from screentest.stages.preflight import Preflight
from screentest.stages.render import render
from screentest.stages.report import report_stored
from screentest.store.branch_records import Ending, Source, Stage, StageName
from screentest.store.files import decode_text, read_text
from screentest.store.records import now
from screentest.store.store import Store, stage_path

log = logging.getLogger(__name__)


@dataclass
class StageProgress:
    commit: str | None = None
    experiments: dict[str, list[str]] = field(default_factory=dict)
    ending: Ending | None = None
    renders_left: int = 0
    seconds_each: float | None = None


def branch_name(settings: Settings, checkout: Path = Path()) -> str:
    name = settings.get("branch") or checkout_around(checkout).ask("branch", "--show-current")
    if not name:
        raise BadInput("No branch is checked out. Pass --branch NAME.")
    return name


def is_complete(preflight: Preflight) -> bool:
    settled = preflight.settled
    groups = ([cell for cell in group if cell not in settled] for group in preflight.groups)
    standings = (standing(group, partial(results_of, preflight.store), None) for group in groups if group)
    return all(each.is_complete for each in standings) and not preflight.plan.to_render


def needs_host(preflight: Preflight) -> bool:
    """Finished work does not, unless the host's inputs or, for a pinned render, its versions may have changed."""
    inputs, pins = preflight.experiment.inputs.values(), preflight.experiment.pins
    return bool(pins) or not (all(file.local for file in inputs) and is_complete(preflight))


class Branch:
    def __init__(self, lab: Lab, name: str, settings: Settings) -> None:
        self.lab, self.store, self.name = lab, lab.store, name
        self._settings = settings.with_flags(store=lab.store.root)
        self._scratch = TemporaryDirectory(prefix="screentest-", ignore_cleanup_errors=True)
        self._not_before = now()
        self._unread: dict[str, list[str]] = {}
        """These tell, by experiment, of the records that its report must do without."""

    @cached_property
    def _registry(self) -> Registry:
        """The lab's own metrics are code, so they come from the main branch and never from this one."""
        folder, where = Path(self._scratch.name), f"{FILE} on {self.lab.main_branch}"
        mirror = Mirror(folder / "main.git", self.lab.remote)
        commit = mirror.fetch(self.lab.main_branch, SHALLOW)
        content = b"".join(mirror.read(mirror.files(commit, FILE.name).values()).values())
        try:
            settings = parse_settings(decode_text(content, where), where)
            if commit and settings.get("metrics"):
                mirror.export(commit, folder / "main")
            return lab_registry(settings, where, folder / "main", in_pipeline=True)
        except BadInput as error:  # only the experiments that name such a metric are then refused
            log.warning("warning: the lab's own metrics are left out. %s", error)
            return built_in()

    @cached_property
    def results(self) -> ResultsBranch:
        return self.lab.results_in_part().fetch(branch_folder(self.name))

    @cached_property
    def locks(self) -> list[Lock]:
        return read_locks(self.lab.mirror)

    @cached_property
    def _hosts(self) -> list[Address]:
        return list(filter(None, (address_in(self._settings.with_flags(comfyui_url=lock.url)) for lock in self.locks)))

    @contextmanager
    def recording(self, stage: StageName) -> Iterator[StageProgress]:
        """The record is written ahead, since an aborted task may be killed before it can say so."""
        progress = StageProgress()
        self._note_ahead(stage, progress)
        try:
            self._not_before = self.results.next_moment(self.name)
            self._note_ahead(stage, progress)
            yield progress
        except KeyboardInterrupt:
            self.note(stage, replace(progress, ending="aborted"), STOPS["aborted"])
            raise
        except ScreentestError as error:
            progress.ending = "outage" if isinstance(error, ServiceFailed) else None
            self.note(stage, progress, *error.problems)
            raise
        self.note(stage, progress)

    def _note_ahead(self, stage: StageName, progress: StageProgress) -> None:
        self.note(stage, replace(progress, ending="cut short"), STOPS["cut short"])

    def note(self, stage: StageName, progress: StageProgress, *problems: str) -> None:
        at = self._not_before = after([self._not_before])
        self.store.save_stage(Stage(branch=self.name, stage=stage, problems=list(problems), at=at, **asdict(progress)))

    def pull(self, experiment: str) -> list[Damage]:
        damage = self.results.pull(experiment)
        for each in damage:
            log.warning("warning: %s", each)
        return damage

    def _examined(self, target: Target) -> Preflight:
        return keyed(examine(target, self._settings, self._registry))

    def _with_results(self, preflight: Preflight) -> Preflight:
        """Adds the renders that need not be made again, though their clips are not here."""
        preflight.remember()
        keys = {cell.key for cell in preflight.cells}
        self.results.pull_keys(keys)
        keepers = Keepers(self.store, preflight.experiment.name, self._hosts)
        done = (each for key in keys for each in self.store.renders(key) if each.state == "done")
        return replace(preflight, store=Store(self.store.root, {each.prompt_id for each in done if keepers.keep(each)}))

    def check(self, target: Target) -> Preflight:
        """Asks nothing that needs a host. A stage does this once for each experiment."""
        return self._with_results(self._examined(target))

    def host_at(self, url: str | None, options: RunOptions) -> Host:
        if not (host := host_in(self._settings.with_flags(comfyui_url=url) if url else self._settings, options)):
            raise BadInput("No host is set. Pass --lock FILE or --host URL.")
        return host

    def check_on(self, host: Host, checked: Preflight, options: RunOptions) -> Preflight:
        preflight = keyed(checked, host)
        has_new_keys = preflight.sha256 != checked.sha256  # as when an input lies on the host
        return planned(self._with_results(preflight) if has_new_keys else preflight, options)

    def _sources(self, before: StageName, progress: StageProgress) -> list[Source]:
        """Returns the experiments that the stage before handed on."""
        damage = self.results.pull_files(lambda path: path == stage_path(self.name, before))
        if not (stage := self.store.stage(self.name, before)):
            unrun = f"The branch {self.name} has not been through `screentest branch {before}` yet."
            raise BadInput(*map(str, damage) if damage else [unrun])
        for name in stage.experiments:
            self._unread[name] = [str(each) for each in self.pull(name) if not REPORT.fullmatch(each.path)]
        if sourceless := [text for n in stage.experiments if not self.store.source(n) for text in self._unread[n]]:
            raise BadInput(*sourceless)
        sources = [s for s in map(self.store.source, stage.experiments) if s and s.branch == self.name]
        progress.commit, progress.experiments = stage.commit, {source.name: [] for source in sources}
        return sources

    def _guarded(self, options: RunOptions, lock: Path | None, stack: ExitStack) -> RunOptions:
        """Returns options under which the run keeps its lease, and outlives its worker."""
        scratch = Path(self._scratch.name)
        if lock and (lease := lease_beside(lock, self.lab.remote, scratch)):
            stack.enter_context(lease.kept())
            options = replace(options, before_post=lease.confirm)
        return replace(options, on_record=stack.enter_context(publishing(self.lab, scratch)), may_lose_store=True)

    def render(self, lock: Path | None, options: RunOptions) -> None:
        with self.recording("render") as progress, ExitStack() as stack:
            options = self._guarded(options, lock, stack)
            sources = self._sources("plan", progress)
            self._note_ahead("render", progress)  # again, so that what was rendered before a kill is reported
            host = self.host_at(read_text(lock, MAX_BYTES).strip() if lock else None, options)
            for checked in filter(needs_host, map(self.check, sources)):  # the plan chose this host for these alone
                rendered = render(self.check_on(host, checked, options), options)
                store, cells = rendered.preflight.store, rendered.preflight.cells
                skipped = rendered.preflight.skips().reasons
                lacking = (cell for cell in cells if not (cell.key in skipped or results_of(store, cell)))
                failures = (f"{cell}: {without_result(store, cell).error}" for cell in lacking)
                progress.experiments[checked.experiment.name] = [*rendered.problems, *failures]
                progress.ending = "outage" if rendered.problems else progress.ending
        if problems := [f"{name}: {each}" for name, problems in progress.experiments.items() for each in problems]:
            raise ServiceFailed(*problems)

    def _reports(
        self, progress: StageProgress, immich: Server | None, whole: bool
    ) -> Iterator[tuple[Preflight, Outcome]]:
        """`whole` also fetches the originals of earlier plans that were never archived."""
        for source in self._sources("render", progress):
            preflight = self._examined(source)
            keepers = Keepers(self.store, source.name, self._hosts, immich)
            wanted = [each for cell in preflight.cells for each in self.store.renders(cell.key)]
            earlier = (each for each in self.store.made_for(source.name) if whole and not keepers.is_archived(each))
            keepers.restore([*wanted, *earlier])
            if any(each.state in ("done", "out_of_memory") for each in wanted):
                outcome = report_stored(preflight, with_clips=False)  # Git keeps none, and the archive makes its own.
                yield preflight, replace(outcome, problems=[*outcome.problems, *self._unread[source.name]])
            else:
                log.info("%s has no finished render yet.", source.name)

    def compare(self) -> list[Outcome]:
        with self.recording("compare") as progress:
            reports = [found for _, found in self._reports(progress, server_in(self._settings), whole=False)]
            progress.experiments |= {found.analysis.name: found.failures for found in reports}
        return reports

    def archive(self, settings: Callable[[], Server]) -> list[Outcome]:
        with self.recording("archive") as progress:
            immich = settings()
            reports = [
                archive(replace(preflight, immich=immich), found, in_pipeline=True)
                for preflight, found in self._reports(progress, immich, whole=True)
            ]
            progress.experiments |= {found.analysis.name: list(found.archive_problems) for found in reports}
            progress.ending = "outage" if any(progress.experiments.values()) else None
        return reports
