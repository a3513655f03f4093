"""The kind `immich`: a put archives a branch's experiments, or only checks that it could."""

import logging
from contextlib import suppress
from pathlib import Path

from screentest.archive.server import Server, parse_server
from screentest.concourse.protocol import Params, ResourceReply, ResourceSource, Version
from screentest.errors import BadInput, ScreentestError, ServiceFailed
from screentest.lab.lab import Lab
from screentest.lab.resource.labs import passing_lab, patiently
from screentest.lab.resource.results import note, publish
from screentest.lab.results_branch import RESULTS_BRANCH
from screentest.settings import settings_from
from screentest.store.branch_records import Ending, Stage
from screentest.store.records import now

log = logging.getLogger(__name__)


def _server(source: ResourceSource) -> Server:
    return parse_server(source.url, source.api_key, source.public_url)


def check(source: ResourceSource, last: Version | None) -> list[Version]:
    _server(source)
    return [last] if last else []


def _preflight(source: ResourceSource, lab: Lab, branch: str) -> ResourceReply:
    from screentest.archive.immich import DOWNLOAD_PERMISSION, PERMISSIONS, Immich

    try:
        server = Immich(_server(source), permissions=[*PERMISSIONS, DOWNLOAD_PERMISSION]).server
    except ScreentestError as error:
        ending: Ending | None = "outage" if isinstance(error, ServiceFailed) else None
        with suppress(ScreentestError):
            note(lab, Stage(branch=branch, stage="preflight", problems=error.problems, ending=ending))
            publish(lab)
        raise
    lab.mirror.check_push(RESULTS_BRANCH)
    log.info("Immich at %s and the results branch are ready.", server.url)
    return ResourceReply({"preflight": now().isoformat()}, {"immich": server.web_url})


def _archive(source: ResourceSource, lab: Lab, branch: str) -> ResourceReply:
    from screentest.lab.branch import Branch

    settings = settings_from(headers=source.comfyui_header)
    try:
        reports = Branch(lab, branch, settings).archive(lambda: _server(source))
    finally:  # a put hands no files on, and half an archive must be remembered too
        patiently(publish, lab)
    if problems := [problem for outcome in reports for problem in outcome.archive_problems]:
        raise ServiceFailed(*problems)
    return ResourceReply({"archived": now().isoformat()}, {r.analysis.name: r.archive.album_url or "" for r in reports})


def put(source: ResourceSource, params: Params, folder: Path) -> ResourceReply:
    if not source.branch:
        raise BadInput("source: a put of kind `immich` needs a `branch`.")
    with passing_lab(source) as lab:
        return (_preflight if params.preflight else _archive)(source, lab, source.branch)
