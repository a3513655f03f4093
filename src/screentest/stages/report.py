"""The report stage: label and measure what is missing, analyse, then write the report."""

import logging
from dataclasses import replace

from screentest.analysis.analyse import describe
from screentest.analysis.analysis import Analysis
from screentest.analysis.records import Records
from screentest.errors import BadInput
from screentest.measure.meter import Bench
from screentest.report.outcome import Outcome
from screentest.report.write import write_report
from screentest.stages.analysing import analysed, bench_for
from screentest.stages.first_refutations import keep_first_refutations
from screentest.stages.gather import gather
from screentest.stages.label import labelling, with_pictures
from screentest.stages.measure import Measuring
from screentest.stages.preflight import Preflight, Rendered
from screentest.stages.unpruning import fetch_pruned, kept_from_pruning
from screentest.store.files import remove_scratch
from screentest.store.records import Entry

log = logging.getLogger(__name__)


def unmeasured(rendered: Rendered) -> Outcome:
    """Tells what the records alone say."""
    experiment, store, registry = rendered.preflight.experiment, rendered.preflight.store, rendered.preflight.registry
    records = Measuring(gather(rendered), registry, Bench()).records()
    return Outcome(describe(experiment, records, registry.metrics), store.experiment_folder(experiment.name))


def _analysed(preflight: Preflight, records: Records, bench: Bench) -> Analysis:
    analysis = analysed(preflight, records, bench)
    skipped = {render.key: render.skip for render in analysis.skipped if render.skip}
    preflight.save_skips(skipped, preflight.skips().is_budget_spent)
    look, refuted = analysis.look, list(analysis.refutations)
    if look and all((entry.judged, entry.refuted) != (look, refuted) for entry in records.history):
        preflight.store.add_history(preflight.experiment.name, entry := Entry(judged=look, refuted=refuted))
        return replace(analysis, history=(*analysis.history, entry))  # The register counts what the report knew.
    return analysis


def report(rendered: Rendered, with_clips: bool = True) -> Outcome:
    """Without clips, the labelled copies are linked to but not made."""
    store, name = rendered.preflight.store, rendered.preflight.experiment.name
    folder = store.experiment_folder(name)
    with kept_from_pruning(rendered.preflight), store.lock(f"the report of {name}"):
        remove_scratch(folder / "clips")
        rendered.preflight.remember()
        keep_first_refutations(store, rendered.preflight.experiment)
        absent = [f"{why} Until then their clips do not play." for why in fetch_pruned(rendered.preflight)]
        log.info("Measuring")
        records, bench = gather(rendered), bench_for(rendered.preflight)
        records = replace(records, notes=(*records.notes, *absent))
        with labelling(name, folder, records if with_clips else Records()) as labelled:
            analysis = _analysed(rendered.preflight, records, bench)
            outcome = labelled(with_pictures(Outcome(analysis, folder, store.archive(name), votes=bench.votes)))
        return write_report(outcome)


def report_stored(preflight: Preflight, with_clips: bool = True) -> Outcome:
    if not preflight.experiment.takes and not any(preflight.store.renders(cell.key) for cell in preflight.cells):
        raise BadInput(
            f"{preflight.experiment.folder}: the store {preflight.store.root} holds no render of these workflows. "
            "Render them with `screentest run`, or pass the right --store."
        )
    return report(Rendered(preflight), with_clips)
