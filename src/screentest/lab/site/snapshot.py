"""The results branch as a store of its own. A pull would mix it with the lab's, and change that."""

import re
from collections import defaultdict
from pathlib import Path

from screentest.lab.lab import Lab
from screentest.lab.results_branch import ResultsBranch
from screentest.lab.shared_records import Blobs, SharedRecords
from screentest.store.files import link_or_copy
from screentest.store.store import Store

_PLAYED = ("clips", "originals")
_PICTURE = re.compile(r"experiments/([^/]+)/(pops|stills|charts)/.*")


class Snapshot:
    """Pictures are most of the branch, so an experiment's are written only when its report is to be copied."""

    def __init__(self, lab: Lab, folder: Path, clips: bool) -> None:
        self.store, self._records = Store(folder), SharedRecords(lab.mirror)
        self.pictures: dict[str, dict[str, str]] = defaultdict(dict)
        """These are their blobs, by the name of the experiment's folder."""
        rest = {}
        for path, blob in ResultsBranch(lab.mirror, lab.store).fetch().files.items():
            if picture := _PICTURE.fullmatch(path):
                self.pictures[picture[1]][path] = blob
            elif path.startswith(("experiments/", "renders/")):
                rest[path] = blob
        self.write(rest)
        if clips:
            self._link_clips(lab.store)

    def write(self, files: Blobs) -> None:
        for path, content in self._records.contents(files):
            (self.store.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.store.root / path).write_bytes(content)

    def _link_clips(self, store: Store) -> None:
        """A clip's name holds its render's id, so one of that name in the store is the one that a report means."""
        for experiment in list(self.store.root.glob("experiments/*")):
            own = store.root / "experiments" / experiment.name
            for clip in (path for name in _PLAYED for path in (own / name).glob("[!.]*") if path.is_file()):
                link_or_copy(clip, experiment / clip.relative_to(own))
