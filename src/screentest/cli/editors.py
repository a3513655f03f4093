"""What a shell and a text editor need to help with typing."""

from enum import StrEnum
from typing import Annotated

import typer

from screentest.cli.output import print_json


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"
    POWERSHELL = "powershell"


def completion(shell: Annotated[Shell, typer.Argument(metavar="SHELL", help="bash, zsh, fish or powershell.")]) -> None:
    """Print the script that completes commands and flags in a shell."""
    from typer.completion import get_completion_script  # type: ignore[attr-defined]

    print(get_completion_script(prog_name="screentest", complete_var="_SCREENTEST_COMPLETE", shell=shell.value))


def schema() -> None:
    """Print the JSON Schema of the front matter of EXPERIMENT.md."""
    from screentest.experiment.page_schema import page_schema

    print_json(page_schema())
