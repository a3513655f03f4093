"""The command that starts an experiment."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from screentest.cli import options
from screentest.cli.output import complain, print_json, say
from screentest.errors import BadInput
from screentest.masking import without_credentials

_FROM_HISTORY = "--from-history"


class NewCommand(TyperCommand):
    """Typer has no option whose value may be left out, so a bare --from-history is given its 1 here."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        followed = zip(args, [*args[1:], ""], strict=False)
        filled = [f"{arg}=1" if arg == _FROM_HISTORY and not after.isdecimal() else arg for arg, after in followed]
        return super().parse_args(ctx, filled)


def _next_command(folder: Path, host: str | None, has_default: bool, ca_file: str | None) -> str:
    words = ["screentest", "run", str(folder)]
    words += ["--host", without_credentials(host)] if host else [] if has_default else ["--host", "URL"]
    return shlex.join([*words, *(["--ca-file", ca_file] if ca_file else [])])


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The folder to make under experiments/.")],
    workflow: Annotated[
        Path | None, typer.Option("--from", metavar="WORKFLOW", help="A saved workflow, an API export, or a render.")
    ] = None,
    past_jobs: Annotated[
        int | None,
        typer.Option(_FROM_HISTORY, metavar="[2]", help="The host's last finished job. With 2, the last two."),
    ] = None,
    variant: Annotated[
        Path | None, typer.Option("--variant", metavar="WORKFLOW", help="The same workflow, with your change.")
    ] = None,
    host: options.HostUrl = None,
    headers: options.Headers = None,
    ca_file: options.CaFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Start an experiment from a workflow, or from the host's last jobs."""
    from screentest.stages.new import new_experiment

    if (workflow is None) == (past_jobs is None):
        raise BadInput("Say where the baseline comes from: either --from WORKFLOW or --from-history.")
    if past_jobs not in (None, 1, 2):
        raise BadInput("--from-history takes the last job, or with 2 the last two as baseline and variant.")
    if past_jobs == 2 and variant:
        raise BadInput("--from-history 2 gives a variant already. Leave out the 2, or --variant.")
    settings = options.settings(None, host, headers, ca_file)
    started = new_experiment(name, list(filter(None, (workflow, variant))), past_jobs or 0, settings)
    folder, changes = started.folder, [change.text for change in started.page.changes]
    command = _next_command(folder, host, bool(settings.get("comfyui_url")), ca_file)
    complain("warning", started.page.warnings)
    if as_json:
        print_json({"experiment": folder, "changes": changes, "warnings": started.page.warnings, "next": command})
        return
    if changes:
        say(f"Made {folder}. The variant:")
        say(*changes, prefix="  ")
        say("Read the claims in EXPERIMENT.md, then:")
    else:
        say(f"Made {folder}. Write your change under `arms:` in EXPERIMENT.md, or make it in variant.api.json, then:")
    say(f"  {command}")
    if headers or (host and without_credentials(host) != host):
        say("Give it the host's credentials again, which are not shown here.")
