"""Gets a pack's files at one commit."""

from contextlib import suppress
from pathlib import Path

from screentest.errors import BadInput
from screentest.git.repository import FETCHED, GitFailed, Repository, without_password

_TIMEOUT_S = 1800
_SETTINGS = ("--config=core.autocrlf=false", "--config=core.longpaths=true")  # both are for Windows


def fetch(url: str, ref: str | None, folder: Path) -> str:
    """Check `ref` out into the new `folder`, with its submodules, and return its commit."""
    folder.mkdir()
    repository = Repository(folder)

    def git(*arguments: str) -> None:
        try:  # nobody is there to answer a prompt in an entry point
            repository.run(*arguments, env={"GIT_TERMINAL_PROMPT": "0"}, timeout_s=_TIMEOUT_S)
        except GitFailed as error:
            raise GitFailed(str(error).replace(url, without_password(url))) from None

    git("clone", "-q", "--no-checkout", "--filter=blob:none", *_SETTINGS, "--", url, ".")
    commit = repository.commit_of(*((f"refs/tags/{ref}", FETCHED + ref, ref) if ref else ["HEAD"]))
    if ref and not commit:
        with suppress(GitFailed):  # a commit that no branch holds, as of a pull request
            git("fetch", "-q", "--", "origin", ref)
            commit = repository.commit_of("FETCH_HEAD")
    if not commit:
        wanted = f"branch, tag or commit {ref}" if ref else "default branch"
        raise BadInput(f"{without_password(url)} has no {wanted}. Name one that it has with --ref.")
    git("checkout", "-q", "--detach", commit)
    if (folder / ".gitmodules").exists():
        git("submodule", "update", "-q", "--init", "--recursive")
    return commit
