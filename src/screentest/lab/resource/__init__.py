"""What the kinds of our Concourse resource do on check, get and put. Each imports only what it needs."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any

from screentest.concourse.protocol import Params, Request, ResourceReply, Version
from screentest.errors import BadInput
from screentest.store.files import write_text


def _action(request: Request, name: str) -> Any:
    return getattr(import_module(f"{__name__}.{request.source.kind}"), name, None)


def check(request: Request) -> list[Version]:
    if action := _action(request, "check"):
        return list(action(request.source, request.version))
    return [request.version] if request.version else []


def get(request: Request, folder: Path) -> ResourceReply:
    """Results are not fetched here: Concourse caches a get, and each stage needs the newest."""
    if not request.version:
        raise BadInput("version: a get needs one.")
    write_text(folder / "version.json", json.dumps(request.version))
    action = _action(request, "get")
    return ResourceReply(request.version, action(request.source, request.version, folder) if action else {})


def put(request: Request, folder: Path) -> ResourceReply:
    if not (action := _action(request, "put")):
        raise BadInput("source: a put needs kind `results`, `gpus`, `immich` or `message`.")
    reply: ResourceReply = action(request.source, request.params or Params(), folder)
    return reply
