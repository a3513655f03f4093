"""Counts the objects that a prompt asked for. Only `detector` needs the perception extra."""

from screentest.measure.meter import (
    Figures,
    MeasuredRender,
    Meter,
)
from screentest.measure.meters.adherence.counter import ObjectCounter
from screentest.measure.meters.adherence.record import Adherence
from screentest.measure.metric import Metric, Value


class AdherenceMeter(Meter[Adherence]):
    name, needs_picture = "adherence", True
    metrics = (
        Metric(
            "adherence.share",
            "share of frames with the expected count",
            "share",
            "lower",
            is_share=True,
            kind="expected",
        ),
        Metric("adherence.changes", "number of changes of count", kind="expected"),
    )
    _counter: ObjectCounter | None = None

    def measure(self, render: MeasuredRender, baseline: MeasuredRender | None) -> Adherence | None:
        if not render.subject.counts:
            return None
        self._counter = self._counter or ObjectCounter(render.bench)
        return self._counter.of_clip(render)

    def of_render(self, render: MeasuredRender) -> Figures:
        found = render[self] if render.subject.counts else None
        if found is None or found.share is None:
            why_not = found.absent if found else "its scene has no `expect` with a count"
            return {metric.name: Value(absent=why_not) for metric in self.metrics}
        return {"adherence.share": found.share, "adherence.changes": len(found.changes)}
