"""The steps of `lab up` that need no Concourse: the files, the two keys, the main branch and the GPUs."""

import logging
from collections.abc import Mapping
from pathlib import Path

from screentest.concourse.documents import YamlMap
from screentest.concourse.layout import VARS, read_vars
from screentest.concourse.lint import lint
from screentest.errors import BadInput
from screentest.git.locks import add_lock, read_locks
from screentest.git.repository import OTHER_HOST, Remote, Repository
from screentest.lab.doctor import refusal_to_push
from screentest.lab.lab import Lab
from screentest.lab.pipelines import unfilled
from screentest.lab.setup.answers import Answers
from screentest.lab.setup.host_key import find_host_key, fingerprint, ssh_server
from screentest.lab.setup.init import IGNORE, KEEP, REGISTER, has_immich, init, main_branch_of, outdated_files
from screentest.lab.setup.lab_text import read_lab_file, rewrite, with_secret, with_values
from screentest.lab.setup.main_branch import PROPOSAL, MainBranch
from screentest.lab.setup.outcome import Outcome
from screentest.lab.setup.secrets import Secrets
from screentest.lab.setup.shipped import is_of_pipelines, shipped
from screentest.lab.setup.upgrade import upgrade
from screentest.settings import settings_from
from screentest.store.store import Store

log = logging.getLogger(__name__)
_HOW_TO_FILL = {
    "image_repository": "Build the image at the top of a screentest checkout, push it where the workers can pull it, "
    "and pass its name as --image.\n"
    "docker build -f deploy/Dockerfile -t REGISTRY/screentest:1 . && docker push REGISTRY/screentest:1",
    "immich_url": "Pass --immich-url, as the workers reach Immich, or --no-immich.",
}


def _origin_of(folder: Path, repository: str | None) -> Remote:
    """A folder that is not there yet is cloned."""
    checkout, key = Repository(folder), settings_from().get("git_key") or ""
    if repository and not (folder.exists() and any(folder.iterdir())):
        with Remote(repository, key).environment() as env:
            Repository(Path()).run("clone", "-q", "--", repository, str(folder), env=env)
    if checkout.ask("rev-parse", "--show-prefix") != "" or not (url := checkout.ask("remote", "get-url", "origin")):
        raise BadInput(
            f"{folder.absolute()} is not the top of a clone. Make a repository for the lab at your forge, and run "
            "this in a clone of it; or name a new folder, with --repository URL."
        )
    return Remote(str((folder / url).resolve()) if (folder / url).is_dir() else url, key)


