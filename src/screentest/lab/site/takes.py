"""The renders behind a report, with their figures. Every release wrote what this reads."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from pydantic import ConfigDict, Field

from screentest.errors import BadInput
from screentest.experiment.graph import Graph
from screentest.experiment.pairing import BASELINE
from screentest.experiment.plan import render_key
from screentest.experiment.scenes import spelt
from screentest.experiment.seeds import find_seeds
from screentest.experiment.workflow_file import stored_graph
from screentest.lab.stored import StoredExperiment
from screentest.store.records import Record, Render, Versioned
from screentest.store.store import parse_record

_SETTING = "setting."


class MeasuredRow(Record):
    """One of the `measurements` in report.json."""

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    scene: str
    arm: str
    seed: int | None
    state: str
    total_s: float | None = Field(None, alias="time.total_s")
    harm: float | None = None

    @cached_property
    def setting(self) -> dict[str, str]:
        extra = (self.model_extra or {}).items()
        return {name.removeprefix(_SETTING): str(value) for name, value in extra if name.startswith(_SETTING)}

    @cached_property
    def full_arm(self) -> str:
        return " ".join([self.arm, *spelt(self.setting.items())])


class _MeasuredRows(Versioned):
    measurements: list[MeasuredRow] = Field(default_factory=list)


@dataclass(frozen=True)
class ReportedRender:
    row: MeasuredRow
    record: Render
    baseline: Render | None
    """A baseline has itself here."""


def workflow_id(graph: Graph) -> str:
    """It is equal for graphs that differ only in seeds, output prefixes, node ids and titles."""
    return render_key(graph.with_inputs({seed.place: 0 for seed in find_seeds(graph)}), {})


def graphs_by_key(experiment: StoredExperiment) -> dict[str, Graph]:
    graphs = {}
    for render in experiment.renders:
        if render.key not in graphs:
            with suppress(BadInput):  # A graph that today's rules refuse joins no search and no trend.
                graphs[render.key] = stored_graph(render)
    return graphs


def _record_of(row: MeasuredRow, renders: list[Render]) -> Render | None:
    """A row names no record, and one that was reused bears another experiment's names. So its time tells too."""

    def likeness(render: Render) -> tuple[bool, bool]:
        is_named = (render.scene, render.arm) == (row.scene, row.full_arm)
        return row.total_s is not None and render.timing.total_s == row.total_s, is_named

    alike = [render for render in renders if render.seed == row.seed and any(likeness(render))]
    return max(reversed(alike), key=likeness, default=None)


def reported_renders(experiment: StoredExperiment) -> list[ReportedRender]:
    if not (path := experiment.folder / "report.json").is_file():
        return []
    rows = parse_record(path.read_bytes(), _MeasuredRows, f"experiments/{path.parent.name}/{path.name}").measurements
    done = [render for render in experiment.renders if render.state == "done"]
    found = [(row, record) for row in rows if row.state == "done" and (record := _record_of(row, done))]
    baselines = [(row, record) for row, record in found if row.arm == BASELINE]

    def baseline_of(row: MeasuredRow) -> Render | None:
        """A sweep that moves the baseline gives a scene several."""
        beside = ((each, record) for each, record in baselines if (each.scene, each.seed) == (row.scene, row.seed))
        return next((record for each, record in beside if each.setting.items() <= row.setting.items()), None)

    return [ReportedRender(row, record, baseline_of(row)) for row, record in found]
