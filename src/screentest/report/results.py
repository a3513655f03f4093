"""Everything that a report shows, and that `--json` prints."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal

from screentest.experiment.claims import Comparison
from screentest.experiment.diff import Change
from screentest.experiment.front_matter import FrontMatter
from screentest.experiment.scenes import Setting
from screentest.measure.adherence.record import Adherence
from screentest.measure.records import ClipMeasurement, PairMeasurement
from screentest.media.decode import Clip
from screentest.render.evidence import Finding
from screentest.store.records import Archive, OutputFile, Render, Timing, Vram
from screentest.verdict.statistics import Judgement

State = Literal["done", "rejected", "out_of_memory", "failed", "unfinished", "missing"]


def original_tail(render: Render, file: OutputFile) -> str:
    """How a saved file's name ends in the archive, whichever experiment put it there."""
    number = f"_{render.files.index(file) + 1:05}" if len(render.files) > 1 else ""
    return f"_{render.prompt_id[:8]}_original{number}{Path(file.name).suffix}"


@dataclass(eq=False)
class RenderResult:
    scene: str
    arm: str
    seed: int | None
    state: State
    stem: str
    """The name, unique to this render, of the files made from it."""
    error: str | None = None
    reused: bool = False
    record: Render | None = None
    evidence: list[Finding] = field(default_factory=list)
    clip: Clip | None = None
    labelled_clip: Path | None = None
    measurement: ClipMeasurement | None = None
    crops: list[tuple[Path, Path]] = field(default_factory=list)
    """Before and after, for each pop."""
    content_id: str = ""
    key: str = ""
    plain_arm: str = ""
    """Without the setting that `arm` spells out."""
    setting: Setting = field(default_factory=dict)
    unit: object = 0
    """Equal for the renders that count as one seed, across arms and scenes."""
    is_control: bool = False
    adherence: Adherence | None = None
    captured: dict[str, str] = field(default_factory=dict)
    confirmed_pops: int | None = None
    """Once people have judged each suspected one."""
    take: str = ""
    """Tells apart finished clips whose names have no seed."""

    @property
    def timing(self) -> Timing:
        return self.record.timing if self.record else Timing()

    @property
    def rehearsal(self) -> bool:
        return bool(self.record and self.record.environment.rehearsal)

    @property
    def vram(self) -> Vram | None:
        return self.record.vram if self.record else None

    @property
    def originals(self) -> list[tuple[OutputFile, str]]:
        """Each file that the host saved, with its name in the archive."""
        record = self.record
        return [(file, self.stem[:-9] + original_tail(record, file)) for file in record.files] if record else []

    @property
    def name(self) -> str:
        return f"{self.scene} {self.arm} {self.take if self.seed is None else f'seed {self.seed}'}".strip()


@dataclass(eq=False)
class PairResult:
    baseline: RenderResult
    variant: RenderResult
    measurement: PairMeasurement | None = None
    side_by_side: Path | None = None
    preference: float | None = None
    """Of blind votes: from -1, for the baseline, to 1."""

    @property
    def is_done(self) -> bool:
        return self.baseline.state == self.variant.state == "done"

    @property
    def treatment_shown(self) -> bool:
        found = self.variant.evidence
        return any(finding.rule == "require" for finding in found) and all(finding.passed for finding in found)

    @property
    def warning(self) -> str | None:
        """Two clips without records may be anything, so equal output says nothing about a treatment."""
        if self.measurement and self.measurement.identical and self.variant.record and not self.treatment_shown:
            advice = "" if self.variant.evidence else " Add `evidence` to show that it did."
            return f"{self.variant.name}: identical output to the baseline, so the treatment may not have run.{advice}"
        return None


@dataclass(frozen=True)
class Judged:
    comparison: Comparison
    judgement: Judgement
    planned: int
    failed: int
    """Seeds with a render that failed or is missing."""
    unmeasured: int
    left_out: int
    """Seeds whose times are not fit to compare, or that some scene does not have."""
    pairs: list[tuple[float, PairResult]]
    """Those that were judged, each with its difference."""
    gated: int
    """How many of them failed a gate."""
    has_equal_seeds: bool
    changed_after_renders: bool
    judged_before: bool
    """On some of these seeds, but not on just these."""
    was_one_of_more: bool

    @property
    def is_amended(self) -> bool:
        return self.changed_after_renders or self.judged_before or self.was_one_of_more


@dataclass(frozen=True)
class Depth:
    scene: str
    segment: str
    step: int
    effect: str
    """`content` is the reference minus the control; `presence`, the control minus none."""
    block: int
    share: float
    """The difference's norm over the control's, as a mean over seeds."""
    n: int


@dataclass(frozen=True)
class Archived:
    """How this command's archiving went."""

    uploaded: int
    verified: int
    problems: list[str]


@dataclass
class Results:
    name: str
    title: str
    folder: Path
    prose: str = ""
    changes: dict[tuple[str, str], list[Change]] = field(default_factory=dict)
    """By scene and arm."""
    settings: FrontMatter = field(default_factory=FrontMatter)
    claims: list[Judged] = field(default_factory=list)
    renders: list[RenderResult] = field(default_factory=list)
    pairs: list[PairResult] = field(default_factory=list)
    repeats: list[PairResult] = field(default_factory=list)
    """Baselines, each with itself rendered again."""
    spreads: list[PairResult] = field(default_factory=list)
    """Baselines, each with the next seed's."""
    replays: list[PairResult] = field(default_factory=list)
    """Pinned renders, each with the present one."""
    depths: list[Depth] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    breaches: list[str] = field(default_factory=list)
    """The gates that measurements failed."""
    archive: Archive = field(default_factory=Archive)
    archived: Archived | None = None
    report: Path | None = None
    planned_at: datetime | None = None
    """When a branch last changed the experiment."""
    voted_at: datetime | None = None

    @property
    def rehearsal(self) -> bool:
        return any(render.rehearsal for render in self.renders)

    @property
    def captures(self) -> list[str]:
        """The names of the figures taken from logs and manifests."""
        return list(dict.fromkeys([*self.settings.capture, *(name for r in self.renders for name in r.captured)]))

    @property
    def failures(self) -> list[str]:
        failed = (render for render in self.renders if render.state not in ("done", "rejected"))
        return [*self.problems, *(f"{render.name}: {render.error}" for render in failed), *self.archive_problems]

    @property
    def archive_problems(self) -> list[str]:
        return self.archived.problems if self.archived else []

    @property
    def failed_gates(self) -> list[str]:
        rejected = (render for render in self.renders if render.state == "rejected")
        return [*(f"{render.name}: {render.error}" for render in rejected), *self.breaches]

    @property
    def warnings(self) -> list[str]:
        by_arm: dict[tuple[str, str], list[str]] = {}  # a line for each seed would bury the table
        for pair in self.pairs:
            if pair.warning:
                by_arm.setdefault((pair.variant.scene, pair.variant.arm), []).append(pair.warning)
        alike = (first + f" So too at {len(rest)} more of its seeds." * bool(rest) for first, *rest in by_arm.values())
        return [*self.notes, *alike]

    @property
    def exit_status(self) -> int:
        return 3 if self.failures else 1 if self.failed_gates else 0
