"""The part of the preflight that needs the host: what it lacks, would refuse, or would silently pass over."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from screentest.errors import suggestion
from screentest.experiment.experiment import Experiment
from screentest.experiment.fairness import UNREACHED
from screentest.experiment.graph import Graph, Place, model_files_in
from screentest.experiment.inputs import file_inputs
from screentest.experiment.node_schema import Schema, input_remarks, input_type, running_nodes, schema_problems
from screentest.experiment.outputs import media_savers
from screentest.experiment.scenes import Arm, origin_of
from screentest.experiment.sweep import places_of
from screentest.render.host import Host, Launch
from screentest.stages.packs import pack_problems
from screentest.stages.preflight import Preflight
from screentest.store.records import Environment

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Checked:
    path: Path
    graph: Graph
    arm: Arm | None = None

    def at(self, place: Place) -> str:
        return f"{self.graph.describe(place.node)}, input {place.input}"


class _Found(NamedTuple):
    text: str
    is_error: bool = True


def _graphs_to_check(experiment: Experiment, now: Environment) -> Iterator[_Checked]:
    """Yields each arm that this host is to render, at its extreme seeds, and any file that could not be made an arm."""
    arms = [(scene, arm) for scene in experiment.scenes for arm in scene.arms]
    read = {arm.path for _, arm in arms}
    yield from (_Checked(path, graph) for path, graph in experiment.workflows.items() if path not in read)
    for scene, arm in arms:
        seeds = [seed for seed in scene.seeds if seed is not None]
        for seed in sorted({min(seeds), max(seeds)}) if seeds else scene.seeds:
            if scene.can_render(arm, now):
                yield _Checked(arm.path, scene.graph_at(arm, seed), arm)


def _treated_places(checked: _Checked, experiment: Experiment) -> set[Place]:
    changes = [change for change in checked.arm.changes if change.reaches_output] if checked.arm else []
    changed = (Place(each.node_b, each.input) for each in changes if each.node_b and each.input)
    return {
        *changed,
        *(place for selector in experiment.settings.sweep for place in places_of(selector, checked.graph)),
    }


def _unheeded_inputs(checked: _Checked, experiment: Experiment, schema: Schema) -> Iterator[_Found]:
    """What the host runs all the same is an error only where the trial is about it."""
    treated = _treated_places(checked, experiment)
    added = {change.node_b for change in checked.arm.changes if change.kind == "added"} if checked.arm else set()
    for remark in (each for each in input_remarks(checked.graph, schema) if each.kind != "refused"):
        is_new = remark.place.node in added & checked.graph.live and remark.kind != "unremarkable"
        if remark.place in treated or is_new:
            yield _Found(f"{checked.at(remark.place)}: {remark.text}")
        elif remark.kind != "unremarkable":
            yield _Found(f"{checked.at(remark.place)}: {remark.text}", is_error=False)


def _idle_changes(checked: _Checked, schema: Schema) -> Iterator[_Found]:
    graph, changes = checked.graph, checked.arm.changes if checked.arm else []
    running = running_nodes(graph, schema)
    for change in changes:
        if not change.reaches_output and change.node_b and change.node_b not in running:
            yield _Found(f"{change.text}: {UNREACHED}")
    effective = [change for change in changes if change.reaches_output]
    dropped = ((graph.nodes[c.node_b], c.input) for c in effective if c.node_b and c.input and c.after is None)
    unread = [
        node.class_type in schema and not input_type(node, name, schema) and not name[-1].isdigit()
        for node, name in dropped
    ]
    if effective and sum(unread) == len(effective):
        yield _Found(f"{effective[0].text}: the node has no such input, so the host would render the baseline again.")
    for id in media_savers(graph):
        if id not in running and graph.nodes[id].class_type in schema:
            yield _Found(f"{graph.describe(id)} is no output node, so the host would not run it.", is_error=False)


def _path_loaders(checked: _Checked, folder: Path, schema: Schema) -> Iterator[_Found]:
    """An upload is known to the host by a bare name, and no route tells the folder that it lies in."""
    graph, files = checked.graph, file_inputs(checked.graph)
    for id in sorted(id for id in graph.live if "load" in graph.nodes[id].class_type.lower()):
        for name, value in graph.nodes[id].values.items():
            is_folder = name in ("directory", "folder", "path") and value and not Path(str(value)).is_absolute()
            is_ours = is_folder and any((within / str(value)).is_dir() for within in (folder, folder / "inputs"))
            kind = input_type(graph.nodes[id], name, schema)
            if is_ours and kind == "COMBO":
                yield _Found(
                    f"{checked.at(Place(id, name))}: a folder is not uploaded, so the host would not read {value} "
                    "from inputs/. Make it a clip and load that, or keep the folder only on the host."
                )
            elif (is_ours or Place(id, name) in files) and kind == "STRING":
                yield _Found(
                    f"{checked.at(Place(id, name))}: this loader opens a path on the host, so it cannot be given "
                    f"{value} from inputs/. Use one that takes uploads, such as LoadVideo, VHS_LoadVideo, LoadImage "
                    "or LoadAudio, or give the absolute path of a copy on the host."
                )


def _is_misplaced_lora(name: str, value: object, launch: Launch) -> bool:
    is_in_stack = isinstance(value, dict) and value.get("lora") == name
    return is_in_stack and not any("lora" in folder.lower() for folder in launch.folders_of(name))


def _model_files(checked: _Checked, launch: Launch) -> Iterator[_Found]:
    """The host checks a name that it offers in a list. Any other it may pass over, as LoRA stacks do."""
    nodes = {id: checked.graph.nodes[id] for id in sorted(checked.graph.live)}
    for place, value in ((Place(id, name), v) for id, node in nodes.items() for name, v in node.values.items()):
        for name in model_files_in(value):
            kind = input_type(nodes[place.node], place.input, launch.schema)
            if name not in launch.model_names and kind != "COMBO":
                hint, is_nested = suggestion(name, launch.model_names), name != value
                text = f"the model file {name} is not in the host's model folders.{hint}"
                advice = "Ask the host's owner for it, or pick another." if is_nested else "It cannot be fingerprinted."
                yield _Found(f"{checked.at(place)}: {text} {advice}", is_error=is_nested)
            elif _is_misplaced_lora(name, value, launch):
                yield _Found(f"{checked.at(place)}: {name} is not among the host's LoRAs, so it would be passed over.")
            elif name in launch.model_names and not launch.models([name])[name].is_known:
                yield _Found(
                    f"{checked.at(place)}: the host gives no size or date for {name}, so new weights under that name "
                    "would go unnoticed. The probe gives both.",
                    is_error=False,
                )


def _of_graph(checked: _Checked, experiment: Experiment, launch: Launch) -> Iterator[_Found]:
    if any(node.real_hashes is not None for node in checked.graph.nodes.values()):
        yield _Found(
            "this is a shared copy whose secrets are masked, so it cannot be rendered. Push a branch with the real "
            "file and plan it again, or run the experiment from its own folder."
        )
    yield from map(_Found, schema_problems(checked.graph, launch.schema))
    yield from _unheeded_inputs(checked, experiment, launch.schema)
    yield from _idle_changes(checked, launch.schema)
    yield from _path_loaders(checked, experiment.folder, launch.schema)
    yield from _model_files(checked, launch)


def _input_file_problems(preflight: Preflight, host: Host, graphs: list[_Checked]) -> Iterator[str]:
    experiment = preflight.experiment
    upload_limit = (host.client.get_optional("/features") or {}).get("max_upload_size")
    for name, file in experiment.inputs.items():
        problem = None
        if file.local and upload_limit and file.local.stat().st_size > upload_limit:
            problem = f"is over the host's upload limit of {upload_limit // 2**20} MiB. Move it to the host."
        elif not file.local and (sha256 := host.sha256_of(file.on_host)):
            preflight.sha256[name] = sha256
        elif not file.local:
            problem = f"is neither in {experiment.folder / 'inputs'} nor on the host. Put it in the first."
        for each in graphs if problem else ():
            for place in (place for place, used in file_inputs(each.graph).items() if used == name):
                yield f"{each.path}: {each.at(place)}: the file {name} {problem}"


def host_problems(preflight: Preflight, host: Host) -> Iterator[str]:
    """Adds its warnings to the experiment's, and the checksums of the host's input files to the preflight's."""
    experiment, launch = preflight.experiment, host.launch()
    now = launch.environment([])
    yield from pack_problems(experiment, host, now)  # first, since the register shows the first
    graphs = list(_graphs_to_check(experiment, now))
    if experiment.scenes and not graphs:
        declared = "; ".join(f"{arm}: {each}" for arm, each in experiment.settings.environments.items())
        yield (
            f"The host fits none of the declared environments, or fits several alike ({declared}). It has ComfyUI "
            f"{now.comfyui_version} on {now.device}. To say which label it has now, pass --environment LABEL."
        )
    files_with: dict[_Found, dict[str, None]] = defaultdict(dict)  # arms share most of their problems
    for checked in graphs:
        for found in _of_graph(checked, experiment, launch):
            path, arm = checked.path.relative_to(experiment.folder), checked.arm
            files_with[found][origin_of(path, arm.plain_name, arm.is_edit) if arm else str(path)] = None
    for found, files in files_with.items():
        text = experiment.secrets.masked(f"{', '.join(files)}: {found.text}")
        if found.is_error:
            yield text
        elif any(each.is_error for each in files_with):  # the run ends here, and this may be the cause
            log.warning("warning: %s", text)
        else:
            experiment.warn(text)
    yield from _input_file_problems(preflight, host, graphs)
