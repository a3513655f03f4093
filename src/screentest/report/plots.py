"""Plots over a whole experiment, as files: a dot for every measurement, and speed against harm."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import wrap

from screentest.analysis.analysis import Analysis
from screentest.analysis.records import RenderResult
from screentest.experiment.pairing import BASELINE
from screentest.report.charts import Axis
from screentest.report.trade_off import TradeOff
from screentest.store.files import safe_name

WIDTH, RIGHT, TOP = 540, 522, 28
_LINE, _MAX_LABEL, _MAX_LEGEND = 13, 36, 80
_NOTABLE_HARM = 0.5


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    role: str
    words: str
    mark: str = ""


@dataclass(frozen=True)
class Plot:
    """Its places are in pixels."""

    name: str
    title: str
    left: float
    bottom: float
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    dots: list[Dot]
    legend: Sequence[str] = ()

    @property
    def height(self) -> float:
        return self.bottom + 24 + 15 * len(self.legend)


def _strips(name: str, rows: dict[str, list[tuple[float, str, str]]]) -> Plot:
    labels = [wrap(label, _MAX_LABEL, break_on_hyphens=False) for label in rows]
    left, pitch = 16 + 6.2 * max(len(line) for label in labels for line in label), 5 + _LINE * max(map(len, labels))
    axis = Axis([value for row in rows.values() for value, *_ in row], left, RIGHT)
    dots = [
        # Spread over the row's height, so that equal values all show.
        Dot(axis.at(value), round(TOP + pitch * (number + 0.2 + 0.6 * (place + 0.5) / len(row)), 1), role, words)
        for number, row in enumerate(rows.values())
        for place, (value, role, words) in enumerate(row)
    ]
    y_ticks = [(TOP + pitch * (number + 0.5), "\n".join(label)) for number, label in enumerate(labels)]
    return Plot(f"all_{safe_name(name)}", name, left, TOP + pitch * len(rows), axis.ticks, y_ticks, dots)


def row_of(render: RenderResult) -> str:
    return f"{render.scene} {render.arm}"


def role_of(render: RenderResult) -> str:
    return "baseline" if render.is_control or render.plain_arm == BASELINE else "variant"


def has_unfit_time(render: RenderResult) -> bool:
    return bool(render.timing.cold or render.timing.shared)


def _every_measurement(analysis: Analysis) -> Iterator[Plot]:
    """The named metrics come first, and are drawn even if they never varied."""
    named = dict.fromkeys([*analysis.named_metrics, analysis.metrics["harm"], analysis.metrics["popping.count"]])
    done = [(render, values) for render, values in analysis.values_by_render().items() if render.state == "done"]
    for metric in dict.fromkeys([*named, *analysis.metrics.values()]):
        rows: dict[str, list[tuple[float, str, str]]] = defaultdict(list)
        for render, values in done:
            if metric.name in values and (number := values[metric.name].finite) is not None:
                role = "unfit" if metric.kind == "time" and has_unfit_time(render) else role_of(render)
                rows[row_of(render)].append((number, role, f"{render.name}: {number:.4g}"))
        numbers = {number for row in rows.values() for number, *_ in row}
        is_faint = metric.kind == "harm" and max(numbers, default=0) < _NOTABLE_HARM
        if (len(numbers) > 1 and not is_faint) or (numbers and metric in named):
            yield _strips(metric.name, rows)


def _as_file(trade_off: TradeOff) -> Plot:
    left, bottom, metric = 56, 220, trade_off.metric
    across = Axis([1, *(point.speed for point in trade_off.points)], left, RIGHT)
    up = Axis([0, *(point.centre for point in trade_off.points)], bottom, TOP + 12)
    dots = [
        Dot(across.at(point.speed), up.at(point.centre), "chosen" if point.is_chosen else "variant", point.arm, str(n))
        for n, point in enumerate(trade_off.points, 1)
    ]
    keys = (f"{dot.mark}: {dot.words}{' (the choice)' if dot.role == 'chosen' else ''}" for dot in dots)
    legend = [line for key in keys for line in wrap(key, _MAX_LEGEND)]
    title = f"{trade_off.across} (across) against {trade_off.up}"
    ticks = [(at, f"{words}×") for at, words in across.ticks]
    return Plot(f"speed_{safe_name(metric.name)}", title, left, bottom, ticks, up.ticks, dots, legend)


def plots_of(analysis: Analysis, trade_offs: Sequence[TradeOff]) -> list[Plot]:
    return [*map(_as_file, trade_offs), *_every_measurement(analysis)] if analysis.name else []
