"""Plots over a whole experiment: a dot for every measurement, and speed against harm."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from textwrap import wrap

from screentest.analysis.analysis import Analysis
from screentest.analysis.differences import difference
from screentest.analysis.lines import Line
from screentest.measure.metric import Metric
from screentest.report.charts import round_ticks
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


class _Axis:
    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        self._values, self._start, self._end = round_ticks(values), start, end
        self.ticks = [(self.at(value), f"{value:g}") for value in self._values]

    def at(self, value: float) -> float:
        share = (value - self._values[0]) / (self._values[-1] - self._values[0])
        return round(self._start + share * (self._end - self._start), 1)


def _strips(name: str, rows: dict[str, list[tuple[float, str, str]]]) -> Plot:
    labels = [wrap(label, _MAX_LABEL, break_on_hyphens=False) for label in rows]
    left, pitch = 16 + 6.2 * max(len(line) for label in labels for line in label), 5 + _LINE * max(map(len, labels))
    axis = _Axis([value for row in rows.values() for value, *_ in row], left, RIGHT)
    dots = [
        # Spread over the row's height, so that equal values all show.
        Dot(axis.at(value), round(TOP + pitch * (number + 0.2 + 0.6 * (place + 0.5) / len(row)), 1), role, words)
        for number, row in enumerate(rows.values())
        for place, (value, role, words) in enumerate(row)
    ]
    y_ticks = [(TOP + pitch * (number + 0.5), "\n".join(label)) for number, label in enumerate(labels)]
    return Plot(f"all_{safe_name(name)}", name, left, TOP + pitch * len(rows), axis.ticks, y_ticks, dots)


def _every_measurement(analysis: Analysis) -> Iterator[Plot]:
    """The named metrics come first, and are drawn even if they never varied."""
    named = dict.fromkeys([*analysis.named_metrics, analysis.metrics["harm"], analysis.metrics["popping.count"]])
    done = [(render, values) for render, values in analysis.values_by_render().items() if render.state == "done"]
    for metric in dict.fromkeys([*named, *analysis.metrics.values()]):
        rows: dict[str, list[tuple[float, str, str]]] = defaultdict(list)
        for render, values in done:
            if metric.name in values and (number := values[metric.name].finite) is not None:
                is_unfit = metric.kind == "time" and (render.timing.cold or render.timing.shared)
                is_baseline = render.is_control or render.plain_arm == "baseline"
                role = "unfit" if is_unfit else "baseline" if is_baseline else "variant"
                rows[f"{render.scene} {render.arm}"].append((number, role, f"{render.name}: {number:.4g}"))
        numbers = {number for row in rows.values() for number, *_ in row}
        is_faint = metric.kind == "harm" and max(numbers, default=0) < _NOTABLE_HARM
        if (len(numbers) > 1 and not is_faint) or (numbers and metric in named):
            yield _strips(metric.name, rows)


def _speed_against(metric: Metric, lines: Sequence[Line]) -> Iterator[Plot]:
    points = []
    for line in lines:
        speed = line.speed_up("time.sampling_s") or line.speed_up("time.total_s")
        if speed and (harms := [d for pair in line.pairs if (d := difference(metric, pair)) is not None]):
            points.append((speed.ratio, fmean(harms), f"{line.first.scene} {line.first.arm}"))
    if points:
        left, bottom = 56, 220
        across, up = (
            _Axis([1, *(p[0] for p in points)], left, RIGHT),
            _Axis([0, *(p[1] for p in points)], bottom, TOP + 12),
        )
        dots = [Dot(across.at(x), up.at(y), "variant", words, str(n)) for n, (x, y, words) in enumerate(points, 1)]
        title = f"Speed-up (across) against {metric.name}: its mean {'log ratio' if metric.is_ratio else 'change'}"
        legend = [line for dot in dots for line in wrap(f"{dot.mark}: {dot.words}", _MAX_LEGEND)]
        ticks = [(at, f"{words}×") for at, words in across.ticks]
        yield Plot(f"speed_{safe_name(metric.name)}", title, left, bottom, ticks, up.ticks, dots, legend)


def plots_of(analysis: Analysis) -> list[Plot]:
    if not analysis.name:
        return []
    swept = [line for line in analysis.lines if line.first.setting]
    claimed = (claim.metric for claim in analysis.settings.claims if not analysis.metrics[claim.metric].is_cost)
    harms = (analysis.metrics[name] for name in dict.fromkeys(["harm", *claimed, "popping.count", "mean_abs_diff"]))
    return [*(plot for metric in harms for plot in _speed_against(metric, swept)), *_every_measurement(analysis)]
