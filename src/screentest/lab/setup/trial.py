"""One tiny experiment, pushed as a person would push it and followed to its verdict."""

import logging
import random
import time
from pathlib import Path

from screentest.concourse.fly import Fly, NotFound, pipeline_ref
from screentest.concourse.health import has_broken
from screentest.concourse.layout import BASE_PIPELINE, GROUP, PARENT_JOB
from screentest.errors import BadInput
from screentest.git.repository import FETCHED
from screentest.lab.lab import Lab
from screentest.lab.register import current_rows
from screentest.lab.register_file import Row

log = logging.getLogger(__name__)
NAME = "lab-trial"
POLL_S = 5
_FILES = Path(__file__).with_name("trial_files")
_MESSAGE = "Try the lab with a tiny experiment"
_UNDER_WAY = ("pending", "rendered")


class Trial:
    def __init__(self, lab: Lab, fly: Fly, branch: str) -> None:
        self._lab, self._fly, self.branch = lab, fly, branch
        self.instance = pipeline_ref(GROUP, {"branch": branch})

    def row(self) -> Row | None:
        return next((row for row in current_rows(self._lab) if (row.branch, row.name) == (self.branch, NAME)), None)

    def is_pushed(self) -> bool:
        if not (tip := self._lab.mirror.fetch(self.branch)):
            return False
        if self._lab.mirror.text("log", "-1", "--format=%s", tip) != _MESSAGE:
            raise BadInput(f"The branch {self.branch} is someone's own. Name another with --trial-branch.")
        return True

    def _send(self, commit: str) -> None:
        """An empty commit deletes the branch. Whatever someone has pushed to it meanwhile stays."""
        mirror, ref = self._lab.mirror, f"refs/heads/{self.branch}"
        seen = mirror.commit_of(FETCHED + self.branch) if self.is_pushed() else ""
        with mirror.remote.environment() as env:
            mirror.run(
                "push", "-q", f"--force-with-lease={ref}:{seen}", "--", mirror.remote.url, f"{commit}:{ref}", env=env
            )

    def push(self) -> None:
        """Its seeds are new, since renders that an earlier trial left would prove nothing about the GPU."""
        mirror, first = self._lab.mirror, random.randrange(1, 10**9)
        blobs = {
            f"experiments/{NAME}/{path.name}": mirror.add_blob(
                path.read_bytes().replace(b"seeds: 1-5", f"seeds: {first}-{first + 4}".encode())
            )
            for path in _FILES.iterdir()
        }
        self._send(mirror.commit(mirror.fetch(self._lab.main_branch), blobs, _MESSAGE))

    def _is_building(self) -> bool:
        try:
            return any(job.get("next_build") for job in self._fly.rows("jobs", "-p", self.instance))
        except NotFound:
            return False

    def _has_no_parent(self) -> bool:
        [job] = (job for job in self._fly.rows("jobs", "-p", BASE_PIPELINE) if job["name"] == PARENT_JOB)
        return not job.get("next_build") and has_broken(job)

    def follow(self, wait_s: float, has_immich: bool) -> tuple[Row | None, bool]:
        """Returns its row, and whether it has come to an end."""
        deadline, row, told = time.monotonic() + wait_s, None, ""
        heads: dict[str, str] = {}
        while True:
            if heads != (heads := self._lab.mirror.heads()):
                for resource in ("branches", "results"):  # This is what the webhooks would do.
                    self._fly.check(f"{BASE_PIPELINE}/{resource}")
                if (row := self.row()) and told != (told := row.state_text):
                    log.info("The trial is %s", told)
            is_whole = row and row.state not in _UNDER_WAY
            awaits_album = row and has_immich and row.state == "confirmed" and "album" not in row.links
            # A build may yet be tried again, and deleting the branch would abort it.
            if is_whole and not awaits_album and not self._is_building() and heads == self._lab.mirror.heads():
                return row, True
            if time.monotonic() > deadline or self._has_no_parent():
                return row, False
            time.sleep(POLL_S)

    def tidy(self) -> None:
        """Concourse then archives its instance. Its report and its line in the register stay."""
        self._send("")
        self._fly.check(f"{BASE_PIPELINE}/branches")
