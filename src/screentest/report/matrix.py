"""Every render in a grid of arms by takes, with the figures by which the page sorts and plots them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from screentest.analysis.analysis import Analysis
from screentest.analysis.records import RenderResult
from screentest.experiment.pairing import BASELINE
from screentest.measure.metric import Value
from screentest.report.cards import Addresses, Card
from screentest.report.charts import round_ticks
from screentest.report.plots import has_unfit_time, role_of, row_of

_FEW_TAKES = 2


@dataclass(frozen=True)
class Cell:
    number: int
    """Its figures have this place in the matrix's lists."""
    render: RenderResult
    card: Card | None
    is_baseline: bool


@dataclass(frozen=True)
class Block:
    heading: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Cell | None]]]

    @property
    def aspect(self) -> float:
        clips = (cell.render.measurement for _, cells in self.rows for cell in cells if cell)
        width, height = next((clip.shown_size for clip in clips if clip), (16, 9))
        return round(min(max(width / height, 0.5), 3.2), 3)


@dataclass(frozen=True)
class Matrix:
    blocks: Sequence[Block]
    figures: dict[str, Any]


def _block(heading: str, cells: Mapping[tuple[str, str], Cell]) -> Block:
    """The takes go across, unless there are so few that the arms fit there better."""
    arms = list(dict.fromkeys(arm for (arm, _), cell in sorted(cells.items(), key=lambda c: not c[1].is_baseline)))
    takes = list(dict.fromkeys(take for _, take in cells))
    if len(takes) <= _FEW_TAKES and len(arms) > len(takes):
        return Block(heading, arms, [(take, [cells.get((arm, take)) for arm in arms]) for take in takes])
    return Block(heading, takes, [(arm, [cells.get((arm, take)) for take in takes]) for arm in arms])


def _stages(analysis: Analysis) -> dict[int, str]:
    """A search screens many settings on a few units, and confirms a few on many. One grid of both would be empty."""
    fates = analysis.search.fates if analysis.search else ()
    only_screened = {fate.arm for fate in fates if fate.state in ("unsafe", "seems_safe")}
    screen = {render.unit for render in analysis.renders if render.arm in only_screened}
    return {r.unit: "The screen" if r.unit in screen else "Confirming" for r in analysis.renders} if screen else {}


def _blocks(analysis: Analysis, address: Addresses) -> Iterator[Block]:
    """Each baseline of each scene has one. Scenes of a take or two, as in a prompt set, share theirs."""
    of_group = {r.group: r for r in analysis.renders if r.plain_arm == BASELINE and not r.is_control}
    of_variant = {pair.variant: pair.baseline for pair in (*analysis.pairs, *analysis.repeats)}
    placed = []
    takes: dict[str, set[str]] = defaultdict(set)
    for number, render in enumerate(analysis.renders):
        baseline = of_variant.get(render) or of_group.get(render.group, render)
        take = baseline.take if baseline.seed is None else f"seed {baseline.seed}"
        is_baseline = render.plain_arm == BASELINE and not render.is_control
        placed.append((baseline.scene, baseline.arm, take, Cell(number, render, address.card_of(render), is_baseline)))
        takes[baseline.scene].add(take)
    is_shared = len(takes) > 1 and all(len(each) <= _FEW_TAKES for each in takes.values())
    stages = _stages(analysis)
    found: dict[tuple[str, str], dict[tuple[str, str], Cell]] = defaultdict(dict)
    for scene, arm, take, cell in placed:
        parts = [scene if len(takes) > 1 and not is_shared else "", stages.get(cell.render.unit, "")]
        heading, words = ": ".join(filter(None, parts)), f"{scene} {take}".strip() if is_shared else take
        found[heading, arm].setdefault((cell.render.arm, words), cell)
    return (_block(heading, cells) for (heading, _), cells in found.items())


def _rounded(value: Value | None) -> float | None:
    return None if value is None or value.finite is None else float(f"{value.finite:.5g}")


def _figures(analysis: Analysis, address: Addresses) -> dict[str, Any]:
    replayed = {pair.variant: pair.values for pair in analysis.replays}
    values = [{**replayed.get(render, {}), **own} for render, own in analysis.values_by_render().items()]
    metrics = {}
    for metric in dict.fromkeys([analysis.metrics["harm"], *analysis.named_metrics, *analysis.metrics.values()]):
        numbers = [_rounded(each.get(metric.name)) for each in values]
        if known := [number for number in numbers if number is not None]:
            facts = {"words": metric.words, "unit": metric.unit, "worse": metric.worse, "isTime": metric.kind == "time"}
            metrics[metric.name] = {**facts, "ticks": round_ticks(known), "values": numbers}
    renders = [
        {
            "name": render.name,
            "row": row_of(render),
            "role": role_of(render),
            "isDone": render.state == "done",
            "hasUnfitTime": has_unfit_time(render),
            "address": address(render),
        }
        for render in analysis.renders
    ]
    return {"renders": renders, "metrics": metrics}


def matrix_of(analysis: Analysis, address: Addresses) -> Matrix:
    return Matrix(list(_blocks(analysis, address)), _figures(analysis, address))
