"""Where a trend's marks go. Across, they are in percent, so that a chart fits any width and its type keeps its size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from screentest.lab.site.trends import ArmPoint, Visit
from screentest.report.charts import round_ticks

HEIGHT, _TOP, _BOTTOM = 170, 22, 158


@dataclass(frozen=True)
class TrendDot:
    x: float
    y: float
    visit: Visit
    point: ArmPoint

    @property
    def is_baseline(self) -> bool:
        return self.point is self.visit.baseline

    @property
    def kind(self) -> Literal["baseline", "variant", "harmed", "unknown"]:
        if self.is_baseline:
            return "baseline"
        return "harmed" if self.point.flagged else "unknown" if self.point.harm is None else "variant"


@dataclass(frozen=True)
class TrendChart:
    ticks: Sequence[tuple[float, float]]
    """Each value comes with its height."""
    dots: Sequence[TrendDot]
    host_changes: Sequence[tuple[float, Sequence[str]]]
    harmed_y: float | None

    @property
    def joins(self) -> Iterator[tuple[TrendDot, TrendDot]]:
        """Yields each dot after the last of the same graph. An arm's name may mean another graph each time."""
        last: dict[str, TrendDot] = {}
        for dot in (dot for dot in self.dots if not dot.point.is_cold):  # A cold time includes loading.
            if earlier := last.get(dot.point.workflow):
                yield earlier, dot
            last[dot.point.workflow] = dot


def chart_of(visits: Sequence[Visit], figure: Literal["seconds", "harm"]) -> TrendChart | None:
    found = [(n, point, getattr(point, figure)) for n, visit in enumerate(visits) for point in visit.points]
    if not (known := [(n, point, value) for n, point, value in found if value is not None]):
        return None
    ticks = round_ticks([0, *(value for *_, value in known), *([1] if figure == "harm" else [])])

    def x_of(position: float) -> float:
        return round(100 * position / len(visits), 2)

    def y_of(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    changes = ((n, visits[n].changes_since(visits[n - 1])) for n in range(1, len(visits)))
    return TrendChart(
        ticks=[(tick, y_of(tick)) for tick in ticks],
        dots=[TrendDot(x_of(n + 0.5), y_of(value), visits[n], point) for n, point, value in known],
        host_changes=[(x_of(n), changed) for n, changed in changes if changed],
        harmed_y=y_of(1) if figure == "harm" else None,
    )
