"""The steps of `lab up` on a Concourse that runs: the pipeline, its secrets and webhooks, doctor, and the trial."""

import logging
import re
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

from screentest.concourse.ailment import Ailment
from screentest.concourse.fly import Fly
from screentest.concourse.health import check_workers, has_broken
from screentest.concourse.layout import BASE_PIPELINE, GROUP, PARENT_JOB, VARS, WATCHED, read_vars
from screentest.errors import BadInput
from screentest.lab.doctor import examine
from screentest.lab.lab import Lab
from screentest.lab.pipelines import set_base
from screentest.lab.setup.answers import Answers
from screentest.lab.setup.outcome import Outcome
from screentest.lab.setup.secrets import Secrets
from screentest.lab.setup.trial import POLL_S, Trial

log = logging.getLogger(__name__)


class ClusterSteps:
    def __init__(self, folder: Path, answers: Answers, outcome: Outcome, lab: Lab, fly: Fly) -> None:
        self._folder, self._answers, self._outcome, self._lab, self._fly = folder, answers, outcome, lab, fly
        self._secrets, (self._values, self._secret_names) = Secrets(folder), read_vars(folder)
        outcome.target = fly.target

    def _report(self, ailment: Ailment) -> None:
        """Someone's failed experiment does not stop the lab, and only the trial tells whether workers reach a host."""
        is_minor = ailment.is_advice or ailment.kind == "host_down" or ailment.subject.startswith(f"{GROUP}/")
        tell = self._outcome.advise if is_minor else self._outcome.leave
        tell(ailment.kind, f"{ailment.subject} {ailment.problem}", *ailment.mend)

    def ask_for_secrets(self) -> None:
        """A credential manager cannot be asked what it has, so this is for as long as no check has passed."""
        places = {name: self._secrets.folder / name for name in self._secret_names}
        lines = (f"{name}: the text of {path}" if path.exists() else name for name, path in places.items())
        team = self._fly.login().team
        self._outcome.leave("secrets", f"See that Concourse's credential manager has, for the team {team}:", *lines)

    def name_webhooks(self) -> None:
        if "webhook_token" not in self._secret_names:
            why = "Without webhooks, a push waits for the next poll."
            self._outcome.advise("webhooks", f"{why} If the forge can reach Concourse, pass --webhooks.")
            return
        login = self._fly.login()
        url = (self._answers.concourse_url or self._secrets.env().get("CONCOURSE_URL") or login.url).rstrip("/")
        pipeline = f"{url}/api/v1/teams/{quote(login.team)}/pipelines/{BASE_PIPELINE}"
        self._outcome.webhooks = [f"{pipeline}/resources/{name}/check/webhook?webhook_token=TOKEN" for name in WATCHED]
        path = self._secrets.folder / "webhook_token"
        token = f"the text of {path}" if path.exists() else "the secret webhook_token"
        how = f"So that no push waits for a poll, add these push webhooks at the forge. TOKEN is {token}."
        self._outcome.advise("webhooks", how, *self._outcome.webhooks)

    def set_pipeline(self) -> bool:
        """Returns whether it has a worker to run on."""
        has_changed = set_base(self._folder, self._fly.target)
        log.info("The pipeline %s is %s.", BASE_PIPELINE, "set" if has_changed else "unchanged")
        for ailment in (found := [each for each in check_workers(self._fly) if each.kind == "no_worker"]):
            self._report(ailment)
        return not found

    def check_resources(self) -> bool:
        log.info("Waiting for Concourse to pull the image and read the repository.")
        passed = [self._fly.check(f"{BASE_PIPELINE}/{name}") for name in ("image", "main", *WATCHED)]
        return all(passed)

    def _jobs(self) -> list[dict[str, Any]]:
        return [job for job in self._fly.rows("jobs", "-p", BASE_PIPELINE) if not job.get("paused")]

    def await_builds(self) -> None:
        """What failed before a person mended it is tried again, so that doctor judges the lab as it is now."""
        deadline = time.monotonic() + self._answers.wait_s
        for job in self._jobs():
            if has_broken(job) and not job.get("next_build"):
                self._fly.run("trigger-job", "-j", f"{BASE_PIPELINE}/{job['name']}")

        def is_awaited(job: dict[str, Any]) -> bool:
            is_first = not job.get("finished_build") and (job["name"] == PARENT_JOB or job.get("next_build"))
            return bool(is_first or (has_broken(job) and job.get("next_build")))

        while any(map(is_awaited, self._jobs())) and time.monotonic() < deadline:
            time.sleep(POLL_S)

    def doctor(self) -> None:
        for ailment in (found := examine(self._fly, self._lab, self._folder)):
            self._report(ailment)
        if not found:
            log.info("Doctor finds the lab in order.")

    def try_it(self) -> None:
        """A trial that has passed is not repeated unasked, and one that is under way is taken up."""
        trial = Trial(self._lab, self._fly, self._answers.trial_branch)
        if not re.fullmatch(str(self._values.get("branch_pattern", ".*")), trial.branch):
            raise BadInput(f"{trial.branch} does not match branch_pattern in {VARS}. Pass another --trial-branch.")
        is_pushed, row = trial.is_pushed(), trial.row()
        if is_pushed or self._answers.trial or not (row and row.state == "confirmed"):
            if not (is_pushed and row and row.state in ("pending", "rendered", "confirmed")):
                trial.push()
                log.info("Pushed a tiny experiment to the branch %s.", trial.branch)
            row, has_ended = trial.follow(self._answers.wait_s, "immich_api_key" in self._secret_names)
            if has_ended and row and row.state == "confirmed":
                trial.tidy()
            else:
                state = row.state_with_doubts.rstrip(".") if row else "not in the register"
                why = (
                    f"The trial did not pass. It is {state}."
                    if has_ended
                    else f"The trial has not ended: it is {state}."
                )
                builds = (self._fly.command("builds", "-p", name) for name in (BASE_PIPELINE, trial.instance))
                self._outcome.leave("trial", why, *builds)
        if row:
            self._outcome.trial = {"branch": row.branch, "state": row.state, "sentence": row.sentence}
