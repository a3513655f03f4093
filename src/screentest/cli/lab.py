"""The commands that set a lab up. Each imports what it needs, which keeps `--help` quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from screentest.cli import options
from screentest.cli.output import complain, print_json, say
from screentest.cli.pipeline import Folder

if TYPE_CHECKING:
    from screentest.lab.setup.outcome import Chore

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Set up a lab on Concourse.")
_AFTER_INIT = (
    "Build the image from a screentest checkout, with deploy/Dockerfile, and push it where the workers can pull it.",
    "screentest lab up --image IMAGE --gpu NAME=URL. By hand instead: fill in pipelines/vars.yml, push, start "
    "Concourse, then screentest pipeline add-gpu and screentest pipeline set.",
    "On a new branch: screentest new NAME --from WORKFLOW, commit and push.",
)
_AFTER_UPGRADE: tuple[str, ...] = (
    "If screentest itself is new, build its image under a new tag: an older one cannot run these pipelines.",
    "screentest lab up --image IMAGE. By hand instead: check pipelines/vars.yml, push, then screentest pipeline set.",
)


def init(
    folder: Folder = Path(),
    immich: Annotated[
        bool | None,
        Option("--immich/--no-immich", help="Default: as the lab is; a new one has it.", show_default=False),
    ] = None,
    upgrade: Annotated[bool, Option("--upgrade", help="Merge this version's files into the lab's own.")] = False,
    mark_conflicts: Annotated[
        bool, Option("--mark-conflicts", help="Upgrade in spite of conflicts, and mark them in the files.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Lay out a lab's repository: pipelines, tasks and the register."""
    from dataclasses import asdict

    from screentest.lab.setup import init as laying_out
    from screentest.lab.setup import upgrade as upgrading

    if upgrade or mark_conflicts:
        done, steps = upgrading.upgrade(folder, immich, mark_conflicts), _AFTER_UPGRADE
    else:
        done, steps = laying_out.init(folder, immich), _AFTER_INIT
    if not done.conflicts and laying_out.outdated_files(folder):
        done.warnings.append("Some of these files are from an older screentest. Run: screentest init --upgrade")
    complain("warning", done.warnings)
    if as_json:
        print_json({**asdict(done), "next_steps": steps})
    else:
        say(*(f"Wrote {path}" for path in done.written))
        say(*(f"Upgraded {path}" for path in done.upgraded if path not in done.conflicts))
        say(*(f"Kept {path}, which differs from screentest's own." for path in done.differing))
        say(*(f"Marked a conflict in {path}. Keep the lines that you want." for path in done.conflicts))
        say("\nNext:" if done.written or done.upgraded else "Nothing to write. Next:")
        say(*(f"  {number}. {step}" for number, step in enumerate(steps, start=1)))
    raise typer.Exit(2 if done.conflicts else 0)


def _list(heading: str, chores: list["Chore"]) -> None:
    say(*([f"\n{heading}"] if chores else []))
    for number, chore in enumerate(chores, start=1):
        first, *rest = chore.text.split("\n")
        say(f"  {number}. {first}", *(f"       {line}" for line in rest))


@app.command()
def up(
    folder: Folder = Path(),
    image: Annotated[str | None, Option(metavar="NAME:TAG", help="What deploy/Dockerfile builds, once pushed.")] = None,
    gpu: Annotated[
        list[str] | None, Option(metavar="NAME=URL", help="A ComfyUI, as the workers reach it. Repeat for more.")
    ] = None,
    target: Annotated[
        str | None,
        Option("--target", "-t", metavar="NAME", help="Fly's target. Default: FLY_TARGET, or start the shipped one."),
    ] = None,
    repository: Annotated[str | None, Option(metavar="URL", help="Its SSH address. Default: that of origin.")] = None,
    key: Annotated[Path | None, Option(metavar="FILE", help="A private deploy key. Default: make one.")] = None,
    host_key: Annotated[
        str | None, Option(metavar="KEY", help="The remote's SSH key. Default: from known_hosts, or the host.")
    ] = None,
    immich_url: Annotated[
        str | None, Option(metavar="URL", help="Archive there, with IMMICH_API_KEY. A new lab has no Immich.")
    ] = None,
    no_immich: Annotated[bool, Option("--no-immich", help="Take Immich out of the lab.")] = False,
    site_url: Annotated[str | None, Option(metavar="URL", help="Where the site is served, for links.")] = None,
    concourse_url: Annotated[str | None, Option(metavar="URL", help="As people and the forge reach Concourse.")] = None,
    listen: Annotated[
        str | None, Option(metavar="IP", help="Where the shipped Concourse listens. At first: 127.0.0.1.")
    ] = None,
    webhooks: Annotated[bool, Option("--webhooks", help="Take webhooks. The shipped Concourse always does.")] = False,
    notify: Annotated[bool, Option("--notify", help="Send messages to the URLs in SCREENTEST_NOTIFY.")] = False,
    trial: Annotated[
        bool | None,
        Option("--trial/--no-trial", help="Push a tiny experiment. Default: until one passes.", show_default=False),
    ] = None,
    trial_branch: Annotated[str, Option(metavar="NAME", help="The branch for it.")] = "screentest-trial",
    wait: Annotated[float, Option(metavar="SECONDS", min=0, help="How long to wait for builds.")] = 900,
    as_json: options.AsJson = False,
) -> None:
    """Go from an empty repository to a lab that gives verdicts, or say what is left. Safe to run again."""
    from dataclasses import asdict

    from screentest.lab.setup.answers import Answers
    from screentest.lab.setup.up import lab_up

    answers = Answers(
        image=image,
        gpus=gpu or [],
        target=target,
        repository=repository,
        key=key,
        host_key=host_key,
        immich_url=immich_url,
        no_immich=no_immich,
        site_url=site_url,
        concourse_url=concourse_url,
        listen=listen,
        webhooks=webhooks,
        notify=notify,
        trial=trial,
        trial_branch=trial_branch,
        wait_s=wait,
    )
    outcome = lab_up(folder, answers)
    if as_json:
        print_json(asdict(outcome))
    else:
        _list("Advice:", outcome.advice)
        _list("Left for you. Then run the same command again:", outcome.left)
        if not outcome.left:
            tried = f"The trial's verdict: {outcome.trial['sentence']}" if outcome.trial else "It has not been tried."
            say(f"\nThe lab is up. {tried}", "Next, on a new branch: screentest new NAME --from WORKFLOW, and push.")
    raise typer.Exit(1 if outcome.left else 0)
