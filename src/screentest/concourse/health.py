"""Whether a live cluster can run anything: its workers, and each pipeline's pauses, checks and last builds."""

import re
import time
from collections.abc import Iterator
from typing import Any

from screentest.concourse.ailment import Ailment
from screentest.concourse.fly import Fly, NotFound, pipeline_ref
from screentest.concourse.layout import BASE_PIPELINE, PARENT_JOB
from screentest.errors import ServiceFailed
from screentest.masking import without_credentials

Row = dict[str, Any]
_BROKEN = ("failed", "errored")
_FIRST_BUILD_S = 600
_MAX_REASON = 300
_NO_REASON = re.compile(r"(failed|errored|aborted|selected worker.*|initializing.*)?")


def usable_workers(workers: list[Row]) -> list[Row]:
    """The pipelines name no tags, and a tagged worker takes only the steps that do."""
    return [w for w in workers if w["state"] == "running" and w["platform"] == "linux" and not w.get("tags")]


def has_broken(job: Row) -> bool:
    return (job.get("finished_build") or {}).get("status") in _BROKEN


def check_workers(fly: Fly) -> Iterator[Ailment]:
    if not usable_workers(workers := fly.rows("workers")):
        problem = "has no running Linux worker without tags, so every build waits."
        yield Ailment("no_worker", fly.target, problem, [f"# Start one, then see: {fly.command('workers')}"])
    for name in (worker["name"] for worker in workers if worker["state"] == "stalled"):
        problem = "has stalled, and a build that was on it waits until it is back or pruned."
        yield Ailment("stalled_worker", f"worker {name}", problem, [fly.command("prune-worker", "-w", name)])


def _last_words(fly: Fly, build: Row) -> str:
    """Concourse has masked the secrets in a log already."""
    try:
        lines = [line.strip() for line in fly.log_of(build["id"]).splitlines()]
    except ServiceFailed:
        return ""
    said = [line for line in lines if not _NO_REASON.fullmatch(line)]
    telling = [line for line in said if re.search(r"(?i)error|fatal|undefined|denied|refused|fail", line)]
    return f" It said: {without_credentials((telling or said)[-1])[:_MAX_REASON]}" if said else ""


def _check_jobs(fly: Fly, ref: str, jobs: list[Row]) -> Iterator[Ailment]:
    for job in jobs:
        name, last = f"{ref}/{job['name']}", job.get("finished_build") or {}
        if job.get("paused"):
            yield Ailment("paused", name, "is paused.", [fly.command("unpause-job", "-j", name)])
        elif last.get("status") in (*_BROKEN, "aborted") and not job.get("next_build"):
            # A person meant to abort it, or the experiment failed a gate: either way the lab works.
            is_advice = last["status"] == "aborted" or (job["name"], last["status"]) == ("compare", "failed")
            problem = f"last ended as {last['status']}, in build {last['name']}."
            mend = [fly.command("watch", "-j", name, "-b", last["name"]), fly.command("trigger-job", "-j", name)]
            yield Ailment("last_build", name, problem + ("" if is_advice else _last_words(fly, last)), mend, is_advice)


def _check_resources(fly: Fly, ref: str, resources: list[Row]) -> Iterator[Ailment]:
    for resource in resources:
        name, check = f"{ref}/{resource['name']}", resource.get("build") or {}
        if check.get("status") in _BROKEN:
            problem = f"fails its check.{_last_words(fly, check)}"
            yield Ailment("failing_check", name, problem, [fly.command("check-resource", "-r", name)])
        if resource.get("pinned_version") and not resource.get("pinned_in_config"):
            problem = "is pinned, so that nothing new from it is built."
            yield Ailment("pinned", name, problem, [fly.command("unpin-resource", "-r", name)])


def check_running(fly: Fly, pipeline: Row) -> list[Ailment]:
    ref = pipeline_ref(pipeline["name"], pipeline.get("instance_vars"))
    if pipeline["paused"]:
        loss = "a new branch gets no instance" if ref == BASE_PIPELINE else "its branch is not built"
        return [Ailment("paused", ref, f"is paused, so that {loss}.", [fly.command("unpause-pipeline", "-p", ref)])]
    try:
        jobs, resources = fly.rows("jobs", "-p", ref), fly.rows("resources", "-p", ref)
    except NotFound:  # It was removed since the listing.
        return []
    found = [*_check_jobs(fly, ref, jobs), *_check_resources(fly, ref, resources)]
    has_not_run = any(job["name"] == PARENT_JOB and not job.get("finished_build") for job in jobs)
    if has_not_run and not found and time.time() - pipeline["last_updated"] > _FIRST_BUILD_S:
        name = f"{ref}/{PARENT_JOB}"
        found.append(Ailment("never_built", name, "has never ended a build.", [fly.command("watch", "-j", name)]))
    return found
