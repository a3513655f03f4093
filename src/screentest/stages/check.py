"""The preflight: all that can be known before any GPU time, and the plan with its cost."""

import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean, median

from screentest.archive.server import Server
from screentest.errors import BadInput, Problems, ServiceFailed
from screentest.experiment.claims import id_of
from screentest.experiment.experiment import Experiment, read_experiment
from screentest.experiment.graph import Graph, model_names
from screentest.experiment.inputs import file_inputs
from screentest.experiment.node_schema import schema_problems
from screentest.experiment.plan import Cell, Group, plan_groups, results_of, standing
from screentest.experiment.references import STEP_COST_POWERS, sequence_length
from screentest.render.client import Client
from screentest.render.evidence import check_evidence
from screentest.render.host import Host
from screentest.stages.packs import pack_problems
from screentest.stages.settings import Flags
from screentest.store.files import sha256_of
from screentest.store.records import Entry, Environment, Render, Source
from screentest.store.store import Store

Target = Path | Source | Experiment
"""A path is a folder, or else the name of an experiment that `results pull` brought."""
_SPARE_BYTES = 100 * 2**20
_GUESSED_CLIP_BYTES = 3 * 2**20  # five seconds of H3 at 1344x768 take about half of this
_FILES_PER_CLIP = 4  # the original, its labelled copy, and its half of a side-by-side, with room to spare


@dataclass
class Plan:
    to_render: list[Cell] = field(default_factory=list)
    reused: list[Cell] = field(default_factory=list)
    stale: list[Cell] = field(default_factory=list)
    elsewhere: list[Cell] = field(default_factory=list)
    disowned: frozenset[str] = frozenset()
    hours: float | None = None
    needed_bytes: int = 0

    def __str__(self) -> str:
        lines = [f"Plan: {len(self.to_render)} to render, {len(self.reused)} reused"]
        if self.to_render:
            known = self.hours is not None and f"about {self.hours:.2f} hours ({self.hours * 3600:.0f} s)"
            lines[0] += f", {known or 'hours unknown until a render has been timed'}"
        if self.stale:
            lines.append(
                f"{len(self.stale)} finished before and must render again, because the host restarted or a model "
                "file changed, and a pair must share both: " + ", ".join(map(str, self.stale))
            )
        lengths = Counter(sequence_length(cell.arm.graph) for cell in self.to_render)
        for length in sorted(lengths.keys() - {1}):
            low, high = (length**power for power in STEP_COST_POWERS)
            lines.append(
                f"{lengths[length]} have reference video, which makes the sequence about {length} times as long, and "
                f"each step {low:.1f} to {high:.1f} times as costly"
            )
        for environment, count in Counter(cell.arm.environment for cell in self.elsewhere).items():
            lines.append(f"{count} wait for a host in another environment: {environment}")
        return "\n".join(lines)


@dataclass
class Preflight:
    experiment: Experiment
    store: Store
    host: Host | None = None
    immich: Server | None = None
    sha256: dict[str, str] = field(default_factory=dict)
    """Of each input file that could be found, by the name that workflows give it."""
    groups: list[Group] = field(default_factory=list)
    plan: Plan = field(default_factory=Plan)
    replay: bool = False

    @property
    def cells(self) -> list[Cell]:
        return [cell for group in self.groups for cell in group]

    def remember(self) -> None:
        """What later stages need, to find this experiment's renders without the host."""
        name, inputs = self.experiment.name, self.experiment.inputs
        on_host = {used: sha256 for used, sha256 in self.sha256.items() if used in inputs and not inputs[used].local}
        self.store.remember_host_inputs(name, on_host)
        self.store.remember_keys(name, (cell.key for cell in self.cells))
        known = {id for entry in self.store.history(name) for id in entry.made}
        if made := [id for id in map(id_of, self.experiment.settings.claims) if id not in known]:
            self.store.add_history(name, Entry(made=made))

    def make_plan(self, retry: bool = False) -> Plan:
        now = self.host.launch().environment(model_names(self.experiment.graphs)) if self.host else None
        held = {cell: results_of(self.store, cell) for cell in self.cells}
        again = [r for cell in held for r in held[cell] if retry and _is_worth_retrying(cell, r)]
        pinned = {(pin.scene, pin.arm, pin.seed) for pin in self.experiment.pins}
        for cell, renders in held.items():
            is_pinned = renders and now and (cell.scene.name, cell.arm.name, cell.seed) in pinned
            if is_pinned and now and cell.scene.can_render(cell.arm, now):
                again += renders if self.replay or renders[-1].environment.version != now.version else []
        self.plan = _plan(self.groups, held, now, frozenset(render.prompt_id for render in again))
        return self.plan


