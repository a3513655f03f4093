"""Turns a finished job into a record."""

import json

from screentest.experiment.graph import NONCE, Graph
from screentest.experiment.workflow_file import parse_workflow
from screentest.render.history import FinishedJob
from screentest.render.job import Job
from screentest.render.timing import timing_of
from screentest.store.records import JobText, OutputFile, Render


def _failure(finished: FinishedJob, posted: Graph, renewed: set[str]) -> str | None:
    if not finished.succeeded:
        return finished.error
    for id in sorted(renewed.intersection(finished.cached)):
        if posted.nodes[id].samples or posted.nodes[id].saves:
            return f"the host answered from its cache instead of running {posted.describe(id)}"
    if not any(map(finished.files_of, posted.savers)):
        return "the host reported success, but saved no file"
    return None


def outcome_of(render: Render, finished: FinishedJob, job: Job) -> Render:
    """`render` as rendered, failed or out of memory. Its files are still on the host."""
    posted = parse_workflow(json.dumps(render.graph), "the stored graph")
    renewed = {id for id, node in render.graph.items() if node["inputs"].get(NONCE) == render.prompt_id}
    lines, complete = job.log.lines_of(finished)
    update: dict[str, object] = {"text": JobText(node_text=finished.node_text, log=lines, complete=complete)}
    if error := _failure(finished, posted, renewed):
        state = "out_of_memory" if finished.ran_out_of_memory else "failed"
        return render.model_copy(update={**update, "state": state, "error": error})
    update["files"] = [
        OutputFile(on_host=file, saver=index)
        for index, id in enumerate(render.prefixes)
        for file in finished.files_of(id)
    ]
    cold = finished.is_first_of_launch or not set(finished.cached).issuperset(render.loaders)
    update["timing"] = timing_of(finished, posted, renewed, job.events).model_copy(
        update={"cold": cold, "shared": job.shared_the_host}
    )
    return render.model_copy(update={**update, "state": "rendered"})
