"""How a command ended: an Analysis, and what became of the files that are made from it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from screentest.analysis.analysis import Analysis
from screentest.analysis.records import PairResult, RenderResult
from screentest.media.crops import Crop
from screentest.media.decode import Clip
from screentest.media.label import Label
from screentest.store.records import Archive
from screentest.store.votes import Votes


def labelled_path(folder: Path, *renders: RenderResult) -> Path:
    """Names one render's labelled copy, or a pair's side-by-side."""
    beside = f"_beside_{renders[0].stem[-8:]}" if len(renders) > 1 else ""
    return folder.joinpath("clips", f"{renders[-1].stem}{beside}.mp4")


def with_labels(experiment: str, *renders: RenderResult) -> list[tuple[Clip, Label]]:
    return [(r.clip, Label(experiment, r.scene, r.arm, r.seed, r.rehearsal)) for r in renders if r.clip]


def crops_of(folder: Path, render: RenderResult) -> list[list[tuple[Crop, Path]]]:
    """Each pop that is offered has one from before it and one from after."""

    def crop(frame: int, box: tuple[int, int, int, int]) -> tuple[Crop, Path]:
        return Crop(frame, box), folder.joinpath("pops", f"{render.stem[-8:]}_{frame}_{'_'.join(map(str, box))}.jpg")

    pops = render.measurement.popping.offered if render.measurement else []
    return [[crop(pop.before_frame, pop.box), crop(pop.after_frame, pop.box)] for pop in pops]


@dataclass(frozen=True)
class Archived:
    """How this command's archiving went."""

    uploaded: int
    verified: int
    problems: Sequence[str]
    notes: Sequence[str]


@dataclass(frozen=True)
class Outcome:
    analysis: Analysis
    folder: Path
    archive: Archive = field(default_factory=Archive)
    archived: Archived | None = None
    unmade: Collection[Path] = ()
    """These labelled copies could not be made, and `problems` says why."""
    problems: Sequence[str] = ()
    report: Path | None = None
    votes: Votes = field(default_factory=Votes)

    def _made(self, path: Path) -> Path | None:
        return None if path in self.unmade else path

    def labelled_clip(self, render: RenderResult) -> Path | None:
        return self._made(labelled_path(self.folder, render)) if render.measurement else None

    def side_by_side(self, pair: PairResult) -> Path | None:
        is_shown = pair.measurement and pair not in self.analysis.spreads
        return self._made(labelled_path(self.folder, pair.baseline, pair.variant)) if is_shown else None

    @property
    def archive_problems(self) -> Sequence[str]:
        return self.archived.problems if self.archived else ()

    @property
    def run_failures(self) -> list[str]:
        problems = dict.fromkeys([*self.analysis.problems, *self.problems])
        return [*problems, *(f"{render.name}: {render.error}" for render in self.analysis.failed_renders)]

    @property
    def failures(self) -> list[str]:
        return [*self.run_failures, *self.archive_problems]

    @property
    def warnings(self) -> list[str]:
        return [*self.analysis.notes, *(self.archived.notes if self.archived else ())]

    @property
    def exit_status(self) -> int:
        return 3 if self.failures else 1 if self.analysis.breaches else 0