def _is_worth_retrying(cell: Cell, render: Render) -> bool:
    return render.state != "done" or not all(found.passed for found in check_evidence(cell.arm.evidence, render.text))


def _plan(
    groups: Sequence[Group], held: dict[Cell, list[Render]], now: Environment | None, disowned: frozenset[str]
) -> Plan:
    plan = Plan(disowned=disowned)
    for group in groups:
        found = standing(group, lambda cell: [r for r in held[cell] if r.prompt_id not in disowned], now)
        plan.to_render += found.to_render
        plan.reused += [cell for cell in group if cell not in (*found.to_render, *found.elsewhere)]
        plan.elsewhere += found.elsewhere
        plan.stale += found.stale

    # An arm that was never timed is taken to cost what its scene's other arms did, for a sequence of its length.
    weights = {cell: sequence_length(cell.arm.graph) ** fmean(STEP_COST_POWERS) for cell in held}
    seconds: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for cell, renders in held.items():
        for name in ((cell.scene.name, cell.arm.name), (cell.scene.name,)):
            seconds[name] += [render.timing.total_s / weights[cell] for render in renders if render.timing.total_s]
    typical = {name: median(times) for name, times in seconds.items() if times}
    each = [typical.get((c.scene.name, c.arm.name)) or typical.get((c.scene.name,)) for c in plan.to_render]
    costs = ((time or 0) * weights[cell] for time, cell in zip(each, plan.to_render, strict=True))
    plan.hours = sum(costs) / 3600 if all(each) else None
    sizes = [sum(file.size_bytes for file in r.files) for renders in held.values() for r in renders if r.files]
    plan.needed_bytes = len(plan.to_render) * _FILES_PER_CLIP * max(sizes, default=_GUESSED_CLIP_BYTES)
    return plan


