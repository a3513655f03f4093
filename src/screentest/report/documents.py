"""What Python gets and `--json` prints. Programs depend on these names: never rename or remove one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal

from screentest.analysis.claims import Judged
from screentest.analysis.depth import Depth
from screentest.analysis.gates import Breach
from screentest.analysis.harm import ArmHarm
from screentest.analysis.marks import MarkKind
from screentest.analysis.records import PairResult, RenderResult, State
from screentest.experiment.front_matter import Bounds
from screentest.measure.measurement import ClipMeasurement, PairMeasurement
from screentest.measure.meters.adherence.record import Adherence
from screentest.measure.metric import Value
from screentest.render.evidence import EvidenceCheck
from screentest.report import search, verdicts
from screentest.report.data import Row, measurement_rows, reasons_of, table_rows
from screentest.report.headline import headline
from screentest.report.outcome import Outcome
from screentest.store.records import Environment, Instrument, NodeFigures, SkipReason, Timing, Vram
from screentest.verdict.statistics import Verdict

# In an experiment's JSON, some parts of a record would swamp the rest, or say something twice.
_LEFT_OUT = "left_out"


@dataclass(frozen=True, kw_only=True)
class RenderDocument:
    scene: str
    arm: str
    setting: Mapping[str, str]
    seed: int | None
    state: State
    reused: bool
    clip: Path | None
    output: str | None
    """This is the id of the saver whose clip is measured."""
    labelled_clip: Path | None
    seconds: float | None
    error: str | None
    skipped_for: SkipReason | None
    key: str | None
    time: Timing | None
    vram: Vram | None = field(metadata={_LEFT_OUT: ["samples"]})
    vram_absent: str | None
    torch_doubt: str | None
    """Why torch's figures in `vram` and `nodes` are not to be trusted."""
    nodes: list[NodeFigures] | None
    probe_absent: dict[str, str] | None
    environment: Environment | None
    evidence: list[EvidenceCheck]
    measurement: ClipMeasurement | None = field(metadata={_LEFT_OUT: ["metrics"]})
    adherence: Adherence | None
    captured: Mapping[str, str]
    instruments: list[Instrument]
    metrics: dict[str, float | None]
    absent: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class PairDocument:
    scene: str
    arm: str
    setting: Mapping[str, str]
    preference: float | None
    seed: int | None
    side_by_side: Path | None
    pair: PairMeasurement | None = field(metadata={_LEFT_OUT: ["per_frame", "metrics"]})
    metrics: dict[str, float | None]
    absent: dict[str, str]


@dataclass(frozen=True)
class ControlsDocument:
    repeats: list[PairDocument]
    spreads: list[PairDocument]
    replays: list[PairDocument]


@dataclass(frozen=True, kw_only=True)
class ClaimDocument:
    scene: str | None
    metric: str
    variant: str
    margin: float | None
    share: float | None
    arm: str
    setting: Mapping[str, str]
    verdict: Verdict
    scale: Literal["log_ratio", "difference"]
    effect: float | None
    interval: list[float | None]
    confidence: float
    mean: float | None
    worst: float | None
    worst_seed: int | None
    worst_scene: str | None
    comparisons: int
    n: int
    more_seeds: int | None
    planned: int
    failed: int
    unmeasured: int
    left_out: int
    skipped: int
    unit: Literal["seed", "scene"]
    changed_after_renders: bool
    judged_before: bool
    marks: list[str]
    mark_kinds: list[MarkKind]
    text: str


@dataclass(frozen=True)
class BreachDocument:
    gate: str
    scene: str | None
    arm: str | None
    setting: Mapping[str, str]
    seed: int | None
    value: float | None
    bound: Bounds | None
    against_pin: bool
    text: str


@dataclass(frozen=True)
class HarmDocument:
    arm: str
    setting: Mapping[str, str]
    scenes: list[str]
    kinds: list[str]
    consistent: list[str]
    n: int
    flagged: int
    text: str


@dataclass(frozen=True, kw_only=True)
class ChoiceDocument:
    arm: str
    setting: Mapping[str, str]
    confirmed: bool
    n: int
    effect: float | None
    workflow: Path
    text: str


@dataclass(frozen=True)
class AssetDocument:
    name: str
    id: str | None
    url: str | None


@dataclass(frozen=True)
class ArchiveDocument:
    archived: bool
    uploaded: int
    album_id: str | None
    album_url: str | None
    assets: list[AssetDocument]


@dataclass(frozen=True, kw_only=True)
class Results:
    """An experiment's results, with the keys of `screentest run --json` as attributes."""

    experiment: str
    sentence: str
    """This is the answer that leads the report."""
    rehearsal: bool
    renders: list[RenderDocument] = field(repr=False)
    pairs: list[PairDocument] = field(repr=False)
    controls: ControlsDocument = field(repr=False)
    harm: list[HarmDocument]
    claims: list[ClaimDocument]
    choice: ChoiceDocument | None
    answer: str | None
    """This is a search's one sentence, also when no setting qualifies."""
    depths: list[Depth] = field(repr=False)
    table: list[Row] = field(repr=False)
    archive: ArchiveDocument | None
    errors: list[str]
    failed_gates: list[str]
    breaches: list[BreachDocument] = field(repr=False)
    warnings: list[str]
    report: Path | None
    exit_status: int
    _rows: list[Row] = field(repr=False)

    def rows(self) -> list[Row]:
        """Returns one dict for each render, with the columns of measurements.csv."""
        return [dict(row) for row in self._rows]


@dataclass(frozen=True)
class ClipComparison:
    """Two clips and how they differ, with the keys of `screentest compare --json` as attributes."""

    baseline: ClipMeasurement
    variant: ClipMeasurement
    pair: PairMeasurement
    report: Path | None


