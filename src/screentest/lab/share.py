"""Results to and from a person's own store."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from screentest.archive.server import server_in
from screentest.errors import BadInput, ScreentestError, ServiceFailed, suggestion
from screentest.experiment.experiment import name_of
from screentest.lab.lab import Lab
from screentest.lab.restore import Keepers
from screentest.lab.results_branch import ResultsBranch
from screentest.lab.shared_files import REPORT, folder_of, kind_of
from screentest.render.address import address_in
from screentest.settings import Settings
from screentest.stages.check import check_offline
from screentest.stages.report import report_stored
from screentest.store.branch_records import Source, Summary
from screentest.store.records import Render
from screentest.store.store import Store, experiment_path


@dataclass
class Pulled:
    experiment: str
    clips: int
    report: Path | None = None
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Pushed:
    files: int
    warnings: list[str]
    errors: list[str]


def _name(asked: str) -> str:
    return name_of(Path(asked)) if Path(asked).is_dir() else asked.removeprefix("./").rstrip("/")


def _chosen(results: ResultsBranch, asked: str | None) -> list[str]:
    """An experiment is asked for by its name, its folder or its branch."""
    sources = results.records(Source).values()
    names = {each.name for each in sources} | set(results.summaries())
    folders = {folder_of(path) for path in results.files if kind_of(path) in (Source, Summary)}
    names |= {Path(folder).name for folder in folders - set(map(experiment_path, names))}  # Their records are damaged.
    if asked is None:
        return sorted(names)
    name = _name(asked)
    if any(path.startswith(f"{experiment_path(name)}/") for path in results.files):
        return [name]
    if found := [s.name for s in sources if s.branch == asked] or sorted(names & {Path(name).name}):
        return found
    raise BadInput(f"The results branch has no experiment or branch named {asked}.{suggestion(name, names)}")


def _restore(one: Pulled, asked: str | None, settings: Settings, store: Store, with_report: bool) -> None:
    name = one.experiment
    done = _done(store, name)
    Keepers(store, name, list(filter(None, [address_in(settings)])), server_in(settings)).restore(done)
    folders = (folder for folder in (Path(asked or name), Path("experiments", name)) if folder.is_dir())
    target = store.source(name) or next(folders, None)
    if target and any(map(store.has_files, done)):
        preflight = check_offline(target, settings)
        planned = [each for cell in preflight.cells for each in done if each.key == cell.key]
    else:
        preflight, planned = None, done
    if lost := {each.key for each in planned} - {each.key for each in planned if store.has_files(each)}:
        raise ServiceFailed(
            f"{len(lost)} clips are on no host that answers, and not in Immich. If you reach the host by "
            "another address than the pipeline does, pass --host."
        )
    one.report = report_stored(preflight).report if with_report and preflight and planned else None


def _done(store: Store, name: str) -> list[Render]:
    return [each for key in store.keys(name) for each in store.renders(key) if each.state == "done"]


def pull(lab: Lab, asked: str | None, settings: Settings, clips: bool) -> tuple[list[Pulled], int]:
    """Returns each experiment, and the exit status. What is wrong with one stops no other."""
    store, pulled, status = lab.store, [], 0
    if clips:  # A bad setting is no one experiment's problem.
        address_in(settings)
        server_in(settings)
    with store.lock("the results branch"):
        results = ResultsBranch(lab.mirror, store).fetch()
    for name in _chosen(results, asked):
        pulled.append(one := Pulled(name, 0))
        try:
            with store.lock("the results branch"):
                damage = results.pull(name)
            one.problems = [f"{name}: {each}" for each in damage]
            status = max(status, BadInput.exit_status if damage else 0)
            if clips:  # A report that was made without a vote or a verdict would hide that it lacks one.
                _restore(one, asked, settings, store, all(REPORT.fullmatch(each.path) for each in damage))
        except ScreentestError as error:
            one.problems += [f"{name}: {problem}" for problem in error.problems]
            status = ServiceFailed.exit_status
        with suppress(BadInput):  # It is among the problems already.
            one.clips = sum(map(store.has_files, _done(store, name)))
    return pulled, status


def push(lab: Lab, asked: str | None) -> Pushed:
    store, name = lab.store, asked and _name(asked)
    if name and not store.experiment_folder(name).is_dir():
        name = Path(name).name
    if not (store.experiment_folder(name) if name else store.root / "experiments").is_dir():
        raise BadInput(f"The store {store.root} holds no results{f' of {asked}' if asked else ''}. Check --store.")
    with store.lock("the results branch"):
        results = ResultsBranch(lab.mirror, store)
        paths = results.push(name)
    advice = "this record cannot be read, so it was not sent. Pull it again, or move it out of the store."
    return Pushed(len(paths), results.held_back, [f"{store.root / path}: {advice}" for path in results.unsent])
