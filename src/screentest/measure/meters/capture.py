"""Figures that an experiment takes from the host's log."""

import re
from collections.abc import Iterable

from screentest.measure.meter import Figures, MeasuredRender, Meter
from screentest.measure.metric import Metric, Value

CAPTURED = "capture."


def number_in(text: str) -> float | None:
    """Returns the first number: 13 in `13/27`."""
    found = re.search(r"-?[0-9]{1,15}(\.[0-9]+)?(e[-+]?[0-9]{1,2})?", text)
    return float(found[0]) if found else None


class CaptureMeter(Meter[None]):
    def __init__(self, names: Iterable[str]) -> None:
        self.name, self.metrics = "capture", [Metric(CAPTURED + name, name, worse="either") for name in names]

    def of_render(self, render: MeasuredRender) -> Figures:
        texts = {metric.name: render.subject.captured.get(metric.words, "") for metric in self.metrics}
        return {name: Value(number_in(text), "its pattern found no number") for name, text in texts.items()}
