"""Finds things that appear or vanish where motion cannot explain it."""

from screentest.measure.meter import (
    ClipMeter,
    Figures,
    MeasuredRender,
    ModelMeter,
)
from screentest.measure.meters.popping.detector import PopDetector
from screentest.measure.meters.popping.novelty import reordered
from screentest.measure.meters.popping.record import Popping
from screentest.measure.meters.shape import ShapeMeter
from screentest.measure.metric import Metric, Value
from screentest.measure.models import FEATURES
from screentest.measure.picture import Picture
from screentest.store.records import Record

_FIRST_DETECTOR = "first detector"
REAL_RECALL = {None: 0.36, _FIRST_DETECTOR: 0.12}
"""By a value's method, this share of real pops is found in scenes that it was not fitted on: see docs/popping.md."""


class PopsAndCuts(Record):
    popping: Popping
    cuts: list[int]


class FirstPopsAndCuts(PopsAndCuts):
    """What the first release's detector found. Stores still hold these, and people's votes refer to them."""


class PopMeter(ClipMeter[PopsAndCuts]):
    name, version, result = "popping", 3, PopsAndCuts
    metrics = (Metric("popping.count", "pop count", is_count=True), Metric("popping.severity", "pop severity"))

    def __init__(self) -> None:
        self._detector = PopDetector()

    def add(self, picture: Picture) -> None:
        self._detector.add(picture.small, picture.flow)
        self._height, self._width = picture.luma.shape

    def finish(self, render: MeasuredRender) -> PopsAndCuts:
        return PopsAndCuts(popping=self._detector.finish((self._width, self._height)), cuts=self._detector.cuts)

    def of_render(self, render: MeasuredRender) -> Figures:
        found = render[self].popping
        method = _FIRST_DETECTOR if isinstance(render[self], FirstPopsAndCuts) else None
        return {
            "popping.count": Value(found.count, found.absent, method),
            "popping.severity": Value(found.severity, found.absent, method),
        }


class PerceivedPopMeter(ModelMeter[PopsAndCuts]):
    name, version, result, model = PopMeter.name, 1, PopsAndCuts, FEATURES
    needs = (ShapeMeter, PopMeter)

    def perceive(self, render: MeasuredRender) -> PopsAndCuts:
        plain, shape = render[PopMeter], render[ShapeMeter]
        if len(plain.popping.suspects) <= len(plain.popping.events):
            return plain
        network = render.bench.models[FEATURES]
        found = reordered(plain.popping, render.clip, shape.shown_size, shape.frames, network)
        return PopsAndCuts(popping=found, cuts=plain.cuts)