def as_json(value: Any, left_out: Sequence[str] = ()) -> Any:
    if is_dataclass(value):
        public = (each for each in fields(value) if not each.name.startswith("_"))
        return {each.name: as_json(getattr(value, each.name), each.metadata.get(_LEFT_OUT, ())) for each in public}
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude={"format", *left_out})
    return list(map(as_json, value)) if isinstance(value, list) else value


def _metrics(values: Mapping[str, Value]) -> dict[str, Any]:
    return {"metrics": {name: value.finite for name, value in values.items()}, "absent": reasons_of(values)}


def _render(outcome: Outcome, render: RenderResult) -> RenderDocument:
    record = render.record
    return RenderDocument(
        scene=render.scene,
        setting=render.setting,
        seed=render.seed,
        state=render.state,
        reused=render.reused,
        error=render.error,
        skipped_for=render.skip,
        vram=render.vram,
        torch_doubt=render.torch_doubt,
        measurement=render.measurement,
        adherence=render.adherence,
        captured=render.captured,
        key=record.key if record else None,
        vram_absent=record.vram_absent if record else None,
        nodes=record.nodes if record else None,
        probe_absent=record.probe_absent if record else None,
        environment=record.environment if record else None,
        **_metrics(render.values),
        arm=render.plain_arm or render.arm,
        clip=render.clip.path if render.clip else None,
        output=render.output,
        labelled_clip=outcome.labelled_clip(render),
        seconds=render.timing.total_s,
        time=record.timing if record else None,
        evidence=list(render.evidence),
        instruments=record.instruments if record else [],
    )


def _pair(outcome: Outcome, pair: PairResult) -> PairDocument:
    return PairDocument(
        scene=pair.variant.scene,
        setting=pair.variant.setting,
        seed=pair.variant.seed,
        **_metrics(pair.values),
        arm=pair.variant.plain_arm,
        preference=pair.preference,
        side_by_side=outcome.side_by_side(pair),
        pair=pair.measurement,
    )


def claim_document(judged: Judged) -> ClaimDocument:
    found, variant, (worst, at) = judged.judgement, judged.comparison.variants[0], judged.worst or (None, None)
    return ClaimDocument(
        **judged.comparison.claim.model_dump(exclude={"at", "arm"}),
        **{name: value for name, value in vars(found).items() if name != "interval"},
        interval=[end if math.isfinite(end) else None for end in found.interval],
        **{name: getattr(judged, name) for name in ("planned", "failed", "unmeasured", "left_out", "skipped")},
        unit="scene" if judged.is_by_scene else "seed",
        arm=variant.plain_arm,
        setting=variant.setting,
        scale="log_ratio" if judged.metric.is_ratio else "difference",
        worst=worst,
        worst_seed=at.seed if at else None,
        worst_scene=at.scene if at else None,
        changed_after_renders=judged.has_mark("changed_after_renders"),
        judged_before=judged.has_mark("judged_before"),
        marks=[mark.text for mark in judged.marks],
        mark_kinds=[mark.kind for mark in judged.marks],
        text=" ".join(verdicts.in_full(judged)),
    )


def breach_document(breach: Breach) -> BreachDocument:
    of = breach.subject
    scene, arm, setting, seed = (of.scene, of.plain_arm, of.setting, of.seed) if of else (None, None, {}, None)
    return BreachDocument(
        breach.gate, scene, arm, setting, seed, breach.value, breach.bound, breach.against_pin, breach.text
    )


def harm_document(harm: ArmHarm) -> HarmDocument:
    variant, text = harm.worst.variant, f"{verdicts.harm_sentence(harm)} {verdicts.harm_details(harm)}"
    found = list(harm.scenes), list(harm.kinds), list(harm.consistent)
    return HarmDocument(variant.plain_arm, variant.setting, *found, len(harm.pairs), harm.flagged, text)


def choice_document(outcome: Outcome) -> ChoiceDocument | None:
    if not (outcome.analysis.search and (choice := outcome.analysis.search.choice)):
        return None
    return ChoiceDocument(
        arm=choice.plain_arm,
        setting=choice.setting,
        confirmed=choice.confirmed,
        n=choice.units,
        effect=choice.effect,
        workflow=next(iter(search.workflow_paths(outcome.folder, choice).values())),
        text=search.answer(outcome.analysis),
    )


def _archive(outcome: Outcome) -> ArchiveDocument | None:
    if not (done := outcome.archived):
        return None
    record = outcome.archive
    assets = [AssetDocument(name, file.asset_id, record.url_of(name)) for name, file in record.files.items()]
    return ArchiveDocument(not done.problems, done.uploaded, record.album_id, record.album_url, assets)


def results_document(outcome: Outcome) -> Results:
    analysis = outcome.analysis
    every = analysis.pairs, analysis.repeats, analysis.spreads, analysis.replays
    pairs, *controls = ([_pair(outcome, pair) for pair in each] for each in every)
    return Results(
        experiment=analysis.name,
        sentence=headline(analysis).sentence,
        rehearsal=analysis.rehearsal,
        renders=[_render(outcome, render) for render in (*analysis.renders, *analysis.skipped)],
        pairs=pairs,
        controls=ControlsDocument(*controls),
        harm=list(map(harm_document, analysis.harms)),
        claims=list(map(claim_document, analysis.claims)),
        choice=choice_document(outcome),
        answer=search.answer(analysis) if analysis.search else None,
        depths=list(analysis.depths),
        table=table_rows(analysis),
        archive=_archive(outcome),
        errors=outcome.failures,
        failed_gates=analysis.failed_gates,
        breaches=list(map(breach_document, analysis.breaches)),
        warnings=outcome.warnings,
        report=outcome.report,
        exit_status=outcome.exit_status,
        _rows=measurement_rows(analysis),
    )
