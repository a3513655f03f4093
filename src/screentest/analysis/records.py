"""What an analysis is made from: where each render stands, how they pair up, and what was measured."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

from screentest.measure.harm import Sign
from screentest.measure.measurement import ClipMeasurement, PairMeasurement
from screentest.measure.meter import Subject
from screentest.measure.meters.adherence.record import Adherence
from screentest.measure.metric import Value
from screentest.measure.torch_peak import torch_peak_doubt
from screentest.render.evidence import EvidenceCheck
from screentest.store.records import Entry, OutputFile, Render, SkipReason, Timing, Vram

State = Literal["done", "rejected", "out_of_memory", "failed", "unfinished", "missing", "skipped"]


def original_tail(render: Render, file: OutputFile) -> str:
    """Says how a saved file's name ends in the archive, whichever experiment put it there."""
    number = f"_{render.files.index(file) + 1:05}" if len(render.files) > 1 else ""
    return f"_{render.prompt_id[:8]}_original{number}{Path(file.name).suffix}"


@dataclass(frozen=True, eq=False, kw_only=True)
class RenderResult(Subject):
    stem: str
    """The files that are made from this render, and from no other, are named by it."""
    state: State = "done"
    error: str | None = None
    reused: bool = False
    evidence: Sequence[EvidenceCheck] = ()
    key: str = ""
    unit: int = 0
    """It is equal for the renders that count as one seed, across arms and scenes."""
    group: str = ""
    """It is equal for a baseline and the arms that are paired with it."""
    skip: SkipReason | None = None
    is_control: bool = False
    take: str = ""
    """It tells apart finished clips whose names have no seed."""
    output: str | None = None
    saver: str = ""
    """It names the saver of a clip that is not the measured one."""
    values: Mapping[str, Value] = field(default_factory=dict)
    measurement: ClipMeasurement | None = None
    adherence: Adherence | None = None

    @property
    def timing(self) -> Timing:
        return self.record.timing if self.record else Timing()

    @property
    def rehearsal(self) -> bool:
        return bool(self.record and self.record.environment.rehearsal)

    @property
    def loads_video(self) -> bool:
        nodes = self.record.graph.values() if self.record else ()
        return any("loadvideo" in node["class_type"].lower() for node in nodes)

    @property
    def vram(self) -> Vram | None:
        return self.record.vram if self.record else None

    @property
    def torch_doubt(self) -> str | None:
        return torch_peak_doubt(self.record.environment) if self.record and (self.vram or self.record.nodes) else None

    @property
    def originals(self) -> list[tuple[OutputFile, str]]:
        """Lists each file that the host saved, with its name in the archive."""
        record = self.record
        return [(file, self.stem[:-9] + original_tail(record, file)) for file in record.files] if record else []

    @property
    def name(self) -> str:
        name = f"{self.scene} {self.arm} {self.take if self.seed is None else f'seed {self.seed}'}".strip()
        return f"{name}, in the clip of {self.saver}" if self.saver else name


@dataclass(frozen=True, eq=False)
class PairResult:
    baseline: RenderResult
    variant: RenderResult
    values: Mapping[str, Value] = field(default_factory=dict)
    measurement: PairMeasurement | None = None
    tap_distances: Mapping[str, float] | str = "it was not measured"
    """The reference design has a distance for each tensor, or else the reason why not."""
    leans: Mapping[str, tuple[float, Sign]] = field(default_factory=dict)
    """Each sign of harm is here, after how far it leans against the variant."""

    @property
    def harm_score(self) -> float:
        return self.values["harm"].number or 0

    @property
    def is_done(self) -> bool:
        return self.baseline.state == self.variant.state == "done"

    @property
    def preference(self) -> float | None:
        return self.values["votes.preference"].number

    @property
    def may_be_untreated(self) -> bool:
        """Two clips without records may be anything, so equal output says nothing about a treatment."""
        checks = self.variant.evidence
        is_shown = any(check.rule == "require" for check in checks) and all(check.passed for check in checks)
        return bool(self.measurement and self.measurement.identical and self.variant.record and not is_shown)


@dataclass(frozen=True, kw_only=True)
class Records:
    """Gathering gives these without values. Measuring gives them anew, with every metric's."""

    renders: Sequence[RenderResult] = ()
    skipped: Sequence[RenderResult] = ()
    """A schedule left these out. They are not among `renders`."""
    skips: Mapping[str, SkipReason] = field(default_factory=dict)
    """The last run left these keys out."""
    pairs: Sequence[PairResult] = ()
    repeats: Sequence[PairResult] = ()
    """Each is a baseline with itself rendered again."""
    spreads: Sequence[PairResult] = ()
    """Each is a baseline with the next seed's."""
    replays: Sequence[PairResult] = ()
    """Each is a pinned render with the present one."""
    others: "Records | None" = None
    """These are the other clips that the same jobs saved."""
    timed_apart: Collection[str] = ()
    """These name the variants whose baseline was rendered by another run."""
    history: Sequence[Entry] = ()
    voted_at: datetime | None = None
    problems: Sequence[str] = ()
    notes: Sequence[str] = ()

    @property
    def with_pinned(self) -> list[RenderResult]:
        return [*self.renders, *(pair.baseline for pair in self.replays)]

    def without(self, reasons: Mapping[RenderResult, SkipReason]) -> Self:
        """Sets these aside as skipped, unless something has come of them."""
        unmade = (r for r in self.renders if r in reasons and r.state in ("missing", "unfinished", "failed"))
        skipped = {r: replace(r, state="skipped", skip=reasons[r], error=None) for r in unmade}
        kept = tuple(render for render in self.renders if render not in skipped)
        return replace(self, renders=kept, skipped=(*self.skipped, *skipped.values()))

    def values_by_render(self) -> dict[RenderResult, Mapping[str, Value]]:
        """A pair's values go with its variant."""
        of_pairs = {pair.variant: pair.values for pair in (*self.pairs, *self.repeats)}
        return {render: {**render.values, **of_pairs.get(render, {})} for render in self.renders}

    @property
    def shown_pairs(self) -> list[PairResult]:
        return [*self.pairs, *self.repeats, *self.replays]
