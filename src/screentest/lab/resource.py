"""What the kinds of our Concourse resource do on check, get and put."""

import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from screentest.archive.server import Server, parse_server
from screentest.concourse.protocol import Params, Request, ResourceReply, ResourceSource, Version
from screentest.errors import BadInput, ScreentestError, ServiceFailed
from screentest.experiment.graph import digest
from screentest.git.locks import claim, read_locks, release
from screentest.git.repository import SHALLOW, GitFailed, Remote
from screentest.lab.lab import Branches, Lab
from screentest.lab.own_experiments import NOT_ALLOWED, is_allowed
from screentest.lab.results_branch import RESULTS_BRANCH, ResultsBranch
from screentest.masking import without_credentials
from screentest.settings import settings_from
from screentest.store.branch_records import Stage, StageName
from screentest.store.files import write_text
from screentest.store.records import now
from screentest.store.store import Store, read_record, stage_path

log = logging.getLogger(__name__)
_TREES_ONLY = "--filter=blob:none"
_NO_GPU = "The build was aborted, or failed, while it waited for a GPU."
_ERRORED = "Concourse could not run the step. Most often a var, such as immich_api_key, is undefined."
# Concourse's `attempts` do not pause, so a blink of the remote would cost a night's records, or leak a lock.
_patiently = Retrying(
    retry=retry_if_exception_type(GitFailed),
    stop=stop_after_delay(240),
    wait=wait_exponential(max=30),
    before_sleep=lambda state: log.warning("Trying again: %s", state.outcome and state.outcome.exception()),
    reraise=True,
)


def _lab(source: ResourceSource, store: Path) -> Lab:
    return Lab(Remote(source.repository, source.private_key or ""), Store(store), source.main_branch)


def _watching(source: ResourceSource) -> Lab:
    """Concourse keeps a check's container, and with it what was fetched."""
    return _lab(
        source, Path(gettempdir(), f"screentest-{digest([source.kind, source.repository, source.branch])[:16]}")
    )


@contextmanager
def _passing(source: ResourceSource) -> Iterator[Lab]:
    with TemporaryDirectory() as folder:
        yield _lab(source, Path(folder))


def _experiment_branches(source: ResourceSource, survey: Branches) -> list[str]:
    """Any failure raises: an empty list would archive every instance."""
    try:
        pattern = re.compile(source.pattern)
    except re.error as error:
        raise BadInput(f"source.pattern is not a regular expression: {error}.") from error
    names = sorted(filter(pattern.fullmatch, survey.own))
    for name in (name for name in names if not is_allowed(name)):
        log.warning("warning: skipping the branch %s, since %s", name, NOT_ALLOWED)
    return list(filter(is_allowed, names))


def _immich(source: ResourceSource) -> Server:
    return parse_server(source.url, source.api_key, source.public_url)


def check(request: Request) -> list[Version]:
    source, last = request.source, request.version
    if source.kind == "immich":
        _immich(source)
    if source.kind in ("immich", "gpus"):
        return [last] if last else []
    lab = _watching(source)
    if source.kind == "branches":
        names = _experiment_branches(source, survey := lab.survey(_TREES_ONLY))
        # The skipped ones count too, since the register must hear of them.
        version = {"branches": str(len(names)), "digest": digest([names, sorted(survey.own)])[:16]}
        # The time makes a list that was seen before a new version, as when a branch comes and goes.
        return [last if last and version.items() <= last.items() else {**version, "at": now().isoformat()}]
    if source.branch is None:
        return [{"commit": commit} for commit in filter(None, [lab.mirror.heads().get(RESULTS_BRANCH)])]
    commit = lab.mirror.fetch(RESULTS_BRANCH, SHALLOW, _TREES_ONLY)
    news = lab.mirror.files(commit, stage_path(source.branch, "render"), stage_path(source.branch, "review"))
    return [{"results": digest(news)[:16]}] if news else []


def _host_of(source: ResourceSource, version: Version) -> str:
    """Everyone sees a version, so a URL with a token is not in it, and is read from the lock."""
    if "host" in version or "lock" not in version:
        return version.get("host", "")
    with _passing(source) as lab:
        return next((lock.url for lock in _patiently(read_locks, lab.mirror) if lock.name == version["lock"]), "")


