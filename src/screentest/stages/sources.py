"""A branch's experiment, copied into the store, so that later stages judge the very files that were rendered."""

import shutil
from pathlib import Path

from screentest.errors import BadInput
from screentest.experiment.experiment import Experiment
from screentest.experiment.graph import digest
from screentest.experiment.pairing import find_child
from screentest.git.branches import Found
from screentest.store.files import atomically, sha256_of
from screentest.store.records import Source
from screentest.store.store import Store, write_record


def refuse_links_out_of(checkout: Path) -> None:
    """A branch supplies data of its own, and may not point at the worker's files."""
    root = checkout.resolve()
    for link in (path for path in checkout.rglob("*") if path.is_symlink()):
        try:
            is_inside = ".git" not in link.resolve().relative_to(root).parts
        except (ValueError, RuntimeError, OSError):
            is_inside = False
        if not is_inside and not link.relative_to(checkout).parts[0].startswith("."):
            raise BadInput(f"{link}: this link leads out of the branch. Commit the file itself.")


def keep_source(store: Store, experiment: Experiment, found: Found, branch: str, commit: str) -> None:
    inputs = (file.local for file in experiment.inputs.values())
    paths = filter(None, (find_child(experiment.folder, "EXPERIMENT.md"), *experiment.workflows, *inputs))
    files = {path.relative_to(experiment.folder).as_posix(): path for path in paths}
    snapshot = digest({name: sha256_of(path) for name, path in sorted(files.items())})[:16]
    source = Source(name=experiment.name, branch=branch, commit=commit, snapshot=snapshot, is_new=found.is_new)
    for name, path in files.items():
        with atomically(store.source_folder(source) / name) as scratch:
            shutil.copyfile(path, scratch)
    write_record(store.experiment_folder(source.name) / "source.json", source)
