"""A branch's experiment, copied into the store, so that later stages judge the very files that were rendered."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from screentest.errors import BadInput
from screentest.experiment.experiment import GOLDEN, Experiment, read_experiment
from screentest.experiment.graph import digest
from screentest.experiment.pairing import find_child, json_files
from screentest.experiment.resolver import Resolver
from screentest.experiment.secrets import Secrets
from screentest.experiment.workflow_file import read_workflow
from screentest.lab.own_experiments import Found
from screentest.lab.results_branch import after
from screentest.store.branch_records import Source
from screentest.store.files import atomically, sha256_of
from screentest.store.store import Store, write_record


def _refuse_links_out_of(checkout: Path, paths: Iterable[Path | None]) -> None:
    for path in filter(None, paths):
        try:
            is_inside = ".git" not in path.resolve().relative_to(checkout.resolve()).parts
        except (ValueError, RuntimeError, OSError):
            is_inside = False
        if not is_inside:
            raise BadInput(f"{path}: this link leads out of the branch. Commit the file itself.")


def _embeds_secret(clip: Path) -> bool:
    try:
        return bool(Secrets.of([read_workflow(clip)]))
    except BadInput:
        return False


def _refuse_pinned_secrets(experiment: Experiment) -> None:
    """A workflow can be shared with its secrets masked, but a pinned clip is known by its bytes."""
    for path in (experiment.folder / GOLDEN / pin.files[0].name for pin in experiment.pins if pin.files):
        if _embeds_secret(path):
            raise BadInput(
                f"{path}: the host wrote a secret of the workflow into this pinned clip, which the results branch "
                "would share. Let the node read its key from the host's environment and pin again, or unpin it."
            )


def read_own(checkout: Path, found: Found, resolver: Resolver) -> Experiment:
    """A branch supplies data of its own, and may not point at the worker's files. Links that it never reads may."""
    folder = checkout / found.folder
    _refuse_links_out_of(checkout, [find_child(folder, "EXPERIMENT.md"), *json_files(folder)])
    experiment = read_experiment(folder, found.name, resolver=resolver)
    _refuse_links_out_of(checkout, experiment.files)
    _refuse_pinned_secrets(experiment)
    if experiment.settings.clips:
        raise BadInput(f"{folder}: `clips` is for judging at a desk. The pipeline runs experiments that it renders.")
    return experiment


def keep_source(
    store: Store, experiment: Experiment, found: Found, branch: str, commit: str, edits: Iterable[str]
) -> None:
    files = {path.relative_to(experiment.folder).as_posix(): path for path in experiment.files}
    snapshot = digest({name: sha256_of(path) for name, path in sorted(files.items())})[:16]
    replaced = store.source(experiment.name)
    earlier = replaced.edits if replaced and replaced.branch == branch else []  # A force-push may have dropped them.
    source = Source(
        name=experiment.name,
        branch=branch,
        commit=commit,
        snapshot=snapshot,
        is_new=found.is_new,
        edits=sorted({*earlier, *edits}),
        at=after([replaced.at] if replaced else []),
    )
    for name, path in files.items():
        with atomically(store.source_folder(source) / name) as scratch:
            shutil.copyfile(path, scratch)
    write_record(store.experiment_folder(source.name) / "source.json", source)
