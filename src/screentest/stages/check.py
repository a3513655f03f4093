"""The preflight finds every problem that can be known before any GPU time. It writes nothing in the store."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from screentest.analysis.design import design_problems, design_warnings, unswitched_problems, with_implied_claims
from screentest.analysis.reach import margin_warnings
from screentest.archive.server import Server, server_in
from screentest.errors import BadInput, Problems, ServiceFailed
from screentest.experiment.experiment import Experiment, folder_at, name_of, read_experiment
from screentest.experiment.node_schema import Schema
from screentest.experiment.plan import plan_groups
from screentest.experiment.resolver import Resolver
from screentest.measure.extra import switch_problems
from screentest.measure.meters.capture import CaptureMeter
from screentest.measure.registry import Registry, built_in, lab_registry
from screentest.render.address import address_in
from screentest.render.client import Client
from screentest.render.host import Host
from screentest.render.instruments import CACHE_NODE
from screentest.render.runner import RunOptions
from screentest.settings import Settings
from screentest.stages.baselines import measured_baselines
from screentest.stages.host_check import host_problems
from screentest.stages.messages import stuck_after_s
from screentest.stages.preflight import Preflight
from screentest.store.branch_records import Source
from screentest.store.files import sha256_of
from screentest.store.graph_records import MadeGraph
from screentest.store.store import Store

Target = Path | Source | Experiment
"""A path is a folder, or else the name of an experiment that `results pull` brought."""
_SPARE_BYTES = 100 * 2**20


def _disk_problems(store: Store, needed_bytes: int) -> Iterator[str]:
    folder = next(path for path in (store.root, *store.root.parents) if path.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        yield f"{store.root}: the store cannot be written, since {folder} is not a writable folder. Pass --store."
    elif needed_bytes and (free := shutil.disk_usage(folder).free) < needed_bytes + _SPARE_BYTES:
        yield (
            f"{store.root}: {free // 2**20:,} MiB of disk is free, and this run needs about "
            f"{(needed_bytes + _SPARE_BYTES) // 2**20:,} MiB. Free some, or pass --store."
        )


def read_folder(path: Path, settings: Settings, host: Host | None = None, with_pins: bool = True) -> Experiment:
    folder = folder_at(path)

    def recall() -> dict[str, MadeGraph]:
        return settings.for_experiment(folder).open_store().made_graphs(name_of(folder))

    return read_experiment(path, with_pins=with_pins, resolver=Resolver(recall, definitions_of(host)))


def definitions_of(host: Host | None) -> Callable[[], Schema] | None:
    return (lambda: host.launch().schema) if host else None


def _read(target: Target, settings: Settings, host: Host | None) -> Experiment:
    if isinstance(target, Experiment):
        return target
    if isinstance(target, Path) and target.exists():
        return read_folder(target, settings, host)
    store = settings.open_store()
    if isinstance(target, Source):
        resolver = Resolver(partial(store.made_graphs, target.name), definitions_of(host))
        return replace(read_experiment(store.source_folder(target), target.name, resolver=resolver), source=target)
    pulled = store.source(target.as_posix()) or store.source(target.name)
    return _read(pulled, settings, host) if pulled else read_experiment(target)


def _captures(experiment: Experiment) -> CaptureMeter:
    has_cache = any(node.class_type == CACHE_NODE for graph in experiment.graphs for node in graph.nodes.values())
    return CaptureMeter(dict.fromkeys([*experiment.settings.capture, *(["skipped"] if has_cache else [])]))


def examine(
    target: Target, settings: Settings, registry: Registry | None = None, host: Host | None = None
) -> Preflight:
    """Reads the files and the settings. What is wrong is left in the experiment's problems, for `keyed` to raise."""
    experiment = _read(target, settings, host)
    settings = settings.for_experiment(experiment.folder).with_flags(perception=experiment.settings.perception)
    preflight, problems = Preflight(experiment, settings, Store(Path(".screentest")), built_in()), experiment.problems
    with problems.gather():
        preflight.store = settings.open_store()
        problems += _disk_problems(preflight.store, 0)
        registry = registry or lab_registry(settings.file, settings.path, settings.path.parent)
        registry = registry.plus(_captures(experiment))
        preflight.registry = registry.with_perception(settings.perception)
        known = registry.with_perception().metrics
        experiment.settings = with_implied_claims(experiment.settings, known)
        problems += design_problems(experiment, known)
        problems += unswitched_problems(experiment, known, preflight.registry.metrics)
    if not problems:
        experiment.warnings += design_warnings(experiment, preflight.registry.metrics)
        experiment.warnings += (warning for meter in preflight.registry.meters for warning in meter.warnings())
    preflight.sha256 = {name: sha256_of(file.local) for name, file in experiment.inputs.items() if file.local}
    return preflight


