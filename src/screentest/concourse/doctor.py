"""Looks over a live cluster and the pool of GPUs. It changes nothing, and gives the commands that would."""

import json
import re
import shlex
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from typing import Any
from urllib.parse import parse_qsl, unquote

from screentest.concourse.ailment import Ailment
from screentest.concourse.documents import YamlMap, parse_document, tables, texts
from screentest.concourse.fly import Fly, NotFound, pipeline_ref
from screentest.concourse.health import check_running
from screentest.concourse.layout import BASE, BASE_PIPELINE, GROUP, PARENT_JOB, RENDER_JOB, VARS
from screentest.concourse.secrets import baked_secrets
from screentest.concourse.variables import find_vars, parse_var
from screentest.errors import BadInput, ScreentestError
from screentest.git.locks import LOCKS_BRANCH, POOL, Lock, read_locks
from screentest.git.repository import Mirror, without_password

_BUILD_URL = re.compile(r"/teams/([^/\s]+)/pipelines/([^/\s]+)/jobs/([^/\s]+)/builds/([\d.]+)(?:\?(\S*))?")


def _ref(pipeline: dict[str, Any]) -> str:
    return pipeline_ref(pipeline["name"], pipeline.get("instance_vars"))


def _contents(ref: str, config: YamlMap, secrets: Collection[str], set_again: str) -> Iterator[Ailment]:
    leftover = set()
    for name in (name for text in texts(config) for name in find_vars(text)):
        with suppress(BadInput):  # a malformed var, which is lint's to explain
            if not (var := parse_var(name)).source and var.path not in secrets:
                leftover.add(var.path)
    if leftover:
        problem = f"still holds vars that nothing supplies: {', '.join(sorted(leftover))}."
        yield Ailment("leftover_vars", ref, f"{problem} They need values in {VARS} on main.", [set_again])
    if baked := [f"{what} ({place})" for place, what in baked_secrets(config)]:
        problem = f"shows every viewer {', '.join(baked)}. Replace each such secret with a new one."
        yield Ailment("baked_secret", ref, problem, [set_again])


def _outline(config: YamlMap) -> object:
    """Concourse gives steps back in a form of its own, so of a job only the name is compared."""
    sources = {each.get("name"): each.get("source") for each in config.get("resources") or []}
    return sources, {each.get("name") for each in config.get("jobs") or []}


def _is_instance(pipeline: dict[str, Any]) -> bool:
    given = pipeline.get("instance_vars") or {}
    return pipeline["name"] == GROUP and list(given) == ["branch"] and isinstance(given["branch"], str)


def check_pipelines(fly: Fly, secrets: Collection[str], base_on_main: YamlMap | None) -> Iterator[Ailment]:
    pipelines = {_ref(pipeline): pipeline for pipeline in fly.rows("pipelines")}
    set_base = shlex.join(["screentest", "pipeline", "set", "--target", fly.target])
    set_instances = fly.command("trigger-job", "-j", f"{BASE_PIPELINE}/{PARENT_JOB}")
    jobs = fly.rows("jobs", "-p", BASE_PIPELINE) if BASE_PIPELINE in pipelines else []
    if not (parent := next((job for job in jobs if job["name"] == PARENT_JOB), {})):
        yield Ailment("no_base", BASE_PIPELINE, f"is not set, or lacks the job {PARENT_JOB}.", [set_base])

    def config_of(ref: str) -> YamlMap | None:
        try:
            return parse_document(fly.run("get-pipeline", "-p", ref), "fly get-pipeline")
        except NotFound:  # archived since the listing
            return None

    with ThreadPoolExecutor(8) as pool:
        configs = list(pool.map(config_of, pipelines))
        ours = [pipeline for ref, pipeline in pipelines.items() if ref == BASE_PIPELINE or _is_instance(pipeline)]
        yield from chain.from_iterable(pool.map(partial(check_running, fly), ours))
    for (ref, pipeline), config in zip(pipelines.items(), configs, strict=True):
        if config is None:
            continue
        archive = fly.command("archive-pipeline", "-p", ref)
        if ref == BASE_PIPELINE:
            yield from _contents(ref, config, secrets, set_base)
            if base_on_main and _outline(config) != _outline(base_on_main):
                problem = f"was not set from {BASE} and {VARS} as main has them now."
                yield Ailment("old_pipeline", ref, problem, [f"git pull && {set_base}"])
        elif _is_instance(pipeline):
            yield from _contents(ref, config, secrets, set_instances)
            adopt = [set_instances, f"# or, if the branch is gone: {archive}"]
            if not (setter := pipeline.get("parent_job_id")):
                problem = "has no parent: it was set by hand, so it will outlive its branch."
                yield Ailment("no_parent", ref, problem, adopt)
            elif setter != parent.get("id"):
                problem = f"has the wrong parent: a job other than {BASE_PIPELINE}/{PARENT_JOB} set it last."
                yield Ailment("wrong_parent", ref, problem, adopt)
        elif pipeline["name"] == GROUP or any(job.get("name") == RENDER_JOB for job in tables(config.get("jobs"))):
            problem = f'is a look-alike that is never updated: a real instance is named {GROUP}/branch:"NAME".'
            yield Ailment("look_alike", ref, problem, [archive])
            yield from _contents(ref, config, secrets, archive)


