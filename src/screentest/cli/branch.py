"""The stages of a branch, as the pipeline's tasks run them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from screentest.cli import options
from screentest.cli.output import say
from screentest.cli.summary import tell

if TYPE_CHECKING:
    from screentest.lab.branch import Branch
    from screentest.settings import Settings

app = typer.Typer(no_args_is_help=True, help="A branch's stages, as the pipeline runs them.", rich_markup_mode=None)
Name = Annotated[
    str | None, typer.Option("--branch", metavar="NAME", help="Default: SCREENTEST_BRANCH, or the one checked out.")
]


def _branch(settings: "Settings", checkout: Path = Path()) -> "Branch":
    from screentest.lab.branch import Branch, branch_name
    from screentest.lab.lab import open_lab

    return Branch(open_lab(settings), branch_name(settings, checkout), settings)


@app.command()
def plan(
    checkout: Annotated[Path, typer.Argument(metavar="[CHECKOUT]")] = Path(),
    locks: Annotated[Path | None, typer.Option(metavar="FILE", help="Write here which locks would do.")] = None,
    name: Name = None,
    store: options.StorePath = None,
    repository: options.RepositoryUrl = None,
) -> None:
    """Check the branch's own experiments, and find what the results lack."""
    from screentest.lab.branch_plan import plan

    able = plan(_branch(options.settings(store, branch=name, repository=repository), checkout), checkout, locks)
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

    _branch(options.settings(store, host, branch=name, repository=repository)).render(lock, RunOptions(cold, warm_up))
    say("Rendered.")


@app.command()
def compare(name: Name = None, store: options.StorePath = None, repository: options.RepositoryUrl = None) -> None:
    """Fetch the branch's clips, measure them, and write its reports. Needs no GPU."""
    reports = _branch(options.settings(store, branch=name, repository=repository)).compare()
    for outcome in reports:
        tell(outcome, as_json=False)
    raise typer.Exit(max((outcome.exit_status for outcome in reports), default=0))
