"""Counts the objects in one clip, as a run would."""

from screentest.measure.measurer import measure_clip
from screentest.measure.meter import Bench, MeasuredRender, Subject
from screentest.measure.meters.adherence.counter import ObjectCounter
from screentest.measure.registry import built_in


class Counter:
    def __init__(self, store):
        self._bench = Bench(store)
        self._counter = ObjectCounter(self._bench)

    def of_clip(self, clip, content_id, expect):
        render = MeasuredRender(Subject(clip=clip, content_id=content_id, expect=expect), Bench())
        measure_clip(built_in(), render)
        return self._counter.of_clip(render)
