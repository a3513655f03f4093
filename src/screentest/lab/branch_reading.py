"""Reads a branch's experiment, with one of the lab's hosts if its editor files or its edits need one."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from screentest.errors import BadInput, ServiceFailed
from screentest.experiment.experiment import Experiment
from screentest.experiment.resolver import Resolver
from screentest.lab.branch import Branch, needs_host
from screentest.lab.own_experiments import Found
from screentest.lab.sources import read_own
from screentest.render.host import Host
from screentest.render.runner import RunOptions
from screentest.stages.check import definitions_of

NO_GPU = "The lab has no GPU yet. Add one: screentest pipeline add-gpu NAME URL"


def _is_finished(branch: Branch, experiment: Experiment) -> bool:
    with suppress(BadInput):
        return not needs_host(branch.check(experiment))
    return False


def read_with_hosts(branch: Branch, checkout: Path, found: Found) -> Experiment:
    def read(host: Host | None) -> Experiment:
        return read_own(checkout, found, Resolver(partial(branch.store.made_graphs, found.name), definitions_of(host)))

    remembered = read(None)
    if not remembered.resolver.is_needed:
        return remembered
    if _is_finished(branch, read(None)):  # A check leaves its findings in the experiment, so it gets its own.
        return remembered
    if not branch.locks:
        raise BadInput(NO_GPU)
    readings: list[Experiment] = []
    outages: list[str] = []
    for lock in branch.locks:
        try:
            readings.append(read(branch.host_at(lock.url, RunOptions())))
        except ServiceFailed as error:
            outages += (f"{lock.name}: {problem}" for problem in error.problems)
    if not readings:
        raise ServiceFailed(*outages)
    # A host that takes the remembered graphs comes first, since new ones would have their renders made again.
    return min(readings, key=lambda each: (len(each.problems), len(each.resolver.made)))
