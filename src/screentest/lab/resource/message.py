"""The kind `message`: a put tells that the build which runs it has stopped."""

import os
from pathlib import Path

from screentest.concourse.protocol import Params, ResourceReply, ResourceSource, build_url
from screentest.notify import send
from screentest.store.records import now


def put(source: ResourceSource, params: Params, folder: Path) -> ResourceReply:
    job, advice = os.environ.get("BUILD_JOB_NAME", "a job"), "See the build, or `screentest pipeline doctor`."
    send(source.notify, f"The lab has stopped at {job}", [advice], {"Build": build_url()}, "failure")
    return ResourceReply({"at": now().isoformat()})
