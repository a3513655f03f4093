"""Makes the labelled copies, side-by-sides, crops and stills that the store lacks."""

import logging
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from screentest.analysis.records import Records, RenderResult
from screentest.errors import BadInput, Problems
from screentest.media.crops import cut_crops, small_frame
from screentest.media.decode import Clip, verify
from screentest.media.label import write_labelled
from screentest.report.outcome import Outcome, crops_of, labelled_path, with_labels
from screentest.report.stills import stills_of, write_picture
from screentest.store.files import made_once
from screentest.store.made import note_made, remove_damaged

log = logging.getLogger(__name__)


def _verify(path: Path) -> None:
    verify(Clip.of(path))


def _is_here(render: RenderResult) -> bool:
    """A pruned clip that could not be fetched is reported from its measurements."""
    return bool(render.clip and render.clip.path.exists())


@contextmanager
def labelling(
    name: str, folder: Path, records: Records, but: Collection[str] = ()
) -> Iterator[Callable[[Outcome], Outcome]]:
    """Encodes while the block measures, since neither fills two cores alone. `but` names files that are not wanted.

    It yields a function that waits for the end, and notes in an outcome what could not be made.
    """
    pairs = [(pair.baseline, pair.variant) for pair in records.shown_pairs]
    shown: list[tuple[RenderResult, ...]] = [*pairs, *((render,) for render in records.with_pinned)]
    wanted = {labelled_path(folder, *arms): arms for arms in shown if all(map(_is_here, arms))}
    remove_damaged(folder, wanted, _verify)
    encoder = ThreadPoolExecutor(1)
    begun = {
        path: encoder.submit(made_once, path, partial(write_labelled, arms=with_labels(name, *arms)))
        for path, arms in wanted.items()
        if not (path.name in but or path.exists())
    }
    if begun:
        log.info("Labelling %s clips", len(begun))

    def finish(outcome: Outcome) -> Outcome:
        unmade, problems = {*outcome.unmade}, [*outcome.problems]
        for path, encoding in begun.items():
            try:
                encoding.result()
            except BadInput as error:
                unmade.add(path)
                problems += error.problems
        note_made(folder, wanted)
        return replace(outcome, unmade=unmade, problems=problems)

    try:
        yield finish
    finally:
        encoder.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for an encoder


def _with_crops(outcome: Outcome) -> Outcome:
    problems = Problems(outcome.problems)
    crops = [path for r in outcome.analysis.with_pinned for both in crops_of(outcome.folder, r) for _, path in both]
    remove_damaged(outcome.folder, crops, _verify)
    for render in outcome.analysis.with_pinned:
        missing = {crop: path for both in crops_of(outcome.folder, render) for crop, path in both if not path.exists()}
        with problems.gather():
            for crop, picture in cut_crops(render.clip, missing) if render.clip and missing else ():
                made_once(missing[crop], partial(picture.save, format="JPEG", quality=90))
    note_made(outcome.folder, crops)
    return replace(outcome, problems=problems)


def _with_stills(outcome: Outcome) -> Outcome:
    """A store that was pulled without its clips lacks nothing that a verdict needs, so that is no problem here."""
    problems, stills = Problems(outcome.problems), stills_of(outcome.analysis, outcome.folder)
    paths = [still.path for still in stills.values()]
    remove_damaged(outcome.folder, paths, _verify)
    for render, (frame, path) in stills.items():
        with problems.gather():
            if not path.exists() and render.clip and render.clip.path.exists():
                made_once(path, partial(small_frame(render.clip, frame).save, format="JPEG", quality=80))
    note_made(outcome.folder, paths)
    write_picture(outcome.analysis, stills, outcome.folder / "picture.jpg")
    return replace(outcome, problems=problems)


def with_pictures(outcome: Outcome) -> Outcome:
    return _with_stills(_with_crops(outcome))
