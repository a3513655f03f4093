"""The report stage: label and measure what is missing, analyse, then write the report."""

import logging
from dataclasses import replace

from screentest.analysis.analysis import Analysis, analyse, describe
from screentest.analysis.records import Records
from screentest.errors import BadInput
from screentest.measure.meter import Bench
from screentest.measure.registry import built_in
from screentest.report.outcome import Outcome
from screentest.report.write import write_report
from screentest.stages.gather import gather
from screentest.stages.label import labelling, with_crops
from screentest.stages.measure import Measuring
from screentest.stages.preflight import Preflight
from screentest.stages.render import Rendered
from screentest.store.files import remove_scratch
from screentest.store.records import Entry
from screentest.store.votes import read_votes

log = logging.getLogger(__name__)


def unmeasured(rendered: Rendered) -> Outcome:
    """Tells what the records alone say."""
    experiment, store, registry = rendered.preflight.experiment, rendered.preflight.store, rendered.preflight.registry
    records = Measuring(gather(rendered), registry, Bench()).records()
    return Outcome(describe(experiment, records, registry.metrics), store.experiment_folder(experiment.name))


def _analysed(preflight: Preflight, records: Records) -> Analysis:
    experiment, store = preflight.experiment, preflight.store
    measuring = Measuring(
        records, preflight.registry, Bench(store, preflight.settings, read_votes(store, experiment.name))
    )
    measuring.keep_first_pops()
    measuring.run_frame_meters()
    measuring.run_other_meters()
    if experiment.settings.references:
        measuring.compare_taps()
    measured = measuring.records()
    others = Measuring(records.others or Records(), built_in(), Bench(store, preflight.settings))
    others.run_frame_meters()
    checked = others.records()
    measured = replace(measured, others=checked, problems=(*measured.problems, *checked.problems))
    analysis = analyse(experiment, measured, preflight.registry.metrics)
    look, refuted = analysis.look, list(analysis.refutations)
    if look and all((entry.judged, entry.refuted) != (look, refuted) for entry in records.history):
        store.add_history(experiment.name, Entry(judged=look, refuted=refuted))
    return analysis


def report(rendered: Rendered, with_clips: bool = True) -> Outcome:
    """Without clips, the labelled copies are linked to but not made."""
    store, name = rendered.preflight.store, rendered.preflight.experiment.name
    folder = store.experiment_folder(name)
    with store.lock(f"the report of {name}"):
        remove_scratch(folder / "clips")
        rendered.preflight.remember()
        log.info("Measuring")
        records = gather(rendered)
        with labelling(name, folder, records if with_clips else Records()) as labelled:
            outcome = labelled(with_crops(Outcome(_analysed(rendered.preflight, records), folder, store.archive(name))))
        return write_report(outcome)


def report_stored(preflight: Preflight, with_clips: bool = True) -> Outcome:
    if not preflight.experiment.takes and not any(preflight.store.renders(cell.key) for cell in preflight.cells):
        raise BadInput(
            f"{preflight.experiment.folder}: the store {preflight.store.root} holds no render of these workflows. "
            "Render them with `screentest run`, or pass the right --store."
        )
    return report(Rendered(preflight), with_clips)
