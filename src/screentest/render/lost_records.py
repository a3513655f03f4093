"""A worker may die with records that it had not published. The host keeps a copy of each with its job."""

from collections.abc import Sequence
from contextlib import suppress

from screentest.experiment.plan import Cell
from screentest.render.client import Client, Json
from screentest.store.records import FORMAT, Render
from screentest.store.store import Store

_RECORD = "screentest_record"
_RECENT_JOBS = 256  # more than others render in a night before this experiment's turn comes again


def carried(render: Render) -> Json:
    return {_RECORD: render.model_dump(mode="json")}


def recover_records(client: Client, store: Store, cells: Sequence[Cell]) -> None:
    """Saves, as submitted, the jobs for these cells that the host knows of and the store does not."""
    queue = client.get("/queue")  # first, since a job moves from there to the history
    finished = client.get(f"/history?max_items={_RECENT_JOBS}").values()
    wanted = {(cell.experiment, cell.key) for cell in cells}
    for job in (*queue["queue_running"], *queue["queue_pending"], *(entry["prompt"] for entry in finished)):
        with suppress(ValueError, LookupError, TypeError):  # It is somebody else's.
            render = Render.model_validate(job[3][_RECORD])
            is_ours = (render.experiment, render.key) in wanted and render.prompt_id == job[1]
            if is_ours and render.format <= FORMAT and not (store.render_folder(render) / "render.json").exists():
                store.save(render)
