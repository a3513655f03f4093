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
from screentest.measure.meter import (
    CachedMeter,
    Figures,
    FrameMeter,
    MeasuredPair,
    MeasuredRender,
    Meter,
    ModelMeter,
    Numbers,
    Unmeasured,
)
from screentest.measure.meters.command import own_meters
from screentest.measure.metric import Metric, Value

_UNMEASURED = Value(absent="it has not been measured")


def _value(figure: float | Value | None) -> Value:
    value = figure if isinstance(figure, Value) else Value(figure)
    if value.number is None or math.isnan(value.number):
        return Value(absent=value.absent) if value.absent else _UNMEASURED
    return Value(value.number, None, value.method, value.is_comparable)


def _metrics_of(meters: Iterable[Meter[Any]]) -> dict[str, Metric]:
    return {metric.name: metric for meter in meters for metric in meter.metrics}


class Registry:
    def __init__(self, meters: Iterable[Meter[Any]], perception: bool = False) -> None:
        """A meter must come after those that it needs."""
        self._all, self.perception = tuple(meters), perception
        self.meters = tuple(meter for meter in self._all if perception or not meter.needs_switch)
        self.metrics = _metrics_of(self.meters)

    def seen_in_frames(self, values: Mapping[str, Value]) -> Numbers:
        """Picks those that a clip has without an experiment."""
        kinds = (FrameMeter, ModelMeter) if self.perception else (FrameMeter,)
        metrics = _metrics_of(meter for meter in self.meters if isinstance(meter, kinds))
        return {name: values[name].finite for name in metrics if name in values}

    def plus(self, *meters: Meter[Any]) -> "Registry":
        return Registry([*self._all, *meters], self.perception)

    def with_perception(self, is_on: bool = True) -> "Registry":
        return Registry(self._all, is_on)

    def _values(
        self, of_pair: bool, failures: Mapping[str, str], figures_of: Callable[[Meter[Any]], Figures]
    ) -> Iterator[tuple[str, Value]]:
        for meter in self.meters:
            names = [metric.name for metric in meter.metrics if metric.is_of_pair == of_pair]
            if meter.name in failures:
                yield from ((name, Value(absent=failures[meter.name])) for name in names)
            elif names:
                try:
                    figures = figures_of(meter)
                except Unmeasured:
                    figures = {}
                yield from ((name, _value(figures.get(name))) for name in names)

    def of_render(self, render: MeasuredRender) -> dict[str, Value]:
        return dict(self._values(False, render.failures, lambda meter: meter.of_render(render)))

    def of_pair(self, pair: MeasuredPair) -> dict[str, Value]:
        pair.signs = []
        failures = pair.baseline.failures | pair.variant.failures
        # A model's result for one clip must not be set against the plain result for the other.
        is_lopsided = pair.baseline.failures.keys() ^ pair.variant.failures.keys()
        for meter in (meter for meter in self.meters if meter.name not in is_lopsided):
            with suppress(Unmeasured):
                pair.signs += meter.signs(pair)
        return dict(self._values(True, failures, lambda meter: meter.of_pair(pair)))


def built_in() -> Registry:
    """Finds each meter under meters/ whose class has a name. One that is named when it is made is added by `plus`."""
    modules = (import_module(f"{meters.__name__}.{each.name}") for each in pkgutil.iter_modules(meters.__path__))
    classes = (each for module in modules for each in vars(module).values() if isinstance(each, type))
    found = [each for each in classes if issubclass(each, Meter) and hasattr(each, "name")]
    needs = {each: each.needs if issubclass(each, CachedMeter) else () for each in found}
    return Registry(each() for each in TopologicalSorter(needs).static_order())


def lab_registry(settings: Mapping[str, Any], where: Path | str, folder: Path, in_pipeline: bool = False) -> Registry:
    """Adds the metrics of a screentest.toml that lies in `folder`."""
    registry = built_in()
    taken = registry.with_perception().metrics
    return registry.plus(*own_meters(settings.get("metrics", {}), taken, where, folder, in_pipeline))
