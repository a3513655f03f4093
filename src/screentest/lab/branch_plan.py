"""What a branch needs rendered, and on which of the lab's GPUs it can be, found before any lock is taken."""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from screentest.errors import BadInput, Problems, ScreentestError, ServiceFailed
from screentest.git.locks import Lock
from screentest.git.repository import FETCHED, Repository
from screentest.lab.branch import Branch, StageProgress, is_complete, needs_host
from screentest.lab.branch_reading import NO_GPU, read_with_hosts
from screentest.lab.inheritance import edits_of
from screentest.lab.lab import TREES_ONLY, Branches
from screentest.lab.own_experiments import TAKEN, Found, own_experiments
from screentest.lab.sources import keep_source
from screentest.render.runner import RunOptions
from screentest.stages.preflight import Preflight
from screentest.store.files import write_text
from screentest.store.store import Store

log = logging.getLogger(__name__)


def _main_in(branch: Branch, checkout: Repository) -> str:
    name = branch.lab.main_branch
    if not (main := checkout.commit_of(FETCHED + name, f"refs/heads/{name}")):
        raise BadInput(f"{checkout.folder} lacks the branch {name}, so what is inherited cannot be told. Fetch it.")
    return main


def _survey(branch: Branch) -> Branches:
    """The other branches' files are not needed, and so they get a mirror of their own, with gaps."""
    with TemporaryDirectory() as folder:
        return replace(branch.lab, store=Store(Path(folder))).survey(branch.results.sources, TREES_ONLY)


def _own(branch: Branch, checkout: Repository, commit: str, survey: Branches) -> list[Found]:
    own = own_experiments(checkout, {branch.name: commit}, _main_in(branch, checkout)).get(branch.name, [])
    inherited = {f.folder for f in survey.changed.get(branch.name, []) if f not in survey.own.get(branch.name, [])}
    own = [found for found in own if found.folder not in inherited]
    if twice := [name for name, count in Counter(found.name for found in own).items() if count > 1]:
        raise BadInput(*(f"Two folders of this branch are named {name}. Rename one." for name in twice))
    return own


def _owners(branch: Branch, names: Sequence[str], survey: Branches) -> dict[str, str]:
    """A name has one report and one album, so it stays with the first branch to use it for as long as that does."""
    sources = filter(None, map(branch.store.source, names))
    others = {source.name: source.branch for source in sources if source.branch != branch.name}
    return {name: other for name, other in others.items() if any(f.name == name for f in survey.own.get(other, []))}


def _estimate(progress: StageProgress, preflights: Sequence[Preflight]) -> None:
    """Each experiment was planned once for each host, and one of them will do."""
    plans = {preflight.experiment.name: preflight.plan for preflight in preflights}.values()
    progress.renders_left = sum(each.counts.likely for each in plans)
    progress.seconds_each = max(filter(None, (each.seconds_each for each in plans)), default=None)


def _able_hosts(branch: Branch, waiting: Sequence[Preflight]) -> tuple[list[Lock], list[Preflight]]:
    if not branch.locks:
        raise BadInput(NO_GPU)
    able, preflights, refusals = [], [], []
    for lock in branch.locks:
        try:
            host = branch.host_at(lock.url, RunOptions())
            preflights += [branch.check_on(host, checked, RunOptions()) for checked in waiting]
            able.append(lock)
        except ScreentestError as error:
            refusals.append(type(error)(*(f"{lock.name}: {problem}" for problem in error.problems)))
    problems = [problem for refusal in refusals for problem in refusal.problems]
    if not able:
        may_pass = any(isinstance(refusal, ServiceFailed) for refusal in refusals)
        raise (ServiceFailed if may_pass else type(refusals[0]))(*problems)
    for problem in problems:
        log.warning("Not using %s", problem)
    return able, preflights


def _plan(branch: Branch, checkout: Path, progress: StageProgress) -> list[Lock]:
    repository = Repository(checkout)
    if not (commit := repository.commit_of("HEAD")):
        raise BadInput(f"{checkout}: this is not a git checkout.")
    progress.commit = commit
    own = _own(branch, repository, commit, survey := _survey(branch))
    progress.experiments = {found.name: [] for found in own}
    for found in own:
        branch.pull(found.name)
    for name, other in _owners(branch, list(progress.experiments), survey).items():
        progress.experiments[name] = [TAKEN.format(other=other, name=name)]
        log.warning("%s", *progress.experiments[name])
    experiments = {f: read_with_hosts(branch, checkout, f) for f in own if not progress.experiments[f.name]}
    if own and not experiments:
        raise BadInput(*(problem for problems in progress.experiments.values() for problem in problems))

    problems, waiting = Problems(), []
    for experiment in experiments.values():
        problems += experiment.objections
        with problems.gather():
            if needs_host(checked := branch.check(experiment)):
                waiting.append(checked)
    problems.raise_if_any()
    able, preflights = _able_hosts(branch, waiting) if waiting else ([], [])
    for found, experiment in experiments.items():
        edits = edits_of(repository, found.folder, commit, _main_in(branch, repository))
        keep_source(branch.store, experiment, found, branch.name, commit, edits)
    _estimate(progress, preflights)
    for preflight in preflights:
        for line in (*preflight.experiment.warnings, preflight.plan):
            log.info("%s: %s", preflight.experiment.name, line)
    return [] if all(map(is_complete, preflights)) else able


def plan(branch: Branch, checkout: Path, locks_file: Path | None) -> list[Lock]:
    """Returns the locks that would do, or none if there is nothing to render."""
    with branch.recording("plan") as progress:
        able = _plan(branch, checkout, progress)
    if not able:  # no render will announce these results, and the prose or the claims may be new
        done = {name: problems for name, problems in progress.experiments.items() if not problems}
        branch.note("render", StageProgress(progress.commit, done))
    if locks_file:
        write_text(locks_file, json.dumps([[lock.name for lock in able]] if able else []))
    return able
