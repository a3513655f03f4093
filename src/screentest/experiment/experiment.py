"""An experiment folder, read and checked as far as is possible without a host."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from screentest.errors import BadInput
from screentest.experiment.claims import Comparison, Variant, comparisons_of
from screentest.experiment.clip_folders import Take, read_takes
from screentest.experiment.counted_files import overlooked_files
from screentest.experiment.design import Design
from screentest.experiment.front_matter import title_of
from screentest.experiment.graph import Graph
from screentest.experiment.page import read_experiment_md
from screentest.experiment.pairing import BASELINE, find_child, fold
from screentest.experiment.read_scenes import read_scenes
from screentest.experiment.resolver import Resolver
from screentest.experiment.secrets import Secrets
from screentest.git.repository import Repository
from screentest.store.branch_records import Source
from screentest.store.files import sha256_of
from screentest.store.records import Golden, Pin
from screentest.store.store import read_record

GOLDEN, PINS = "golden", "pins.json"


@dataclass
class Experiment(Design):
    """A design, with its prose, its pins, and any finished clips."""

    prose: str = ""
    pins: list[Pin] = field(default_factory=list)
    clip_folders: dict[str, Path] = field(default_factory=dict)
    takes: list[Take] = field(default_factory=list)
    """Finished clips, in place of scenes to render."""
    source: Source | None = None
    """Set when the folder is the store's copy of a branch's files."""

    def commit(self) -> str | None:
        """The commit of the repository around the folder is marked if the folder has changes that are not in it."""
        if self.source:
            return self.source.commit
        checkout = Repository(self.folder)
        commit = checkout.ask("rev-parse", "HEAD")
        is_dirty = commit and checkout.ask("status", "--porcelain", "--", ".", ":!.screentest")
        return f"{commit}-dirty" if is_dirty else commit

    @property
    def graphs(self) -> list[Graph]:
        return [arm.graph for scene in self.scenes for arm in scene.arms]

    @property
    def secrets(self) -> Secrets:
        return Secrets.of(self.workflows.values())

    @property
    def files(self) -> list[Path]:
        """These are all the files that it is made of."""
        pinned = [file.name for pin in self.pins for file in pin.files]
        golden = (self.folder / GOLDEN / name for name in ([*pinned, PINS] if pinned else []))
        inputs = (file.local for file in self.inputs.values())
        return list(filter(None, (self.page, self.prompt_file, *self.workflows, *inputs, *golden)))

    def use_page(self, path: Path) -> None:
        page = read_experiment_md(path)
        self.settings, self.prose = page.settings, page.prose
        self.objections += page.objections

    def use_clips(self, folders: Mapping[str, Path]) -> None:
        self.clip_folders = {BASELINE if fold(arm) == BASELINE else arm: folder for arm, folder in folders.items()}
        self.takes = read_takes(self.clip_folders)

    @property
    def variants(self) -> list[Variant]:
        variants = [
            Variant(s.name, a.name, a.plain_name, a.setting, len(s.seeds)) for s in self.scenes for a in s.variants
        ]
        for scene, seeds in Counter(take.scene for take in self.takes).items():
            variants += [Variant(scene, arm, arm, {}, seeds) for arm in self.clip_folders if arm != BASELINE]
        return variants

    @property
    def comparisons(self) -> list[Comparison]:
        return comparisons_of(self.settings.claims, self.variants)

    @property
    def title(self) -> str:
        return title_of(self.settings, self.prose) or self.name


def name_of(folder: Path) -> str:
    """Its folder's name or, at the root of a checkout, its branch's."""
    branch = (folder / ".git").exists() and Repository(folder).ask("branch", "--show-current")
    return branch or folder.resolve().name


def folder_at(path: Path) -> Path:
    return path.parent if fold(path.name) == "experiment.md" and path.is_file() else path


def read_experiment(
    path: Path, name: str | None = None, with_pins: bool = True, resolver: Resolver | None = None
) -> Experiment:
    folder = folder_at(path)
    if not folder.is_dir():
        raise BadInput(f"{folder}: no such experiment folder. Start one with `screentest new NAME --from WORKFLOW`.")
    experiment = Experiment(name or name_of(folder), folder, resolver=resolver or Resolver())
    problems = experiment.problems
    page = experiment.page = find_child(folder, "EXPERIMENT.md")
    with problems.gather():
        if page is None:
            raise BadInput(f"{folder}: no EXPERIMENT.md. Write one: a sentence of hypothesis is enough.")
        experiment.use_page(page)
    experiment.warnings += overlooked_files(experiment)
    with problems.gather():
        if experiment.settings.clips and experiment.settings.find:
            raise BadInput(f"{page}: `find` must render its settings, and `clips` renders nothing. Remove one.")
        if experiment.settings.clips:
            experiment.use_clips({arm: folder / name for arm, name in experiment.settings.clips.items()})
        else:
            read_scenes(experiment, str(page))
    with problems.gather():
        if with_pins:
            _read_pins(experiment)
    return experiment


def _read_pins(experiment: Experiment) -> None:
    folder = experiment.folder / GOLDEN
    if (folder / PINS).exists():
        experiment.pins = read_record(folder / PINS, Golden).pins
    elif experiment.settings.golden is not None:
        experiment.warnings.append("`golden` is set, but nothing is pinned yet. After this run: screentest pin")
    for file in (file for pin in experiment.pins for file in pin.files):
        if not (folder / file.name).is_file() or sha256_of(folder / file.name) != file.sha256:
            experiment.problems.append(
                f"{folder / file.name} is gone, or is not what was pinned. Restore it, or pin again."
            )
