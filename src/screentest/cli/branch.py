"""The stages of a branch, as the pipeline's tasks run them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from screentest.cli import options
from screentest.cli.experiments import tell_results
from screentest.cli.output import say

if TYPE_CHECKING:
    from screentest.stages.branch import Branch

app = typer.Typer(no_args_is_help=True, help="A branch's stages, as the pipeline runs them.", rich_markup_mode=None)
Name = Annotated[
    str | None, typer.Option("--branch", metavar="NAME", help="Default: SCREENTEST_BRANCH, or the one checked out.")
]


def _branch(name: str | None, store: Path | None, repository: str | None, checkout: Path = Path()) -> "Branch":
    from screentest.stages.branch import Branch, branch_name
    from screentest.stages.lab import open_lab
    from screentest.stages.settings import Flags

    return Branch(open_lab(Flags(store).open_store(), repository), branch_name(name, checkout))


@app.command()
def plan(
    checkout: Annotated[Path, typer.Argument(metavar="[CHECKOUT]")] = Path(),
    locks: Annotated[Path | None, typer.Option(metavar="FILE", help="Write here which locks would do.")] = None,
    name: Name = None,
    store: options.StorePath = None,
    repository: options.RepositoryUrl = None,
) -> None:
    """Check the branch's own experiments, and find what the results lack."""
    from screentest.stages.branch_plan import plan

    able = plan(_branch(name, store, repository, checkout), checkout, locks)
    say(f"Ready to render on {' or '.join(lock.name for lock in able)}." if able else "Nothing to render.")


@app.command()
def render(
    lock: Annotated[Path | None, typer.Option(metavar="FILE", help="A file that holds the host's URL.")] = None,
    host: options.HostUrl = None,
    cold: options.Cold = False,
    warm_up: options.WarmUp = False,
    name: Name = None,
    store: options.StorePath = None,
    repository: options.RepositoryUrl = None,
) -> None:
    """Check the host again, and render what was planned."""
    from screentest.render.runner import RunOptions

    _branch(name, store, repository).render(host, lock, RunOptions(cold, warm_up))
    say("Rendered.")


@app.command()
def compare(name: Name = None, store: options.StorePath = None, repository: options.RepositoryUrl = None) -> None:
    """Fetch the branch's clips, measure them, and write its reports. Needs no GPU."""
    reports = _branch(name, store, repository).compare()
    for results in reports:
        tell_results(results, as_json=False)
    raise typer.Exit(max((results.exit_status for results in reports), default=0))
