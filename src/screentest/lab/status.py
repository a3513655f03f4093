"""What is done, running and stuck: on a lab's branches, in a plain store, or in both."""

import logging
from dataclasses import replace
from pathlib import Path

from screentest.errors import BadInput
from screentest.git.locks import Lock
from screentest.git.repository import Repository
from screentest.lab.lab import open_lab
from screentest.lab.register import Snapshot
from screentest.lab.register_file import FILE, Row, in_order
from screentest.lab.register_writing import moved_text
from screentest.lab.stored import row_of, stored_experiments
from screentest.settings import Settings

log = logging.getLogger(__name__)


def _with_stored(rows: list[Row], stored: list[Row], is_shared: bool) -> list[Row]:
    """The store speaks for an experiment whose results are on no branch, unless a pipeline may be at work on it."""
    by_name, named = {row.name: row for row in stored}, {row.name for row in rows}

    def completed(row: Row) -> Row:
        is_awaited = is_shared and row.state != "merged"
        if is_awaited or row.name not in by_name or "report" in row.links or row.state == "damaged":
            return row
        return replace(by_name[row.name], branch=row.branch, number=row.number)

    return in_order([*map(completed, rows), *(row for row in stored if row.name not in named)])


def lab_status(settings: Settings) -> tuple[list[Row], list[Lock]]:
    """A lab with a remote goes by that, and by its store only if a flag names it."""
    here, store = Repository(Path()), settings.open_store()
    is_shared = bool(settings.get("repository") or here.ask("remote", "get-url", "origin"))
    is_named, has_results = bool(settings.flags.get("store")), (store.root / "experiments").is_dir()
    if not (is_shared or here.ask("rev-parse", "--show-toplevel")):
        if not (is_named or store.root.is_dir()):
            raise BadInput("There is neither a store nor a git checkout here. Pass --store DIR or --repository URL.")
        return in_order(map(row_of, stored_experiments(store))), []
    lab = open_lab(settings)
    is_wanted = has_results and (is_named or not is_shared) and not settings.flags.get("repository")
    stored = list(map(row_of, stored_experiments(store))) if is_wanted else []
    if is_wanted and not is_shared and not here.commit_of(lab.main_branch):
        return in_order(stored), []
    if (reading := Snapshot(lab)).results.note(FILE):
        log.warning("warning: %s", moved_text(lab.main_branch))
    return _with_stored(reading.current_rows(lab), stored, is_shared), reading.pool.locks
