"""Measures what the store lacks, and analyses it. Reports and schedules both come this way."""

from dataclasses import replace

from screentest.analysis.analyse import analyse
from screentest.analysis.analysis import Analysis
from screentest.analysis.records import Records
from screentest.measure.meter import Bench
from screentest.measure.registry import built_in
from screentest.stages.measure import Measuring
from screentest.stages.preflight import Preflight
from screentest.store.votes import read_votes


def bench_for(preflight: Preflight) -> Bench:
    return Bench(preflight.store, preflight.settings, read_votes(preflight.store, preflight.experiment.name))


def analysed(preflight: Preflight, records: Records, bench: Bench) -> Analysis:
    measuring = Measuring(records, preflight.registry, bench)
    measuring.keep_first_pops()
    measuring.run_frame_meters()
    measuring.run_other_meters()
    if preflight.experiment.settings.references:
        measuring.compare_taps()
    others = Measuring(records.others or Records(), built_in(), bench)
    others.run_frame_meters()
    measured, checked = measuring.records(), others.records()
    measured = replace(measured, others=checked, problems=(*measured.problems, *checked.problems))
    return analyse(preflight.experiment, measured, preflight.registry.metrics)
