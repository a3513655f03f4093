"""The render stage: render what the schedule wants and the store lacks."""

import logging
from contextlib import closing
from dataclasses import replace

from screentest.errors import ServiceFailed
from screentest.experiment.claims import compared_metrics
from screentest.render.runner import Runner, RunOptions
from screentest.stages.following import follow_schedule
from screentest.stages.messages import StuckAlarm
from screentest.stages.preflight import Preflight, Rendered
from screentest.stages.unpruning import absent_renders, fetch_pruned, kept_from_pruning

log = logging.getLogger(__name__)


def render(preflight: Preflight, options: RunOptions) -> Rendered:
    experiment, store, host = preflight.experiment, preflight.store, preflight.host
    if not host:  # its clips are finished
        return Rendered(preflight)
    inputs = experiment.inputs.items()
    local = {name: (file.local, preflight.sha256[name]) for name, file in inputs if file.local}
    needs_warmth = any(
        preflight.registry.metrics[name].includes_loading for name in compared_metrics(experiment.settings)
    )
    options = replace(options, commit=experiment.commit(), keeps_warm=needs_warmth)
    # The host too: two experiments taking turns on it would spoil each other's timings.
    with (
        kept_from_pruning(preflight),
        store.lock(f"experiment {experiment.name}"),
        store.lock(f"the host {host.client.url}"),
        closing(Runner(host, store, local, options)) as runner,
    ):
        alarm = StuckAlarm(experiment.name, preflight.settings)
        host.client.on_silence, runner.on_quiet = alarm.host_is_silent, alarm.job_is_quiet
        preflight.remember()
        for text in experiment.warnings:
            log.warning("warning: %s", text)
        try:
            runner.resume(preflight.cells)
            absent = fetch_pruned(preflight)
            plan = host.client.patiently(lambda: preflight.make_plan(options))
            log.info("%s", plan)
            if plan.to_render:
                if any(cell in plan.reused for cell, _ in absent_renders(preflight)):
                    why = "Nothing was rendered, since new clips could not be compared with the pruned ones."
                    return Rendered(preflight, problems=[" ".join([why, *absent])])
                runner.bring_back(plan.reused)
            with runner.rendering(preflight.cells, plan.redone.disowned):
                follow_schedule(preflight, runner, alarm)
        except ServiceFailed as error:
            return Rendered(preflight, set(runner.made), [f"{error} Run again to go on: finished renders are kept."])
        return Rendered(preflight, set(runner.made))
