"""A clip's length, size and rate."""

from screentest.measure.meter import ClipMeter, MeasuredRender
from screentest.measure.picture import Picture
from screentest.media import waveform
from screentest.media.decode import timing
from screentest.store.records import Record


class Shape(Record):
    """A clip that is only sound has no size, and its frames are those of its drawn waveform."""

    frames: int
    width: int | None
    height: int | None
    fps: float

    @property
    def has_picture(self) -> bool:
        return self.width is not None

    @property
    def shown_size(self) -> tuple[int, int]:
        return self.width or waveform.WIDTH, self.height or waveform.HEIGHT

    @property
    def seconds(self) -> float:
        return self.frames / self.fps


class ShapeMeter(ClipMeter[Shape]):
    name, version, result = "shape", 1, Shape
    needs_picture = False
    _frames = 0

    def add(self, picture: Picture) -> None:
        self._frames += 1
        self._height, self._width = picture.luma.shape

    def finish(self, render: MeasuredRender) -> Shape:
        rate, count = timing(render.clip)
        if not render.clip.has_picture:
            return Shape(frames=count, width=None, height=None, fps=float(rate))
        return Shape(frames=self._frames, width=self._width, height=self._height, fps=float(rate))
