"""Reads a lab's pipelines as Concourse would, and finds what Concourse would find only once a build runs."""

from pathlib import Path

from screentest.concourse.lab_files import LabFiles
from screentest.concourse.layout import BASE, TASKS, TEMPLATE, VARS, read_vars
from screentest.concourse.steps import follow_pipeline
from screentest.concourse.variables import UNKNOWN
from screentest.git.repository import HOST_KEY

_OF_AN_INSTANCE = ("branch", "revision", "main_revision", "news", "retry")


def lint(folder: Path) -> list[Path]:
    """Return the files that were read, or raise with every problem in them."""
    lab = LabFiles(folder)
    with lab.problems.gather():
        lab.documents[folder / VARS], lab.secrets = read_vars(folder)
    has_vars = bool(lab.documents)
    if has_vars or (folder / BASE).exists():  # Otherwise this is not a lab, which has been said.
        for path in (folder / BASE, folder / TEMPLATE, *sorted((folder / TASKS).glob("**/*.y*ml"))):
            lab.refuse_secrets(lab.read(path))
    if has_vars:  # Without the vars, each use of one would be a problem of its own.
        lab.values = lab.read_var_file(folder / VARS)
        if (key := lab.values.get("host_key")) and not HOST_KEY.fullmatch(str(key)):  # It goes into a command.
            advice = "Give the last two words of one line that ssh-keyscan prints, such as `ssh-ed25519 AAAA...`"
            lab.problems.append(f"{folder / VARS}: host_key is not an SSH key. {advice}.")
        follow_pipeline(lab, folder / BASE, lab.values)
        if all(path != folder / TEMPLATE for path, _ in lab.followed):
            if not lab.problems:
                lab.problems.append(f"{folder / BASE}: no step sets {TEMPLATE}. Add a set_pipeline for it.")
            follow_pipeline(lab, folder / TEMPLATE, {**lab.values, **dict.fromkeys(_OF_AN_INSTANCE, UNKNOWN)})
    lab.problems.raise_if_any()
    return list(lab.documents)
