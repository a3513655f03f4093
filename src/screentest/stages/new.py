"""Starts an experiment from one or two workflows: files, renders that embed them, or a host's last jobs."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from screentest.errors import BadInput
from screentest.experiment.graph import PREFIX, Graph, Place
from screentest.experiment.inputs import file_inputs, locate
from screentest.experiment.pairing import SUFFIX, find_child
from screentest.render.address import address_in
from screentest.render.client import Client
from screentest.settings import Settings
from screentest.stages.first_page import FirstPage, page_for_baseline, page_for_pair
from screentest.stages.loose_workflows import read_workflows
from screentest.stages.past_jobs import last_jobs
from screentest.store.files import write_text
from screentest.store.records import HostFile

_EXPERIMENTS = Path("experiments")


@dataclass(frozen=True)
class Started:
    folder: Path
    page: FirstPage


def _free_folder(name: str) -> Path:
    name = name.removeprefix(f"{_EXPERIMENTS}/").rstrip("/")
    if not re.fullmatch(r'[^\x00-\x1f/\\:*?"<>|.][^\x00-\x1f/\\:*?"<>|]{0,79}', name):
        raise BadInput(f"{name!r} cannot name a folder. Use up to 80 letters, digits, spaces, - and _.")
    if taken := find_child(_EXPERIMENTS, name):
        raise BadInput(f"{taken} exists already. Choose another name.")
    return _EXPERIMENTS / name


@contextmanager
def _whole_or_not_at_all(folder: Path) -> Iterator[None]:
    had_parent = folder.parent.exists()
    folder.mkdir(parents=True)
    try:
        yield
    except BaseException:
        shutil.rmtree(folder if had_parent else folder.parent, ignore_errors=True)
        raise


def _input_path(folder: Path, name: str) -> Path:
    file = locate(name, folder).on_host
    (path := folder / "inputs" / file.subfolder / file.filename).parent.mkdir(parents=True, exist_ok=True)
    return path


def _copy_inputs(graph: Graph, workflow: Path, folder: Path) -> None:
    for name in file_inputs(graph).values():
        local = None
        with suppress(BadInput):  # `check` will name it
            local = locate(name, workflow.parent).local
        if local and not (target := _input_path(folder, name)).exists():
            shutil.copyfile(local, target)
        elif local and target.read_bytes() != local.read_bytes():
            raise BadInput(f"{local}: the baseline loads another file of this name. Rename one, in its workflow too.")


def _fetch_inputs(client: Client, uploads: Mapping[str, str], folder: Path) -> None:
    for name, upload in uploads.items():
        with client.download(HostFile(filename=upload, type="input")) as pieces:
            if pieces is None:  # Under its own name, the host could have quite another file.
                raise BadInput(f"The host no longer has {name}, which that job loaded. Pass --from WORKFLOW.")
            with _input_path(folder, name).open("wb") as file:
                file.writelines(pieces)


def _page_for(name: str, graphs: Sequence[Graph]) -> FirstPage:
    if len(graphs) == 1:
        return page_for_baseline(name, graphs[0])
    if not (page := page_for_pair(name, *graphs)).changes:
        raise BadInput(
            "The two workflows are the same, but for seeds, titles and file names, so there is nothing to test. "
            "Make the change in the second, or start from one and write the change under `arms`."
        )
    return page


def _write_workflow(path: Path, graph: Graph) -> None:
    savers = (id for id in graph.savers if PREFIX in graph.nodes[id].inputs)
    graph = graph.with_inputs({Place(id, PREFIX): path.parent.name for id in savers})
    write_text(path, json.dumps(graph.to_api(), indent=2, ensure_ascii=False) + "\n")


def new_experiment(name: str, files: Sequence[Path], past_jobs: int, settings: Settings) -> Started:
    """The host's jobs come before the files, and the first of all is the baseline."""
    folder, from_files = _free_folder(name), read_workflows(files, settings)
    client = jobs = None
    if past_jobs:
        if not (address := address_in(settings)):
            raise BadInput("--from-history needs a host. Pass --host URL, or set COMFYUI_URL.")
        jobs = last_jobs(client := Client(address), past_jobs)
    graphs = [*(jobs.graphs if jobs else ()), *from_files]
    page = _page_for(folder.name, graphs)
    with _whole_or_not_at_all(folder):
        write_text(folder / "EXPERIMENT.md", page.text)
        _write_workflow(folder / f"baseline{SUFFIX}", graphs[0])
        _write_workflow(folder / f"variant{SUFFIX}", graphs[-1])
        if client and jobs:
            _fetch_inputs(client, jobs.uploads, folder)
        for graph, path in zip(from_files, files, strict=True):
            _copy_inputs(graph, path, folder)
    return Started(folder, page)
