"""Looks over a whole lab: its cluster, the files on main, the hosts and the deploy key. It changes nothing."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from screentest.concourse.ailment import Ailment
from screentest.concourse.doctor import check_locks, check_pipelines
from screentest.concourse.documents import YamlMap, read_document
from screentest.concourse.fly import Fly
from screentest.concourse.health import check_workers
from screentest.concourse.layout import BASE, VARS, read_vars
from screentest.concourse.lint import lint
from screentest.concourse.variables import interpolate, static
from screentest.errors import BadInput, Problems, ScreentestError
from screentest.git.locks import LOCKS_BRANCH, Lock, read_locks
from screentest.git.repository import SHALLOW, GitFailed, Mirror, Remote, Repository
from screentest.lab.lab import Lab
from screentest.lab.pipelines import passing_lab, unfilled
from screentest.lab.results_branch import RESULTS_BRANCH
from screentest.lab.setup.host_key import ssh_server
from screentest.lab.setup.init import outdated_files
from screentest.lab.setup.secrets import Secrets
from screentest.packaged import packaged
from screentest.render.address import address_in
from screentest.render.client import Client
from screentest.settings import settings_from

_HOST_TIMEOUT_S = 15


def refusal_to_push(remote: Remote) -> str | None:
    """Main may be protected, since the register then goes to the results branch."""
    with TemporaryDirectory() as folder:
        mirror = Mirror(Path(folder, "mirror.git"), remote)
        try:
            for branch in (RESULTS_BRANCH, LOCKS_BRANCH):
                mirror.check_push(branch)
        except GitFailed as error:
            return str(error)
    return None


def _check_access(values: YamlMap, key: str) -> Iterator[Ailment]:
    if not isinstance(url := values.get("repository"), str) or "repository" in unfilled(values):
        return
    remote, is_ssh = Remote(url, key, str(values.get("host_key") or "")), bool(ssh_server(url))
    if is_ssh and not remote.host_key:
        problem = f"has no host_key in {VARS}, so the pipelines believe any host that answers in its name."
        yield Ailment("no_host_key", str(remote), problem, ["screentest lab up"], is_advice=True)
    if is_ssh and not key:
        problem = "was not asked whether the deploy key may push, since this machine lacks that key."
        mend = ['SCREENTEST_GIT_KEY="$(cat KEY)" screentest pipeline doctor']
        yield Ailment("push_unchecked", str(remote), problem, mend, is_advice=True)
    elif refusal := refusal_to_push(remote):
        problem = f"refuses the deploy key a push to {RESULTS_BRANCH} or {LOCKS_BRANCH}: {refusal}"
        yield Ailment("cannot_push", str(remote), problem, ["# Give the deploy key write access at the forge."])


def _check_host(lock: Lock) -> Ailment | None:
    try:
        if address := address_in(settings_from(host=lock.url)):
            Client(address).queue(_HOST_TIMEOUT_S)
    except (ScreentestError, LookupError, TypeError) as error:  # The last two mean that it is some other server.
        why = str(error) if isinstance(error, ScreentestError) else f"{lock.shown_url} does not answer like ComfyUI."
        mend = [f"# Start it, or mend its address: screentest pipeline add-gpu {lock.name} URL"]
        return Ailment("host_down", f"GPU {lock.name}", f"cannot be used from this machine. {why}", mend)
    return None


def _check_hosts(mirror: Mirror) -> list[Ailment]:
    with suppress(ScreentestError), ThreadPoolExecutor(8) as pool:  # The check of the locks says that they are unread.
        return list(filter(None, pool.map(_check_host, read_locks(mirror))))
    return []


def _check_files(lab: Lab, main: Path) -> Iterator[Ailment]:
    subject = f"The branch {lab.main_branch}"
    if not (main / VARS).exists():
        yield Ailment("no_lab_files", subject, "does not have the lab's files.", ["screentest lab up"])
        return
    if old := [path.relative_to(main).as_posix() for path in outdated_files(main)]:
        problem = f"has lab files from an older screentest: {', '.join(old)}."
        yield Ailment("old_files", subject, problem, ["screentest init --upgrade"], is_advice=True)
    try:
        lint(main)
    except BadInput as error:
        problem = f"has files that fail the lint: {error.problems[0].replace(f'{main}/', '')}"
        yield Ailment("bad_files", subject, problem, ["git pull && screentest pipeline lint"])


def examine(fly: Fly, lab: Lab, checkout: Path) -> list[Ailment]:
    """The pipelines take their files from main, so it goes by those, and by the checkout's only without them."""
    found, values, base = list(check_workers(fly)), None, None
    _, secrets = read_vars(checkout if (checkout / VARS).exists() else packaged(""))
    with TemporaryDirectory() as folder, suppress(BadInput, GitFailed):  # Other findings give the reason.
        if commit := lab.mirror.fetch(lab.main_branch, SHALLOW):
            lab.mirror.export(commit, Path(folder, "main"))
        found += _check_files(lab, main := Path(folder, "main"))
        values, secrets = read_vars(main)
        lint(main)
        base = interpolate(read_document(main / BASE), static(values), Problems())
    found += [*check_pipelines(fly, secrets, base), *check_locks(fly, lab.mirror), *_check_hosts(lab.mirror)]
    if values:
        found += _check_access(values, Secrets(checkout).deploy_key() or lab.remote.private_key)
    return found


def doctor(fly: Fly, repository: str | None) -> list[Ailment]:
    with passing_lab(repository) as lab:
        return examine(fly, lab, Path(Repository(Path()).ask("rev-parse", "--show-toplevel") or ""))
