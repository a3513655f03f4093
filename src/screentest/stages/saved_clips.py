"""Picks, from all that a job saved, the clip to measure and the others to check."""

from collections.abc import Iterator
from contextlib import suppress

from screentest.experiment.graph import Graph
from screentest.experiment.inputs import file_inputs
from screentest.experiment.outputs import media_savers
from screentest.experiment.plan import Cell
from screentest.experiment.secrets import MASK, Secrets
from screentest.experiment.workflow_file import stored_graph
from screentest.render.collect import with_clip_among
from screentest.render.download import NoClip
from screentest.store.records import OutputFile, Render
from screentest.store.store import Store


def _hashes(graph: Graph, secrets: Secrets) -> dict[str, str]:
    """These are equal for a planned graph and its record, which has other names for its input files."""
    return secrets.masked_graph(graph).with_inputs(dict.fromkeys(file_inputs(graph), MASK)).hashes


def _files_by_saver(cell: Cell, record: Render) -> dict[str, list[OutputFile]]:
    """They are by the id of the arm's saver. The record may be of another experiment, with other ids."""
    saved = {id: [file for file in record.files if file.saver == index] for index, id in enumerate(record.prefixes)}
    ours = _hashes(cell.graph, cell.arm.secrets)
    theirs = _hashes(stored_graph(record), cell.arm.secrets)

    def files_of(id: str) -> list[OutputFile]:
        twins = [each for each in saved if theirs[each] == ours[id]]
        return saved.get(id if id in twins else next(iter(twins), id), [])

    return {id: files_of(id) for id in media_savers(cell.arm.graph)}


def with_measured_clip(store: Store, cell: Cell, record: Render) -> Render:
    """Raises NoClip if the chosen saver left none."""
    if len(record.prefixes) == 1 or not all(id in cell.arm.outputs for id in cell.scene.output):
        return record
    by_saver = _files_by_saver(cell, record)
    files = [file for id in cell.scene.output for file in by_saver[cell.arm.outputs[id]]]
    if any(file.role != "extra" for file in files) and all(f.role == "extra" or f in files for f in record.files):
        return record
    return with_clip_among(store, record, files)


def other_clips(store: Store, cell: Cell, measured: Render) -> Iterator[tuple[str, Render]]:
    """Yields the record once for each, after words that name it alike in every arm."""
    if all(file.role != "extra" for file in measured.files):
        return
    names = {own: cell.scene.arms[0].graph.describe(shared) for shared, own in cell.arm.outputs.items()}
    for id, files in _files_by_saver(cell, measured).items():
        left = [file for file in files if file.role == "extra"]
        saver = names.get(id) or f"the added {cell.arm.graph.describe(id)}"
        with suppress(NoClip):
            while left:
                number = files.index(left[0]) + 1
                other = with_clip_among(store, measured, left)
                yield (saver if number == 1 else f"file {number} of {saver}"), other
                taken = {file.name for file in other.files if file.role != "extra"}
                left = [file for file in left if file.name not in taken]
