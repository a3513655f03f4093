"""The commands that read and write the lab's shared results."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from screentest.cli import options
from screentest.cli.output import complain, print_json, print_table, say

if TYPE_CHECKING:
    from screentest.lab.lab import Lab

app = typer.Typer(no_args_is_help=True, help="Share records, reports and votes through git.", rich_markup_mode=None)
Asked = Annotated[str | None, typer.Argument(metavar="[EXPERIMENT]", help="Its name or folder. Default: all.")]


def _lab(store: Path | None, repository: str | None) -> "Lab":
    from screentest.lab.lab import open_lab

    return open_lab(options.settings(store, repository=repository))


@app.command()
def pull(
    experiment: Asked = None,
    clips: Annotated[bool, typer.Option(help="Fetch the clips, from the host or else from Immich.")] = True,
    host: options.HostUrl = None,
    headers: options.Headers = None,
    ca_file: options.CaFile = None,
    immich_url: options.ImmichUrl = None,
    store: options.StorePath = None,
    repository: options.RepositoryUrl = None,
    as_json: options.AsJson = False,
) -> None:
    """Bring an experiment, clips included, into your own store."""
    from dataclasses import asdict

    from screentest.lab.share import pull

    settings = options.settings(store, host, headers, ca_file, immich_url)
    pulled, exit_status = pull(_lab(store, repository), experiment, settings, clips)
    problems = [problem for one in pulled for problem in one.problems]
    if as_json:
        print_json({"experiments": [asdict(one) for one in pulled], "errors": problems})
    else:
        lines = [f"{p.experiment}: {p.clips} clips." + (f" Report: {p.report}" if p.report else "") for p in pulled]
        say(*lines or ["There are no results yet."])
    complain("error", problems)
    raise typer.Exit(exit_status)


@app.command()
def push(
    experiment: Asked = None,
    store: options.StorePath = None,
    repository: options.RepositoryUrl = None,
    as_json: options.AsJson = False,
) -> None:
    """Send your store's records, reports and votes to the results branch."""
    from dataclasses import asdict

    from screentest.lab.share import push

    pushed = push(_lab(store, repository), experiment)
    if as_json:
        print_json({key: value for key, value in asdict(pushed).items() if value != []})
    elif pushed.files or pushed.warnings or pushed.errors:
        say(f"Sent {pushed.files} files.")
    else:
        say("The results branch has all of it already.")
    complain("error", pushed.errors)
    raise typer.Exit(2 if pushed.errors else 0)


def register(
    push: Annotated[bool, typer.Option("--push", help="Commit it to main on the remote, not here.")] = False,
    stalled: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --push: the branches that the pipeline has given up.")
    ] = None,
    store: options.StorePath = None,
    repository: options.RepositoryUrl = None,
    as_json: options.AsJson = False,
) -> None:
    """Rewrite EXPERIMENT_REGISTER.md from the branches and their results."""
    from dataclasses import asdict

    from screentest.lab.register_job import run_register_job
    from screentest.lab.register_writing import write_register

    lab = _lab(store, repository)
    done = run_register_job(lab, options.settings(store), stalled) if push else write_register(lab)
    if as_json:
        print_json({"experiments": [asdict(row) for row in done.rows], "changed": done.changed, "branch": done.branch})
    else:
        where = f" on {done.branch}" if done.branch else ""
        say(f"EXPERIMENT_REGISTER.md{where} lists {len(done.rows)} experiments{'' if done.changed else ', as it did'}.")


def status(
    store: options.StorePath = None, repository: options.RepositoryUrl = None, as_json: options.AsJson = False
) -> None:
    """Show what is done, running and stuck, on the lab's branches or in a plain store."""
    from dataclasses import asdict

    from screentest.lab.status import lab_status
    from screentest.report.tables import Table

    rows, locks = lab_status(options.settings(store, repository=repository))
    gpus = [
        {"name": k.name, "url": k.shown_url, "claimed_at": k.claimed_at and k.claimed_at.isoformat()} for k in locks
    ]
    if as_json:
        print_json({"experiments": [asdict(row) for row in rows], "gpus": gpus})
        return
    columns = {
        "Experiment": [row.name for row in rows],
        "Branch": [row.branch for row in rows],
        "State": [row.state if row.is_said_by_sentence else row.state_with_doubts for row in rows],
        "Answer": [row.sentence or "" for row in rows],
    }
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    print_table(Table(list(filled), [list(cells) for cells in zip(*filled.values(), strict=True)]))
    if not rows:
        say("No experiments yet.")
    for lock in locks:
        held = lock.claimed_at and f"held since {lock.claimed_at:%F %R %z}: {' '.join(lock.claim_message.split()[-1:])}"
        say(f"GPU {lock.name} is {held or 'free'}")


def site(
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write it in.")] = Path("site"),
    results: Annotated[
        bool, typer.Option("--results", help="Read the results branch, and not the store. --repository does so too.")
    ] = False,
    clips: Annotated[bool, typer.Option(help="Copy the clips that the store has.")] = True,
    push: Annotated[
        bool, typer.Option("--push", help="Make it of the results branch, and commit it to the branch screentest-site.")
    ] = False,
    store: options.StorePath = None,
    repository: options.RepositoryUrl = None,
    as_json: options.AsJson = False,
) -> None:
    """Write a static index of every experiment, with their reports."""
    from dataclasses import asdict

    from screentest.lab.site.build import site_of_results, site_of_store
    from screentest.lab.site.push import push_site
    from screentest.stages.report_copy import secrets_of

    secrets = set(secrets_of(options.settings(store)))
    if push:
        built = push_site(_lab(store, repository), secrets)
    elif results or repository:
        built = site_of_results(_lab(store, repository), out, clips, secrets)
    else:
        built = site_of_store(options.settings(store).open_store(), out, clips, secrets)
    complain("warning", built.warnings)
    if as_json:
        print_json(asdict(built))
    else:
        say(f"The site lists {len(built.experiments)} experiments: {built.index}")