def _claiming_build(fly: Fly, lock: Lock) -> tuple[str, str] | None:
    """Return the name and status of the build whose URL the claim names."""
    if not (match := _BUILD_URL.search(lock.claim_message)):
        return None
    team, pipeline, job, number = map(unquote, match.groups()[:4])
    try:
        given = {key.removeprefix("vars."): json.loads(value) for key, value in parse_qsl(match[5] or "")}
        ref = pipeline_ref(pipeline, given)
        builds = fly.rows("builds", "-p", ref, "--count", "500")
    except (NotFound, ValueError):
        return None
    own = (b for b in builds if (b["team_name"], b.get("job_name"), b["name"]) == (team, job, number))
    return next(((f"{ref}/{job} #{number}", build["status"]) for build in own), None)


def _release(mirror: Mirror, name: str) -> str:
    url = shlex.quote(without_password(mirror.remote.url))
    return (
        f'(cd "$(mktemp -d)" && git clone -q -b {LOCKS_BRANCH} {url} . && git mv {POOL}/claimed/{name} '
        f"{POOL}/unclaimed/ && git commit -qm 'Release {name}' && git push -q)"
    )


def check_locks(fly: Fly, mirror: Mirror) -> Iterator[Ailment]:
    try:
        locks = read_locks(mirror)
    except ScreentestError as error:
        mend = [f"screentest pipeline doctor --target {shlex.quote(fly.target)} --repository URL"]
        yield Ailment("locks_unread", str(mirror.remote), f"could not be read for its locks: {error}", mend)
        return
    if not locks:
        mend = ["screentest pipeline add-gpu NAME URL"]
        yield Ailment("no_gpu", str(mirror.remote), "has no GPU in its pool, so nothing can render.", mend)
    builds = {lock: _claiming_build(fly, lock) for lock in locks if lock.claimed_at}
    for lock in read_locks(mirror) if builds else ():  # again: a build that has just ended released its lock first
        if lock not in builds or not lock.claimed_at:
            continue
        minutes = max(0, int((datetime.now(UTC) - lock.claimed_at).total_seconds() // 60))
        held, mend = f"has been held for {minutes // 60} h {minutes % 60} min", [_release(mirror, lock.name)]
        if not (build := builds[lock]):
            problem = f"{held}, by a build that cannot be told. If `{fly.command('builds')}` shows no render, free it."
            yield Ailment("unknown_lock", f"lock {lock.name}", problem, mend)
        elif build[1] not in ("pending", "started"):
            problem = f"is stale: it {held} by {build[0]}, which has ended ({build[1]})."
            yield Ailment("stale_lock", f"lock {lock.name}", problem, mend)
