"""Writes the register in a checkout, or pushes it: to main or, where main is protected, to the results branch."""

import logging
from dataclasses import dataclass
from pathlib import Path

from screentest.git.repository import PushRefused, checkout_around
from screentest.lab.lab import Lab
from screentest.lab.register import Snapshot, on_main
from screentest.lab.register_file import FILE, Row
from screentest.lab.results_branch import RESULTS_BRANCH
from screentest.store.files import write_bytes

log = logging.getLogger(__name__)
_MESSAGE = "Update the experiment register"


@dataclass(frozen=True)
class Registered:
    rows: list[Row]
    changed: bool
    branch: str | None = None
    """It is on this branch of the remote."""


def moved_text(main_branch: str) -> str:
    return f"The branch {main_branch} refuses the pipeline's pushes, so {FILE} is kept on the branch {RESULTS_BRANCH}."


def write_register(lab: Lab) -> Registered:
    path = checkout_around(Path()).folder / FILE
    rows, after = Snapshot(lab).register(before := path.read_bytes() if path.exists() else b"")
    write_bytes(path, after)
    return Registered(rows, after != before)


def push_register(lab: Lab, reading: Snapshot) -> Registered:
    rows: list[Row] = []

    def change(commit: str | None) -> dict[str, str]:
        rows[:], after = reading.register(before := on_main(lab, commit))
        return {FILE: lab.mirror.add_blob(after)} if after != before else {}

    def beside_results(old: bytes) -> bytes:
        rows[:], after = reading.register(
            old or f"# Experiment register\n\n{moved_text(lab.main_branch)}\n".encode(), main
        )
        return after

    main = on_main(lab, reading.survey.main)
    try:
        changed = bool(lab.mirror.amend(lab.main_branch, change, _MESSAGE))
    except PushRefused as error:
        log.warning("warning: %s (%s)", moved_text(lab.main_branch), error)
        return Registered(rows, reading.results.write_note(FILE, beside_results, _MESSAGE), RESULTS_BRANCH)
    if reading.results.note(FILE):
        reading.results.write_note(FILE, lambda old: b"", f"Leave the register to {lab.main_branch} again")
    return Registered(rows, changed, lab.main_branch)