def get(request: Request, folder: Path) -> ResourceReply:
    """Results are not fetched here: Concourse caches a get, and each stage needs the newest."""
    if not request.version:
        raise BadInput("version: a get needs one.")
    write_text(folder / "version.json", json.dumps(request.version))
    if request.source.kind == "gpus":
        write_text(folder / "name", request.version.get("lock", ""))
        write_text(folder / "metadata", _host_of(request.source, request.version))
    if request.source.kind != "branches":
        return ResourceReply(request.version)
    with _passing(request.source) as lab:
        names = _experiment_branches(request.source, lab.survey(_TREES_ONLY))
    write_text(folder / "branches.json", json.dumps(names, ensure_ascii=False))
    return ResourceReply(request.version, {"branches": " ".join(names)})


def _build_url() -> str | None:
    return without_credentials(os.environ.get("BUILD_URL", "")) or None


def _publish(lab: Lab) -> list[str]:
    """Only a put is told the build's address, so it is added here to the newest word of a stage."""
    stages = [read_record(path, Stage) for path in lab.store.root.glob("branches/*/*.json")]
    for stage in sorted(stages, key=lambda stage: stage.at)[-1:]:
        lab.store.save_stage(stage.model_copy(update={"build_url": _build_url()}))
    return ResultsBranch(lab.mirror, lab.store).push()


def _note_stop(lab: Lab, branch: str, stage: StageName, problems: list[str]) -> None:
    at = ResultsBranch(lab.mirror, lab.store).fetch().next_moment(branch)
    lab.store.save_stage(Stage(branch=branch, stage=stage, problems=problems, at=at))


def _put_results(source: ResourceSource, params: Params, folder: Path) -> ResourceReply:
    with _passing(source) as lab:
        if params.store and (folder / params.store).is_dir():
            lab = _lab(source, folder / params.store)
        elif params.stopped and params.branch:
            why = _NO_GPU if params.stopped == "lock" else _ERRORED
            _patiently(_note_stop, lab, params.branch, params.stopped, [why])
        else:
            raise BadInput("params: give `store`, an input of this put; or `branch` and `stopped`.")
        changed, heads = _patiently(_publish, lab), _patiently(lab.mirror.heads)
        return ResourceReply({"commit": heads.get(RESULTS_BRANCH, "none")}, {"files": str(len(changed))})


def _put_gpus(source: ResourceSource, params: Params) -> ResourceReply:
    if not (build_url := _build_url()):
        raise BadInput("BUILD_URL is not set, and a lock is held in its name. Concourse sets it from 8.0 on.")
    if bool(params.acquire) == params.release:
        raise BadInput("params: give `acquire`, a list of locks of which any would do; or `release: true`.")
    with _passing(source) as lab:
        if params.release:
            return ResourceReply(
                {"released": " ".join(_patiently(release, lab.mirror, build_url)), "at": now().isoformat()}
            )
        lock = claim(lab.mirror, params.acquire, build_url)
    log.info("Holding %s, at %s", lock.name, lock.shown_url)
    host = {"host": lock.url} if lock.url == lock.shown_url else {}
    return ResourceReply({"lock": lock.name, **host, "at": now().isoformat()})


def _preflight(source: ResourceSource, lab: Lab, branch: str) -> ResourceReply:
    from screentest.archive.immich import DOWNLOAD_PERMISSION, PERMISSIONS, Immich

    try:
        server = Immich(_immich(source), permissions=[*PERMISSIONS, DOWNLOAD_PERMISSION]).server
    except ScreentestError as error:
        with suppress(ScreentestError):
            _note_stop(lab, branch, "preflight", error.problems)
            _publish(lab)
        raise
    lab.mirror.check_push(RESULTS_BRANCH)
    log.info("Immich at %s and the results branch are ready.", server.url)
    return ResourceReply({"preflight": now().isoformat()}, {"immich": server.web_url})


def _archive(source: ResourceSource, lab: Lab, branch: str) -> ResourceReply:
    from screentest.lab.branch import Branch

    settings = settings_from(headers=source.comfyui_header)
    try:
        reports = Branch(lab, branch, settings).archive(lambda: _immich(source))
    finally:  # a put hands no files on, and half an archive must be remembered too
        _patiently(_publish, lab)
    if problems := [problem for outcome in reports for problem in outcome.archive_problems]:
        raise ServiceFailed(*problems)
    return ResourceReply({"archived": now().isoformat()}, {r.analysis.name: r.archive.album_url or "" for r in reports})


def put(request: Request, folder: Path) -> ResourceReply:
    source, params = request.source, request.params or Params()
    if source.kind == "results":
        return _put_results(source, params, folder)
    if source.kind == "gpus":
        return _put_gpus(source, params)
    if source.kind == "branches" or not source.branch:
        raise BadInput("source: a put needs kind `results` or `gpus`, or kind `immich` with a `branch`.")
    with _passing(source) as lab:
        return (_preflight if params.preflight else _archive)(source, lab, source.branch)
