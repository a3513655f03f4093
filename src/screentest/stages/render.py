"""The render stage: render what the store lacks."""

import logging
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass, replace

from screentest.errors import ServiceFailed
from screentest.render.runner import Runner, RunOptions
from screentest.stages.preflight import Preflight, tell_warnings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rendered:
    preflight: Preflight
    made: Collection[str] = ()
    """These are the prompt ids of this run's renders."""
    problems: Collection[str] = ()


def render(preflight: Preflight, options: RunOptions) -> Rendered:
    experiment, store, host = preflight.experiment, preflight.store, preflight.host
    if not host:  # its clips are finished
        return Rendered(preflight)
    inputs = experiment.inputs.items()
    local = {name: (file.local, preflight.sha256[name]) for name, file in inputs if file.local}
    # The host too: two experiments taking turns on it would spoil each other's timings.
    with (
        store.lock(f"experiment {experiment.name}"),
        store.lock(f"the host {host.client.url}"),
        closing(Runner(host, store, local, replace(options, commit=experiment.commit()))) as runner,
    ):
        preflight.remember()
        tell_warnings(experiment)
        try:
            runner.resume(preflight.cells)
            plan = host.client.patiently(lambda: preflight.make_plan(options))
            log.info("%s", plan)
            runner.run(preflight.groups, plan.disowned)
        except ServiceFailed as error:
            return Rendered(preflight, set(runner.made), [f"{error} Run again to go on: finished renders are kept."])
        return Rendered(preflight, set(runner.made))
