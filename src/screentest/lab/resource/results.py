"""The kind `results`: a put publishes a store, or notes that a build stopped."""

from datetime import datetime
from pathlib import Path

from screentest.concourse.protocol import Params, ResourceReply, ResourceSource, Version, build_url
from screentest.errors import BadInput
from screentest.experiment.graph import digest
from screentest.git.locks import LOCKS_BRANCH
from screentest.lab.lab import Lab
from screentest.lab.resource.labs import lab_at, lasting_lab, passing_lab, patiently
from screentest.lab.results_branch import RESULTS_BRANCH, branch_folder
from screentest.lab.stops import stop_of
from screentest.lab.watch import news_of
from screentest.store.branch_records import Stage
from screentest.store.records import now
from screentest.store.store import read_record


def _of_branch(lab: Lab, commit: str | None, branch: str) -> list[Version]:
    news = news_of(lab.part.files(commit, branch_folder(branch)), branch)
    return [{"results": news}] if news else []


def check(source: ResourceSource, last: Version | None) -> list[Version]:
    lab = lasting_lab(source)
    if source.branch is not None:
        return _of_branch(lab, lab.part.fetch(RESULTS_BRANCH), source.branch)
    commit = (refs := lab.part.refs()).get(f"refs/heads/{RESULTS_BRANCH}")
    if not source.watch:
        return [{"commit": commit}] if commit else []
    # The records that a render publishes as it goes change nothing in the register, but the queue does.
    top = lab.part.children(lab.part.catch_up(RESULTS_BRANCH, refs))
    state = digest([top.get("branches"), top.get("experiments"), refs.get(f"refs/heads/{LOCKS_BRANCH}")])[:16]
    if not last or last.get("digest") != state:
        return [{"commit": commit or "none", "digest": state, "at": now().isoformat()}]
    # Concourse does not repeat a build that it lost, so the last news is given once more when the lab falls quiet.
    is_due = "at" in last and abs(now() - datetime.fromisoformat(last["at"])).total_seconds() > 2 * source.lease_s
    return [{"commit": last["commit"], "digest": state, "repeats": last["at"]} if is_due else last]


def publish(lab: Lab) -> list[str]:
    """Only a put is told the build's address, so it is added here to the newest word of a stage."""
    stages = [read_record(path, Stage) for path in lab.store.root.glob("branches/*/*.json")]
    for stage in sorted(stages, key=lambda stage: stage.at)[-1:]:
        lab.store.save_stage(stage.model_copy(update={"build_url": build_url()}))
    return lab.results_in_part().push()


def note(lab: Lab, stage: Stage) -> None:
    at = lab.results_in_part().fetch().next_moment(stage.branch)
    lab.store.save_stage(stage.model_copy(update={"at": at}))


def _note_stop(lab: Lab, branch: str, params: Params) -> None:
    results = lab.results_in_part().fetch(branch_folder(branch))
    said = [stage for stage in results.stages().get(branch, {}).values() if stage.build_url == build_url()]
    if stop := stop_of(branch, params, max(said, key=lambda stage: stage.at, default=None)):
        lab.store.save_stage(stop.model_copy(update={"at": results.next_moment(branch)}))


def put(source: ResourceSource, params: Params, folder: Path) -> ResourceReply:
    with passing_lab(source) as lab:
        if params.store and (folder / params.store).is_dir():
            lab = lab_at(source, folder / params.store)
        elif params.stopped and params.branch:
            patiently(_note_stop, lab, params.branch, params)
        else:
            raise BadInput("params: give `store`, an input of this put; or `branch` and `stopped`.")
        changed, commit = patiently(publish, lab), patiently(lab.part.fetch, RESULTS_BRANCH)
        news = patiently(_of_branch, lab, commit, source.branch) if source.branch else []
        return ResourceReply(next(iter(news), {"commit": commit or "none"}), {"files": str(len(changed))})