class RepositorySteps:
    def __init__(self, folder: Path, answers: Answers, outcome: Outcome, store: Store) -> None:
        self._folder, self._answers, self._outcome, self._secrets = folder, answers, outcome, Secrets(folder)
        origin = _origin_of(folder, answers.repository)
        named = self._values.get("main_branch") if (folder / VARS).exists() else None
        self.lab = Lab(origin, store, str(named or main_branch_of(Repository(folder))))
        self._main = MainBranch(folder, origin, self.lab.main_branch)

    @property
    def _values(self) -> YamlMap:
        return read_vars(self._folder)[0]

    def _set_vars(self, values: Mapping[str, str], *secrets: str) -> None:
        text = with_values(held := read_lab_file(self._folder / VARS), values)
        for name in secrets:
            text = with_secret(text, name)
        if text != held:
            rewrite(self._folder / VARS, text)

    def lay_out(self, has_webhooks: bool) -> None:
        self._main.follow([*filter(is_of_pipelines, shipped()), IGNORE])
        if outdated_files(self._folder):
            raise BadInput("This lab's files are from an older screentest. First run: screentest init --upgrade")
        has, wanted = has_immich(self._folder), self._answers.immich
        if has is not None and wanted not in (None, has):
            upgrade(self._folder, wanted)
        if written := init(self._folder, bool(wanted) if has is None else None).written:
            log.info("Laid out %d files.", len(written))
        optional = {"webhook_token": has_webhooks, "notify_urls": self._answers.notify}
        self._set_vars(self._answers.as_vars(), *(name for name, is_wanted in optional.items() if is_wanted))
        if str(self._values.get("repository")).startswith(("http://", "https://")):
            self._outcome.leave(
                "repository", "The pipelines push with an SSH key. Pass the SSH address as --repository."
            )
        for name in unfilled(self._values):
            self._outcome.leave(name, _HOW_TO_FILL.get(name, f"Fill in {name} in {VARS}."))

    def pin_host_key(self) -> None:
        """Only --host-key changes one that is pinned."""
        if self._outcome.lacks("repository") or not (server := ssh_server(str(self._values.get("repository")))):
            return
        key, source = self._values.get("host_key"), "as given" if self._answers.host_key else "as before"
        if not key:
            key, is_known = find_host_key(server)
            source = "from your known_hosts" if is_known else "as the host showed it"
            self._set_vars({"host_key": key})
            if not is_known:
                check = f"Compare {fingerprint(key)} with what your forge publishes for {server.host}."
                self._outcome.advise("host_key", f"{check} If it differs, pass theirs as --host-key.")
        self._outcome.host_key_fingerprint = fingerprint(str(key))
        log.info("The key of %s is pinned, %s: %s", server.host, source, self._outcome.host_key_fingerprint)

    def make_deploy_key(self, given: str | None) -> None:
        key = self._secrets.ensure_deploy_key(given)
        self._outcome.public_key = public = self._secrets.public_half(key)
        if self._outcome.lacks("repository"):
            return
        remote = Remote(str(self._values.get("repository")), key, str(self._values.get("host_key") or ""))
        if not (refusal := refusal_to_push(remote)):
            log.info("The deploy key may push.")
        elif OTHER_HOST in refusal:
            self._outcome.leave(
                "host_key", f"{remote} does not show the pinned key. If it has a new one, pass --host-key."
            )
        else:
            log.info("The deploy key may not push yet: %s", refusal)
            self._outcome.leave(
                "deploy_key", f"At your forge, add this deploy key to {remote}, with write access:", public
            )

    def _files_to_commit(self) -> list[Path]:
        """The lint vouches for the pipelines. A file in deploy/ that was edited may hold anything, so it stays here."""
        names = [path.relative_to(self._folder) for path in lint(self._folder)]
        for name, text in shipped(bool(has_immich(self._folder))).items():
            names += [name] if name not in names and read_lab_file(self._folder / name) == text else []
        secrets = self._secrets.values()
        if leaks := [name for name in names if any(map(read_lab_file(self._folder / name).__contains__, secrets))]:
            raise BadInput(*(f"{name} holds one of the lab's secrets. Take it out." for name in leaks))
        return [*names, IGNORE]

    def publish(self) -> bool:
        """Returns whether main has the lab's files."""
        names = self._files_to_commit()
        if unfilled(self._values) or self._outcome.lacks("repository", "host_key"):
            return False
        if self._main.publish(names, [name for name in (REGISTER, KEEP) if (self._folder / name).exists()]):
            log.info("The branch %s has the lab's files.", self._main.name)
            return True
        self._outcome.leave("merge", f"{self._main.name} takes no push from you. Merge the branch {PROPOSAL} into it.")
        return False

    def add_gpus(self) -> None:
        for name, address in self._answers.gpu_addresses().items():
            add_lock(self.lab.mirror, name, address.url)
            log.info("The pool has the GPU %s at %s", name, address.url)
            if address.is_local:
                advice = f"To a task, {address.url} is its own container. Give --gpu an address that workers reach."
                self._outcome.advise("local_gpu", advice)
        if not read_locks(self.lab.mirror):
            self._outcome.leave("gpu", "Pass --gpu NAME=URL, with the address of a ComfyUI as the workers reach it.")
