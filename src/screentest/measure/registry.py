"""Every metric, by the one name under which it is gated, claimed, tabulated and plotted."""

import math
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path
from typing import Any

from screentest.measure import meters
from screentest.measure.meter import Figures, FrameMeter, MeasuredPair, MeasuredRender, Meter, Numbers, Unmeasured
from screentest.measure.meters.command import own_meters
from screentest.measure.metric import Metric, Value

_UNMEASURED = Value(absent="it has not been measured")


def _value(figure: float | Value | None) -> Value:
    value = figure if isinstance(figure, Value) else Value(figure)
    if value.number is None or math.isnan(value.number):
        return Value(absent=value.absent) if value.absent else _UNMEASURED
    return Value(value.number, None, value.method, value.is_comparable)


class Registry:
    def __init__(self, meters: Iterable[Meter[Any]]) -> None:
        """A meter must come after those that it needs."""
        self.meters = tuple(meters)
        self.metrics: dict[str, Metric] = {metric.name: metric for meter in self.meters for metric in meter.metrics}

    def seen_in_frames(self, values: Mapping[str, Value]) -> Numbers:
        """Picks those that a clip has without an experiment."""
        names = (metric.name for meter in self.meters if isinstance(meter, FrameMeter) for metric in meter.metrics)
        return {name: values[name].finite for name in names if name in values}

    def plus(self, *meters: Meter[Any]) -> "Registry":
        return Registry([*self.meters, *meters])

    def _values(self, of_pair: bool, figures_of: Callable[[Meter[Any]], Figures]) -> Iterator[tuple[str, Value]]:
        for meter in self.meters:
            if names := [metric.name for metric in meter.metrics if metric.is_of_pair == of_pair]:
                try:
                    figures = figures_of(meter)
                except Unmeasured:
                    figures = {}
                yield from ((name, _value(figures.get(name))) for name in names)

    def of_render(self, render: MeasuredRender) -> dict[str, Value]:
        return dict(self._values(False, lambda meter: meter.of_render(render)))

    def of_pair(self, pair: MeasuredPair) -> dict[str, Value]:
        pair.signs = []
        for meter in self.meters:
            with suppress(Unmeasured):
                pair.signs += meter.signs(pair)
        return dict(self._values(True, lambda meter: meter.of_pair(pair)))


def built_in() -> Registry:
    """Finds each meter under meters/ whose class has a name. One that is named when it is made is added by `plus`."""
    modules = (import_module(f"{meters.__name__}.{each.name}") for each in pkgutil.iter_modules(meters.__path__))
    classes = (each for module in modules for each in vars(module).values() if isinstance(each, type))
    found = [each for each in classes if issubclass(each, Meter) and hasattr(each, "name")]
    needs = {each: each.needs if issubclass(each, FrameMeter) else () for each in found}
    return Registry(each() for each in TopologicalSorter(needs).static_order())


def lab_registry(settings: Mapping[str, Any], where: Path | str, folder: Path, in_pipeline: bool = False) -> Registry:
    """Adds the metrics of a screentest.toml that lies in `folder`."""
    registry = built_in()
    return registry.plus(*own_meters(settings.get("metrics", {}), registry.metrics, where, folder, in_pipeline))
