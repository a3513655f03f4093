"""`lab up`: each step of setting up that a program can take. Each looks first at what is there, so it can be rerun."""

import logging
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from screentest.concourse.fly import Fly, open_fly
from screentest.concourse.health import usable_workers
from screentest.concourse.layout import BASE_PIPELINE, read_vars
from screentest.errors import BadInput
from screentest.lab.results_branch import RESULTS_BRANCH
from screentest.lab.setup import compose
from screentest.lab.setup.answers import Answers
from screentest.lab.setup.cluster_steps import ClusterSteps
from screentest.lab.setup.outcome import Outcome
from screentest.lab.setup.repository_steps import RepositorySteps
from screentest.lab.setup.secrets import Secrets, encoded, new_password
from screentest.settings import settings_from
from screentest.store.files import read_text
from screentest.store.store import Store

log = logging.getLogger(__name__)
_MAX_KEY_BYTES = 2**16


def _given_concourse(folder: Path, answers: Answers) -> Fly | None:
    """The shipped one is not given, even by its name: it is started and logged in to anew."""
    target = answers.target or os.environ.get("FLY_TARGET")
    is_shipped = target == compose.TARGET and Secrets(folder).env_file.exists()
    return open_fly(target) if target and not is_shipped else None


def _has_a_working_key(fly: Fly | None) -> bool:
    """It has if a colleague set the lab up, and then a second key would be of no use."""
    return bool(fly and usable_workers(fly.rows("workers")) and fly.check(f"{BASE_PIPELINE}/branches"))


def _start_shipped(folder: Path, answers: Answers, outcome: Outcome) -> Fly | None:
    secrets, settings, names = Secrets(folder), settings_from(), read_vars(folder)[1]
    theirs = {
        "IMMICH_API_KEY": (settings.get("immich_api_key") or "").strip() if "immich_api_key" in names else "",
        "NOTIFY_URLS_BASE64": encoded(settings.get("notify") or "") if "notify_urls" in names else "",
    }
    ours = {
        "DB_PASSWORD": new_password(),
        "ADMIN_PASSWORD": new_password(),
        "GIT_KEY_BASE64": encoded(secrets.deploy_key() or ""),
        "WEBHOOK_TOKEN": secrets.held("webhook_token") or "",
    }
    given = {"CONCOURSE_URL": answers.concourse_url, "CONCOURSE_LISTEN": answers.listen}
    env = secrets.add_to_env(ours | theirs, {name: value for name, value in given.items() if value})
    for name in (name for name, value in theirs.items() if value and value != env[name]):
        outcome.advise("kept_secret", f"{secrets.env_file} keeps its {name}. To replace it, first delete that line.")
    if "immich_api_key" in names and not env.get("IMMICH_API_KEY"):
        outcome.leave("immich_api_key", "Make an API key in Immich, and set IMMICH_API_KEY to it for the next run.")
        return None
    fly = compose.start(folder, secrets)
    log.info("Concourse runs at %s. Log in as admin, with ADMIN_PASSWORD from %s", fly.login().url, secrets.env_file)
    return fly


def _on_concourse(steps: ClusterSteps, outcome: Outcome, answers: Answers, is_on_main: bool, is_ours: bool) -> None:
    steps.name_webhooks()
    can_run = is_on_main and steps.set_pipeline() and not outcome.lacks("deploy_key")
    if can_run and steps.check_resources():
        steps.await_builds()
    elif not is_ours:
        steps.ask_for_secrets()
    if can_run and not outcome.lacks("gpu"):
        steps.doctor()
    if not outcome.left and answers.trial is not False:
        steps.try_it()


def lab_up(folder: Path, answers: Answers) -> Outcome:
    """It goes as far as it can without what is left, so that a person hears of all of that at once."""
    answers.as_vars()
    if answers.notify and not settings_from().get("notify"):
        raise BadInput("--notify takes its Apprise URLs from SCREENTEST_NOTIFY, which is not set.")
    outcome, secrets, fly = Outcome(), Secrets(folder), _given_concourse(folder, answers)
    key = read_text(answers.key, _MAX_KEY_BYTES) if answers.key else None
    if uses_docker := not fly and compose.has_docker():
        compose.refuse_another_labs_database(secrets)
    is_a_colleagues = not (key or secrets.deploy_key()) and _has_a_working_key(fly)
    with TemporaryDirectory() as scratch:
        repository = RepositorySteps(folder, answers, outcome, Store(Path(scratch)))
        if not (fly or secrets.env_file.exists()) and RESULTS_BRANCH in repository.lab.mirror.heads():
            raise BadInput(
                "This lab runs on a Concourse that was not started from here, and a second would render everything "
                f"twice. Log in with fly, and pass --target NAME. If it is gone, make an empty {secrets.env_file}."
            )
        # Of a Concourse that someone else runs, the token is asked only once it is wanted.
        repository.lay_out(has_webhooks := answers.webhooks or uses_docker)
        repository.pin_host_key()
        if not is_a_colleagues:
            repository.make_deploy_key(key)
        if has_webhooks:
            secrets.keep("webhook_token", secrets.env().get("WEBHOOK_TOKEN") or new_password())
        is_on_main = repository.publish()
        repository.add_gpus()
        if uses_docker:
            fly = _start_shipped(folder, answers, outcome)
        elif not fly:
            how = "Install and start Docker, with its compose plugin. Or log in to a Concourse, and pass --target lab."
            outcome.leave("concourse", how, "fly -t lab login -c URL")
        if fly:
            steps = ClusterSteps(folder, answers, outcome, repository.lab, fly)
            _on_concourse(steps, outcome, answers, is_on_main, uses_docker)
    return outcome
