"""The report stage: label and measure what is missing, then write the report."""

import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from screentest.errors import BadInput
from screentest.experiment.claims import Comparison
from screentest.media.crops import Crop, cut_crops
from screentest.media.decode import Clip
from screentest.media.label import Label, write_labelled, write_side_by_side
from screentest.report.results import PairResult, RenderResult, Results
from screentest.report.write import write_report
from screentest.stages.adherence import Counter
from screentest.stages.check import Preflight
from screentest.stages.depth import add_depths
from screentest.stages.gates import breaches
from screentest.stages.gather import gather
from screentest.stages.measurements import Measurements
from screentest.stages.render import Rendered
from screentest.stages.verdicts import judge_claims
from screentest.store.files import made_once, remove_scratch
from screentest.store.votes import Votes, read_votes

log = logging.getLogger(__name__)


def _with_label(results: Results, render: RenderResult) -> tuple[Clip, Label]:
    assert render.clip
    return render.clip, Label(results.name, render.scene, render.arm, render.seed, render.rehearsal)


def _label_render(results: Results, render: RenderResult) -> None:
    clip, label = _with_label(results, render)
    assert render.measurement
    path = results.folder / "clips" / f"{render.stem}.mp4"
    render.labelled_clip = made_once(path, partial(write_labelled, clip=clip, label=label))

    def crop_path(crop: Crop) -> Path:
        return results.folder / "pops" / f"{render.stem[-8:]}_{crop.frame}_{'_'.join(map(str, crop.box))}.jpg"

    sides = [
        (Crop(pop.before_frame, pop.box), Crop(pop.after_frame, pop.box)) for pop in render.measurement.popping.events
    ]
    missing = {crop for both in sides for crop in both if not crop_path(crop).exists()}
    for crop, picture in cut_crops(clip, missing):
        made_once(crop_path(crop), partial(picture.save, format="JPEG", quality=90))
    render.crops = [(crop_path(before), crop_path(after)) for before, after in sides]


def _measure_pair(measurements: Measurements, pair: PairResult) -> None:
    baseline, variant = pair.baseline, pair.variant
    if pair.measurement is None and baseline.clip and variant.clip:
        measured = measurements.of_pair(baseline.clip, variant.clip, baseline.content_id, variant.content_id)
        baseline.measurement, variant.measurement, pair.measurement = measured


def _label_pair(results: Results, pair: PairResult) -> None:
    baseline, variant = _with_label(results, pair.baseline), _with_label(results, pair.variant)
    path = results.folder / "clips" / f"{pair.variant.stem}_beside_{pair.baseline.stem[-8:]}.mp4"
    pair.side_by_side = made_once(path, partial(write_side_by_side, baseline=baseline, variant=variant))


def _attempt(results: Results, steps: Iterable[Callable[[], None]]) -> None:
    """One unreadable clip is reported, and costs the others nothing."""
    for step in steps:
        try:
            step()
        except BadInput as error:
            results.problems += [problem for problem in error.problems if problem not in results.problems]


def _measure_and_label(results: Results, measurements: Measurements) -> None:
    """What has been measured is encoded while the next is measured: neither fills two cores alone."""
    encoder = ThreadPoolExecutor(1)
    labelling: dict[RenderResult | PairResult, Future[None]] = {}

    def finish_render(render: RenderResult) -> None:
        if render.clip and render not in labelling:
            render.measurement = render.measurement or measurements.of_clip(render.clip, render.content_id)
            labelling[render] = encoder.submit(_label_render, results, render)

    def finish_pair(pair: PairResult) -> None:
        _measure_pair(measurements, pair)
        if pair.measurement:
            labelling[pair] = encoder.submit(_label_pair, results, pair)
            finish_render(pair.baseline)
            finish_render(pair.variant)

    try:
        _attempt(results, (partial(finish_pair, pair) for pair in (*results.pairs, *results.repeats, *results.replays)))
        _attempt(results, (partial(finish_render, render) for render in results.renders))
        _attempt(results, (partial(_measure_pair, measurements, pair) for pair in results.spreads))
        _attempt(results, (future.result for future in labelling.values()))
    finally:
        encoder.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for an encoder


def _count_objects(results: Results, counter: Counter) -> None:
    for render in results.renders:
        if render.clip and render.measurement and (expect := results.settings.expected_in(render.scene)):
            render.adherence = counter.of_clip(render.clip, render.content_id, expect)


def _count_votes(results: Results, votes: Votes) -> None:
    results.voted_at = votes.newest
    for pair in results.pairs:
        pair.preference = votes.preference(pair.baseline.content_id, pair.variant.content_id)
    for render in results.renders:
        if render.measurement and render.measurement.popping.count is not None and votes.newest:
            verdicts = [votes.pop_verdict(render.content_id, p.frame, p.box) for p in render.measurement.popping.events]
            render.confirmed_pops = None if None in verdicts else verdicts.count(True)


def finish(results: Results, measurements: Measurements, comparisons: Sequence[Comparison] = ()) -> Results:
    _measure_and_label(results, measurements)
    if store := measurements.store:  # two bare clips are only described
        results.breaches += breaches(results)
        if results.settings.references:
            add_depths(results, store)
        _count_objects(results, Counter(store))
        _count_votes(results, read_votes(store, results.name))
        results.claims = judge_claims(results, comparisons, store)
    results.report = write_report(results)
    return results


def report(rendered: Rendered) -> Results:
    store, name = rendered.preflight.store, rendered.preflight.experiment.name
    with store.lock(f"the report of {name}"):
        remove_scratch(store.experiment_folder(name) / "clips")
        rendered.preflight.remember()
        log.info("Labelling and measuring")
        return finish(gather(rendered), Measurements(store), rendered.preflight.experiment.comparisons)


def report_stored(preflight: Preflight) -> Results:
    if not preflight.experiment.takes and not any(preflight.store.renders(cell.key) for cell in preflight.cells):
        raise BadInput(
            f"{preflight.experiment.folder}: the store {preflight.store.root} holds no render of these workflows. "
            "Render them with `screentest run`, or pass the right --store."
        )
    return report(Rendered(preflight))
