"""The results branch as a store of its own. A pull would mix it with the lab's, and change that."""

from pathlib import Path

from screentest.lab.lab import Lab
from screentest.lab.results_branch import ResultsBranch
from screentest.lab.shared_records import SharedRecords
from screentest.store.files import link_or_copy
from screentest.store.store import Store

_PLAYED = ("clips", "originals")


def copy_results(lab: Lab, folder: Path, clips: bool) -> Store:
    """A clip's name holds its render's id, so one of that name in the lab's store is the one that a report means."""
    files = ResultsBranch(lab.mirror, lab.store).fetch().files
    wanted = {path: blob for path, blob in files.items() if path.startswith(("experiments/", "renders/"))}
    for path, content in SharedRecords(lab.mirror).contents(wanted):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    for experiment in list(folder.glob("experiments/*")) if clips else ():
        own = lab.store.root / "experiments" / experiment.name
        for clip in (path for name in _PLAYED for path in (own / name).glob("[!.]*") if path.is_file()):
            link_or_copy(clip, experiment / clip.relative_to(own))
    return Store(folder)
