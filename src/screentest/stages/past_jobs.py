"""The workflows that a host last ran, as their makers would know them."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from screentest.errors import BadInput, ServiceFailed
from screentest.experiment.graph import NONCE, PREFIX, Graph
from screentest.experiment.inputs import file_inputs
from screentest.experiment.outputs import media_savers
from screentest.experiment.workflow_file import parse_workflow
from screentest.render.client import Client

_PAGE_SIZES = (32, 512, 100_000)  # A host keeps thousands of jobs, each with its whole graph.


@dataclass(frozen=True)
class _Job:
    graph: Graph
    is_ours: bool
    names: Mapping[str, str]
    """Our own renders load their inputs under checksums, and note the names that they had."""


@dataclass(frozen=True)
class PastJobs:
    graphs: Sequence[Graph]
    """The oldest comes first."""
    uploads: Mapping[str, str]
    """For each input that has its own name back, this is the name that the host has it under."""


def _job(entry: Any) -> _Job | None:
    """Returns None for one that failed, or that saved no clip."""
    with suppress(BadInput, LookupError, TypeError, AttributeError, ValueError):
        _, id, posted, extra, *_ = entry["prompt"]
        graph = parse_workflow(json.dumps(posted), f"job {id}")
        if entry["status"]["status_str"] != "success" or entry["outputs"].keys().isdisjoint(media_savers(graph)):
            return None
        noted = (extra.get("extra_pnginfo") or {}).get("screentest") or {}
        # A warm-up notes nothing. One of our clips that was dropped into the editor has the prefix, but no nonce.
        inputs = [node["inputs"] for node in posted.values()]
        is_warm_up = any(NONCE in each and str(each.get(PREFIX)).startswith("screentest/") for each in inputs)
        return _Job(graph, bool(noted) or is_warm_up, dict(noted.get("inputs", {})))
    return None


def _finished_jobs(client: Client, wanted: int) -> list[_Job]:
    for size in _PAGE_SIZES:
        history = client.json_of(client.request("GET", "/history", params={"max_items": size}))
        if not isinstance(history, dict):
            raise ServiceFailed(f"{client.url} does not answer like ComfyUI. Check the URL and its path.")
        jobs = list(filter(None, map(_job, history.values())))
        if len(history) < size or sum(not job.is_ours for job in jobs) >= wanted:
            break
    return jobs


def last_jobs(client: Client, count: int) -> PastJobs:
    jobs = _finished_jobs(client, count)
    chosen = [job.graph for job in [job for job in jobs if not job.is_ours] or jobs][-count:]
    if len(chosen) < count:
        raise BadInput(
            f"The history of {client.url} has {'only one' if chosen else 'no'} finished job to start from. ComfyUI "
            "forgets its jobs when it restarts. Run the workflow in the editor, or pass --from WORKFLOW."
        )
    used = {name for graph in chosen for name in file_inputs(graph).values()}
    known = {upload: name for job in jobs for upload, name in job.names.items() if upload in used}
    taken = [*known.values(), *used]
    names = {upload: name for upload, name in known.items() if taken.count(name) == 1}
    graphs = [g.with_inputs({at: names[name] for at, name in file_inputs(g).items() if name in names}) for g in chosen]
    return PastJobs(graphs, {name: upload for upload, name in names.items()})