def _disk_problems(store: Store, needed_bytes: int) -> Iterator[str]:
    folder = next(path for path in (store.root, *store.root.parents) if path.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        yield f"{store.root}: the store cannot be written, since {folder} is not a writable folder. Pass --store."
    elif needed_bytes and (free := shutil.disk_usage(folder).free) < needed_bytes + _SPARE_BYTES:
        yield (
            f"{store.root}: {free // 2**20:,} MiB of disk is free, and this run needs about "
            f"{(needed_bytes + _SPARE_BYTES) // 2**20:,} MiB. Free some, or pass --store."
        )


def _graphs_to_check(experiment: Experiment, now: Environment) -> Iterator[tuple[Path, Graph]]:
    """Each arm that this host is to render, at its extreme seeds, and any file that could not be made an arm."""
    arms = [(scene, arm) for scene in experiment.scenes for arm in scene.arms]
    read = {arm.path for _, arm in arms}
    yield from ((path, graph) for path, graph in experiment.workflows.items() if path not in read)
    for scene, arm in arms:
        seeds = [seed for seed in scene.seeds if seed is not None]
        for seed in sorted({min(seeds), max(seeds)}) if seeds else scene.seeds:
            if scene.can_render(arm, now):
                yield arm.path, scene.graph_at(arm, seed)


def _host_problems(preflight: Preflight, host: Host) -> Iterator[str]:
    experiment, schema = preflight.experiment, host.launch().schema
    files_with: dict[str, dict[str, None]] = defaultdict(dict)  # arms share most of their problems
    now = host.launch().environment([])
    yield from pack_problems(experiment, host, now)  # first, since the register shows the first
    graphs = list(_graphs_to_check(experiment, now))
    if experiment.scenes and not graphs:
        declared = "; ".join(f"{arm}: {each}" for arm, each in experiment.settings.environments.items())
        yield (
            f"The host fits none of the declared environments, or fits several alike ({declared}). It has ComfyUI "
            f"{now.comfyui_version} on {now.device}. To say which label it has now, pass --environment LABEL."
        )
    for path, graph in graphs:
        for found in schema_problems(graph, schema):
            files_with[found][str(path.relative_to(experiment.folder))] = None
    yield from (f"{', '.join(files)}: {found}" for found, files in files_with.items())
    upload_limit = (host.client.get_optional("/features") or {}).get("max_upload_size")
    for name, file in experiment.inputs.items():
        problem = None
        if file.local and upload_limit and file.local.stat().st_size > upload_limit:
            problem = f"is over the host's upload limit of {upload_limit // 2**20} MiB. Move it to the host."
        elif not file.local and (sha256 := host.sha256_of(file.on_host)):
            preflight.sha256[name] = sha256
        elif not file.local:
            problem = f"is neither in {experiment.folder / 'inputs'} nor on the host. Put it in the first."
        for path, graph in graphs if problem else ():
            for id, input in (place for place, used in file_inputs(graph).items() if used == name):
                yield f"{path}: {graph.describe(id)}, input {input}: the file {name} {problem}"


def _read(target: Target, flags: Flags) -> Experiment:
    if isinstance(target, Experiment):
        return replace(target, problems=Problems(target.problems), warnings=list(target.warnings))
    source = target if isinstance(target, Source) else None if target.exists() else _pulled(target, flags)
    if source is None:
        assert isinstance(target, Path)
        return read_experiment(target)
    return replace(read_experiment(flags.open_store().source_folder(source), source.name), source=source)


def _pulled(name: Path, flags: Flags) -> Source | None:
    store = flags.open_store()
    return store.source(name.as_posix()) or store.source(name.name)


def check(
    target: Target, flags: Flags, *, needs_host: bool = False, offline: bool = False, retry: bool = False
) -> Preflight:
    """Raises with every problem found. Nothing in the store is written."""
    experiment = _read(target, flags)
    problems = experiment.problems
    preflight = Preflight(experiment, Store(Path(".screentest")), replay=flags.replay)
    with problems.gather():
        preflight.store = flags.open_store()
        if experiment.settings.clips or experiment.takes:
            offline, flags = True, replace(flags, archive=False)
        elif address := None if offline else flags.address():
            preflight.host = Host(Client(address, flags.wait_s), flags.environment)
        elif needs_host:
            problems.append("No host is set. Pass --host URL, or set COMFYUI_URL.")
    outages: list[str] = []
    with problems.gather():
        preflight.immich = flags.immich()
        outages += _immich_outage(preflight.immich) if preflight.immich and not offline else []
    preflight.sha256 = {name: sha256_of(file.local) for name, file in experiment.inputs.items() if file.local}
    try:
        if preflight.host:
            problems += _host_problems(preflight, preflight.host)
        else:
            _assume_host_inputs(preflight, warn=not offline)
        with problems.gather():
            if not problems:
                preflight.groups = plan_groups(experiment, preflight.sha256)
            problems += _disk_problems(preflight.store, 0 if offline else preflight.make_plan(retry).needed_bytes)
    except ServiceFailed as error:
        outages += error.problems
    if problems or outages:
        raise (BadInput if problems else ServiceFailed)(*problems, *outages)
    return preflight


def _immich_outage(server: Server) -> list[str]:
    from screentest.archive.immich import Immich  # slow to import, and often not needed

    try:
        Immich(server)
    except ServiceFailed as error:
        return [f"{error} Check IMMICH_URL, or run with --no-archive and archive later."]
    return []


def _assume_host_inputs(preflight: Preflight, warn: bool) -> None:
    experiment = preflight.experiment
    preflight.sha256 = preflight.store.host_inputs(experiment.name) | preflight.sha256
    if warn and (remote := [name for name, file in experiment.inputs.items() if not file.local]):
        experiment.warnings.append(f"Not in inputs/, so the host must have: {', '.join(remote)}.")