def keyed(examined: Preflight, host: Host | None = None, outages: Sequence[str] = ()) -> Preflight:
    """Returns a copy that is checked against the host and has its renders' keys, or raises with every problem."""
    problems, outages = Problems(examined.experiment.problems), list(outages)
    experiment = replace(examined.experiment, warnings=list(examined.experiment.warnings))
    preflight = replace(examined, experiment=experiment, host=host, sha256=dict(examined.sha256))
    try:
        if host:
            # A pipeline's render comes this way too.
            problems += [*experiment.objections, *switch_problems(experiment.settings.perception)]
            problems += host_problems(preflight, host)
        else:
            preflight.sha256 = preflight.store.host_inputs(experiment.name) | preflight.sha256
        if not (problems or (examined.groups and examined.sha256 == preflight.sha256)):
            preflight.groups = plan_groups(experiment, preflight.sha256)
    except ServiceFailed as error:
        outages += error.problems
    except BadInput as error:
        problems += error.problems
    if problems or outages:
        raise (BadInput if problems else ServiceFailed)(*experiment.secrets.masked([*problems, *outages]))
    return preflight


def planned(preflight: Preflight, options: RunOptions) -> Preflight:
    Problems(_disk_problems(preflight.store, preflight.make_plan(options).needed_bytes)).raise_if_any()
    if preflight.plan.to_render:
        for text in margin_warnings(preflight.experiment, preflight.registry.metrics, measured_baselines(preflight)):
            preflight.experiment.warn(text)
    return preflight


def host_in(settings: Settings, options: RunOptions) -> Host | None:
    address = address_in(settings)
    return Host(Client(address, options.wait_s), options.environment) if address else None


def check_offline(target: Target, settings: Settings) -> Preflight:
    """Does as much as the stages after rendering need."""
    return keyed(examine(target, settings))


def check(
    target: Target, settings: Settings, options: RunOptions, *, needs_host: bool = False, archive: bool | None = False
) -> Preflight:
    """With None for `archive`, the settings decide."""
    host, host_mistakes, outages = None, Problems(), []
    with host_mistakes.gather():
        if not (host := host_in(settings, options)) and needs_host:
            raise BadInput("No host is set. Pass --host URL, or set COMFYUI_URL.")
    preflight = examine(target, settings, host=host)
    experiment = preflight.experiment
    experiment.problems += [*experiment.objections, *switch_problems(experiment.settings.perception)]
    if experiment.settings.clips or experiment.takes:
        return keyed(preflight)
    experiment.problems += host_mistakes
    with experiment.problems.gather():
        stuck_after_s(settings)
    with experiment.problems.gather():
        if immich := server_in(settings, archive):
            preflight.immich, outages = immich, _immich_outage(immich)
    if not host and (remote := [name for name, file in experiment.inputs.items() if not file.local]):
        experiment.warnings.append(f"Not in inputs/, so the host must have: {', '.join(remote)}.")
    unsure = (c for scene in experiment.scenes for arm in scene.arms for c in arm.changes if not c.reaches_output)
    for change in () if host else unsure:
        experiment.warn(f"{change.text}: this cannot reach the saved output. Only a viewer may stay so.")
    return planned(keyed(preflight, host, outages), options)


def _immich_outage(server: Server) -> list[str]:
    from screentest.archive.immich import Immich  # slow to import, and often not needed

    try:
        Immich(server)
    except ServiceFailed as error:
        return [f"{error} Check IMMICH_URL, or run with --no-archive and archive later."]
    return []
