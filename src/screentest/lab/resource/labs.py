"""The lab that a resource's source names."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from screentest.concourse.protocol import ResourceSource
from screentest.experiment.graph import digest
from screentest.git.repository import GitFailed, Remote
from screentest.lab.lab import Lab
from screentest.store.store import Store

log = logging.getLogger(__name__)
# Concourse's `attempts` do not pause, so a blink of the remote would cost a night's records, or leak a lock.
patiently = Retrying(
    retry=retry_if_exception_type(GitFailed),
    stop=stop_after_delay(240),
    wait=wait_exponential(max=30),
    before_sleep=lambda state: log.warning("Trying again: %s", state.outcome and state.outcome.exception()),
    reraise=True,
)


def lab_at(source: ResourceSource, store: Path) -> Lab:
    remote = Remote(source.repository, source.private_key or "", source.host_key or "")
    return Lab(remote, Store(store), source.main_branch)


def lasting_lab(source: ResourceSource) -> Lab:
    """Concourse keeps a check's container, and with it what was fetched."""
    name = digest([source.kind, source.repository, source.branch])[:16]
    return lab_at(source, Path(gettempdir(), f"screentest-{name}"))


@contextmanager
def passing_lab(source: ResourceSource) -> Iterator[Lab]:
    with TemporaryDirectory() as folder:
        yield lab_at(source, Path(folder))
