"""Turns a planned render into the graph that is posted, and its first record."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from screentest.experiment.graph import PREFIX, Place, model_names
from screentest.experiment.inputs import file_inputs
from screentest.experiment.plan import Cell
from screentest.render.host import Launch
from screentest.render.nonces import nonces, whole_model_loaders
from screentest.store.files import safe_name, short_stem
from screentest.store.records import Environment, Render


@dataclass(frozen=True)
class Submission:
    render: Render
    graph: dict[str, Any]
    embedded: dict[str, Any]
    """For savers to write into their files, beside the graph."""


def prepare(
    cell: Cell,
    stem: str,
    launch: Launch,
    now: Environment,
    local_inputs: Mapping[str, tuple[Path, str]],
    commit: str | None,
    run: str,
) -> Submission:
    """Uploads the inputs, and is safe to repeat."""
    graph, prompt_id = cell.graph, str(uuid.uuid4())
    models = {name: now.models[name] for name in model_names([graph])}
    files = {place: name for place, name in file_inputs(graph).items() if name in local_inputs}
    uploads = {place: launch.upload(*local_inputs[name]) for place, name in files.items()}
    # A prefix is used once, so that each file's name can be predicted.
    prefix = f"screentest/{safe_name(cell.experiment)}/{short_stem(stem)}_{prompt_id[:8]}"
    prefixes = {id: prefix + (f"-{index + 1}" if index else "") for index, id in enumerate(cell.arm.savers)}
    renamed = {Place(id, PREFIX): text for id, text in prefixes.items() if PREFIX in graph.nodes[id].inputs}
    renewed = nonces(cell.arm, launch.schema, prompt_id, launch.replaced_models(models))
    posted = graph.with_inputs(uploads | renamed | renewed)
    render = Render(
        key=cell.key,
        prompt_id=prompt_id,
        experiment=cell.experiment,
        scene=cell.scene.name,
        arm=cell.arm.name,
        seed=cell.seed,
        submitted_at=datetime.now(UTC).isoformat(timespec="microseconds"),
        commit=commit,
        run=run,
        planned_with=cell.planned_with,
        environment=now.model_copy(update={"models": models}),
        prefixes=prefixes,
        has_short_names=True,
        loaders=whole_model_loaders(graph, launch.schema),
        graph=cell.arm.secrets.masked_graph(posted).to_api(),
        holds_secret=bool(cell.arm.secrets),
    )
    about = render.model_dump(include={"key", "experiment", "scene", "arm", "seed"})
    names = {uploads[place]: name for place, name in files.items()}
    return Submission(render, posted.to_api(), {"screentest": {**about, "inputs": names}})
