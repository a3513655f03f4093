"""The kind `gpus`: a put waits for a lock, or gives it back."""

import json
import logging
import os
from functools import partial
from pathlib import Path

from screentest.concourse.protocol import Params, ResourceReply, ResourceSource, Version, build_url
from screentest.errors import BadInput, ScreentestError
from screentest.git.lease import GRANT, Grant
from screentest.git.locks import Lock, Ticket, read_locks
from screentest.git.turns import claim, release
from screentest.lab.resource.labs import passing_lab, patiently
from screentest.store.files import write_text
from screentest.store.records import now
from screentest.store.store import write_record

log = logging.getLogger(__name__)


def _host_of(source: ResourceSource, version: Version) -> str:
    """Everyone sees a version, so a URL with a token is not in it, and is read from the lock."""
    if "host" in version or "lock" not in version:
        return version.get("host", "")
    with passing_lab(source) as lab:
        return next((lock.url for lock in patiently(read_locks, lab.mirror) if lock.name == version["lock"]), "")


def get(source: ResourceSource, version: Version, folder: Path) -> dict[str, str]:
    write_text(folder / "name", version.get("lock", ""))
    write_text(folder / "metadata", _host_of(source, version))
    if "leased_to" in version:
        write_record(folder / GRANT, Grant(build_url=version["leased_to"], lease_s=source.lease_s))
    return {}


def _may_be_busy(source: ResourceSource, lock: Lock) -> bool:
    """Nobody renders on a host that cannot be reached. One that is slow, or wants a login, may be at work."""
    from screentest.render.address import address_in
    from screentest.render.client import Client, HostUnreachable
    from screentest.settings import settings_from

    try:
        address = address_in(settings_from(host=lock.url, headers=source.comfyui_header))
        return bool(address and Client(address).queue(timeout_s=5).jobs)
    except ScreentestError as error:
        return not isinstance(error, HostUnreachable)


def put(source: ResourceSource, params: Params, folder: Path) -> ResourceReply:
    if not (build := build_url()):
        raise BadInput("BUILD_URL is not set, and a lock is held in its name. Concourse sets it from 8.0 on.")
    if bool(params.acquire) == params.release:
        raise BadInput("params: give `acquire`, a list of locks of which any would do; or `release: true`.")
    with passing_lab(source) as lab:
        if params.release:
            return ResourceReply({"released": " ".join(patiently(release, lab.mirror, build)), "at": now().isoformat()})
        branch = json.loads(os.environ.get("BUILD_PIPELINE_INSTANCE_VARS") or "{}").get("branch", source.branch)
        ticket = Ticket(build_url=build, branch=branch and str(branch), gpus=params.acquire, lease_s=source.lease_s)
        lock = (claimed := claim(lab.mirror, ticket, partial(_may_be_busy, source))).lock
    log.info("Holding %s, at %s", lock.name, lock.shown_url)
    host = {"host": lock.url} if lock.url == lock.shown_url else {}
    lease = {"leased_to": build} if claimed.is_leased else {}
    return ResourceReply({"lock": lock.name, **host, **lease, "at": now().isoformat()})
