"""The commands that set up and run Concourse. Each imports what it needs, which keeps `--help` quick."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from screentest.cli import options
from screentest.cli.output import complain, print_json, say

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Check, set and run the Concourse pipelines.")

Folder = Annotated[Path, typer.Argument(metavar="[DIR]", help="The lab's repository.")]
Target = Annotated[
    str | None,
    typer.Option("--target", "-t", metavar="NAME", help="Fly's target. Default: FLY_TARGET, or its only one."),
]


class PipelineJob(StrEnum):
    RENDER = "run-changed-workflows"
    COMPARE = "compare"
    ARCHIVE = "archive"


@app.command()
def lint(folder: Folder = Path(), as_json: options.AsJson = False) -> None:
    """Find vars that nothing supplies, baked-in secrets, and missing files and inputs."""
    from screentest.concourse.lint import lint

    files = lint(folder)
    if as_json:
        print_json({"files": files, "errors": []})
    else:
        say(f"The pipelines are in order ({len(files)} files).")


@app.command("set")
def set_base(folder: Folder = Path(), target: Target = None) -> None:
    """Lint, then set and unpause the base pipeline."""
    from screentest.lab.pipelines import set_base

    changed = set_base(folder, target)
    say(f"The pipeline screentest is {'set' if changed else 'unchanged'}, and unpaused.")
    say("Its instances take the template, the tasks and vars.yml from the main branch as it is pushed.")


@app.command()
def trigger(
    branch: Annotated[str, typer.Argument(metavar="BRANCH")],
    job: Annotated[PipelineJob, typer.Option(help="The job to start.")] = PipelineJob.RENDER,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Show the build's log until it ends.")] = False,
    target: Target = None,
) -> None:
    """Start a build of a branch's instance."""
    from screentest.concourse.fly import open_fly
    from screentest.lab.pipelines import trigger

    fly = open_fly(target)
    name, build = trigger(fly, branch, job)
    say(f"Started {name} #{build}")
    if not watch:
        say(f"  {fly.command('watch', '-j', name, '-b', build)}")
    elif status := fly.watch(name, build):
        raise typer.Exit(1 if status == 1 else 3)


@app.command()
def doctor(target: Target = None, repository: options.RepositoryUrl = None, as_json: options.AsJson = False) -> None:
    """Look over the cluster, the GPUs and the repository, and say how to mend them. Changes nothing."""
    from screentest.concourse.fly import open_fly
    from screentest.lab.doctor import doctor

    found = doctor(open_fly(target), repository)
    findings, advice = ([each for each in found if each.is_advice == wanted] for wanted in (False, True))
    if as_json:
        print_json({"findings": [each.document for each in findings], "advice": [each.document for each in advice]})
    else:
        for each in (*findings, *advice):
            label = "Advice: " if each.is_advice else ""
            say(f"{label}{each.subject} {each.problem}", *(f"  {command}" for command in each.mend))
        if not findings:
            say("The workers, the pipelines, the GPUs and their locks are in order.")
    raise typer.Exit(1 if findings else 0)


@app.command()
def add_gpu(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The lock's name.")],
    url: Annotated[str, typer.Argument(metavar="URL", help="Its ComfyUI, as the workers reach it.")],
    repository: options.RepositoryUrl = None,
) -> None:
    """Add a GPU to the pool of locks, or change its URL."""
    from screentest.lab.pipelines import add_gpu

    address = add_gpu(name, url, repository)
    if address.is_local:
        complain("warning", [f"To a task, {address.url} is its own container. Give an address that workers reach."])
    say(f"The pool has the GPU {name} at {address.url}")
