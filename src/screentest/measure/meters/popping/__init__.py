"""Finds things that appear or vanish where motion cannot explain it."""

from screentest.measure.meter import (
    ClipMeter,
    Figures,
    MeasuredRender,
)
from screentest.measure.meters.popping.detector import PopDetector
from screentest.measure.meters.popping.record import Popping
from screentest.measure.metric import Metric, Value
from screentest.measure.picture import Picture
from screentest.store.records import Record


class PopsAndCuts(Record):
    popping: Popping
    cuts: list[int]


class PopMeter(ClipMeter[PopsAndCuts]):
    name, version, result = "popping", 1, PopsAndCuts
    metrics = (Metric("popping.count", "pop count"), Metric("popping.severity", "pop severity"))

    def __init__(self) -> None:
        self._detector = PopDetector()

    def add(self, picture: Picture) -> None:
        self._detector.add(picture.small, picture.flow)
        self._height, self._width = picture.luma.shape

    def finish(self, render: MeasuredRender) -> PopsAndCuts:
        return PopsAndCuts(popping=self._detector.finish((self._width, self._height)), cuts=self._detector.cuts)

    def of_render(self, render: MeasuredRender) -> Figures:
        found = render[self].popping
        return {
            "popping.count": Value(found.count, found.absent),
            "popping.severity": Value(found.severity, found.absent),
        }
