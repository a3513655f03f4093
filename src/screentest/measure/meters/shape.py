"""A clip's length, size and rate."""

from screentest.measure.meter import ClipMeter, MeasuredRender
from screentest.measure.picture import Picture
from screentest.media.decode import frame_rate
from screentest.store.records import Record


class Shape(Record):
    frames: int
    width: int
    height: int
    fps: float

    @property
    def seconds(self) -> float:
        return self.frames / self.fps


class ShapeMeter(ClipMeter[Shape]):
    name, version, result = "shape", 1, Shape
    _frames = 0

    def add(self, picture: Picture) -> None:
        self._frames += 1
        self._height, self._width = picture.luma.shape

    def finish(self, render: MeasuredRender) -> Shape:
        return Shape(frames=self._frames, width=self._width, height=self._height, fps=float(frame_rate(render.clip)))
