"""Turns a planned render into the graph that is posted, and its first record."""

import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from screentest.experiment.graph import NONCE, PREFIX, Graph, Node, Place, model_names
from screentest.experiment.inputs import file_inputs
from screentest.experiment.node_schema import Schema
from screentest.experiment.plan import Cell
from screentest.render.host import Launch
from screentest.store.files import safe_name
from screentest.store.records import Environment, Render

_WEIGHTS = re.compile(r"MODEL|CLIP|VAE|CONTROL_?NET|ENCODER|LORA|GLIGEN|HOOKS")
_PLAIN_VALUE = re.compile(r"STRING|INT|FLOAT|BOOLEAN|COMBO|\*|\[.*", re.S)


def _output_types(node: Node, schema: Schema) -> list[str]:
    return [str(kind) for kind in schema.get(node.class_type, {}).get("output", [])]


def _model_loaders(graph: Graph, schema: Schema) -> set[str]:
    def loads(node: Node) -> bool:
        gives_weights = any(map(_WEIGHTS.search, _output_types(node, schema)))
        if re.search(r"Load|(?<![A-Za-z])load", node.class_type):
            return gives_weights or bool(node.model_files)
        return gives_weights and not node.links

    return {id for id, node in graph.nodes.items() if loads(node)}


def _nonces(cell: Cell, schema: Schema, nonce: str, replaced: Mapping[str, str]) -> dict[Place, str]:
    """The host ignores an undeclared input but hashes it, so with a nonce every arm pays for the same work."""
    graph, rules = cell.arm.graph, cell.arm.evidence
    changed = {change.node_b for change in cell.arm.changes}

    def must_rerun(id: str) -> bool:  # a treatment that is served from the cache leaves no evidence
        return id in changed and bool(graph.nodes[id].patches or rules.require or rules.forbid)

    def is_plain(id: str) -> bool:
        return all(map(_PLAIN_VALUE.fullmatch, _output_types(graph.nodes[id], schema)))

    # Plain values that feed a loader stay cached too, or it would load again.
    loaders = [id for id in _model_loaders(graph, schema) if not must_rerun(id)]
    kept = graph.ancestors(loaders, lambda node, name: is_plain(node.links[name].node))
    stamps = {id: "".join(replaced.get(name, "") for name in graph.nodes[id].model_files) for id in kept}
    return {Place(id, NONCE): text for id in graph.nodes if (text := stamps.get(id, nonce))}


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
) -> Submission:
    """Uploads the inputs, and is safe to repeat."""
    graph, prompt_id = cell.graph, str(uuid.uuid4())
    models = {name: now.models[name] for name in model_names([graph])}
    files = {place: name for place, name in file_inputs(graph).items() if name in local_inputs}
    uploads = {place: launch.upload(*local_inputs[name]) for place, name in files.items()}
    # A prefix is used once, so that each file's name can be predicted.
    prefix = f"screentest/{safe_name(cell.experiment)}/{stem}_{prompt_id[:8]}"
    prefixes = {id: prefix + (f"-{index + 1}" if index else "") for index, id in enumerate(cell.arm.savers)}
    renamed = {Place(id, PREFIX): text for id, text in prefixes.items() if PREFIX in graph.nodes[id].inputs}
    nonces = _nonces(cell, launch.schema, prompt_id, launch.replaced_models(models))
    posted = graph.with_inputs(uploads | renamed | nonces)
    render = Render(
        key=cell.key,
        prompt_id=prompt_id,
        experiment=cell.experiment,
        scene=cell.scene.name,
        arm=cell.arm.name,
        seed=cell.seed,
        submitted_at=datetime.now(UTC).isoformat(timespec="microseconds"),
        commit=commit,
        environment=now.model_copy(update={"models": models}),
        prefixes=prefixes,
        # A LoRA loader reruns whenever the arm changes; that is no cold start.
        loaders=sorted(id for id in _model_loaders(graph, launch.schema) & graph.live if not graph.nodes[id].patches),
        graph=posted.without_secrets().to_api(),
    )
    about = render.model_dump(include={"key", "experiment", "scene", "arm", "seed"})
    names = {uploads[place]: name for place, name in files.items()}
    return Submission(render, posted.to_api(), {"screentest": {**about, "inputs": names}})
