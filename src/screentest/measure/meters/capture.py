"""Figures that an experiment takes from the host's log."""

import re
from collections.abc import Iterable

from screentest.measure.meter import Figures, MeasuredRender, Meter
from screentest.measure.metric import Metric, Value

CAPTURED = "capture."
# All that hangs together is taken, so that no part of a number can pass for the whole.
_FIGURE = re.compile(
    r"""(?:(?<!\w)[-+])? (?:(?<![\w.])\.)? [0-9]+
    (?: [.,:_'’\u00a0\u2009\u202f-][0-9]+ | [ ][0-9]{3}(?![0-9]) | [eE][-+]?[0-9]+ | [dhm][0-9]+ )*
    (?: (?<=\b0)x[0-9a-fA-F]+ | [kKMGB](?![\w/]) )?""",
    re.X,
)
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}([,_'’\u00a0\u2009\u202f])[0-9]{3}(\1[0-9]{3})*(\.[0-9]+)?")
_PLAIN = re.compile(r"[-+]?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?")
_MAX_NUMBER = 1e100  # so that sums over seeds cannot overflow


def value_in(text: str) -> Value:
    """Reads the first number: 13 in `13/27`."""
    if not (found := _FIGURE.search(text.replace("−", "-"))):
        return Value(absent="its pattern found no number")
    figure = found[0]
    if grouped := _GROUPED.fullmatch(figure):
        figure = figure.replace(grouped[1], "")
    if not _PLAIN.fullmatch(figure):
        return Value(absent=f"its pattern found {found[0][:40]}, which can be read as more than one number")
    return Value(float(figure)) if abs(float(figure)) < _MAX_NUMBER else Value(absent="its number is too large")


def number_in(text: str) -> float | None:
    return value_in(text).number


class CaptureMeter(Meter[None]):
    def __init__(self, names: Iterable[str]) -> None:
        self.name, self.metrics = "capture", [Metric(CAPTURED + name, name, worse="either") for name in names]

    def of_render(self, render: MeasuredRender) -> Figures:
        texts = {metric.name: render.subject.captured.get(metric.words, "") for metric in self.metrics}
        return {name: value_in(text) for name, text in texts.items()}
