"""Results to and from a person's own store."""

from dataclasses import dataclass, field
from pathlib import Path

from screentest.archive.server import server_in
from screentest.errors import BadInput, ScreentestError, ServiceFailed, suggestion
from screentest.experiment.experiment import name_of
from screentest.lab.lab import Lab
from screentest.lab.restore import Keepers
from screentest.lab.results_branch import ResultsBranch
from screentest.render.address import address_in
from screentest.settings import Settings
from screentest.stages.check import check_offline
from screentest.stages.report import report_stored
from screentest.store.branch_records import Source, Summary
from screentest.store.store import experiment_path


@dataclass
class Pulled:
    experiment: str
    clips: int
    report: Path | None = None
    problems: list[str] = field(default_factory=list)


def _name(asked: str) -> str:
    return name_of(Path(asked)) if Path(asked).is_dir() else asked.removeprefix("./").rstrip("/")


def _chosen(results: ResultsBranch, asked: str | None) -> list[str]:
    """An experiment is asked for by its name, its folder or its branch."""
    sources = results.records(r"experiments/[^/]+/source\.json", Source)
    summaries = results.records(r"experiments/[^/]+/summary\.json", Summary)
    names = {each.name for each in sources} | {each.name for each in summaries}
    if asked is None:
        return sorted(names)
    name = _name(asked)
    if any(path.startswith(f"{experiment_path(name)}/") for path in results.files):
        return [name]
    if found := [s.name for s in sources if s.branch == asked] or sorted(names & {Path(name).name}):
        return found
    raise BadInput(f"The results branch has no experiment or branch named {asked}.{suggestion(name, names)}")


def pull(lab: Lab, asked: str | None, settings: Settings, clips: bool) -> list[Pulled]:
    store, pulled = lab.store, []
    hosts, immich = (list(filter(None, [address_in(settings)])), server_in(settings)) if clips else ([], None)
    with store.lock("the results branch"):
        results = ResultsBranch(lab.mirror, store).fetch()
        names = _chosen(results, asked)
        for name in names:
            results.pull(name)
    for name in names:
        done = [each for key in store.keys(name) for each in store.renders(key) if each.state == "done"]
        one = Pulled(name, 0)
        folders = (folder for folder in (Path(asked or name), Path("experiments", name)) if folder.is_dir())
        try:
            if clips:
                Keepers(store, name, hosts, immich).restore(done)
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
                one.report = report_stored(preflight).report if preflight and planned else None
        except ScreentestError as error:
            one.problems = [f"{name}: {problem}" for problem in error.problems]
        one.clips = sum(map(store.has_files, done))
        pulled.append(one)
    return pulled


def push(lab: Lab, asked: str | None) -> list[str]:
    store, name = lab.store, asked and _name(asked)
    if name and not store.experiment_folder(name).is_dir():
        name = Path(name).name
    if not (store.experiment_folder(name) if name else store.root / "experiments").is_dir():
        raise BadInput(f"The store {store.root} holds no results{f' of {asked}' if asked else ''}. Check --store.")
    with store.lock("the results branch"):
        return ResultsBranch(lab.mirror, store).push(name)
