"""A decoded frame in the forms that measuring needs, each converted once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Picture:
    rgb: Array
    planes: tuple[Array, ...]
    """Y, U and V as decoded, so that figures match FFmpeg's."""
    bits: int
    full_range: bool

    @property
    def luma(self) -> Array:
        return self.planes[0]


def plane_array(plane: VideoPlane, bits: int) -> Array:
    values: Array = np.frombuffer(plane, np.uint8 if bits == 8 else np.uint16)  # type: ignore[call-overload]
    return values.reshape(plane.height, -1)[:, : plane.width]


def pictures(frames: Iterable[av.VideoFrame]) -> Iterator[Picture]:
    to_rgb, to_yuv = VideoReformatter(), VideoReformatter()
    for frame in frames:
        rgb = to_rgb.reformat(frame, format="rgb24", threads=1).to_ndarray()
        if not (frame.format.name.startswith(("yuv", "gray")) and not frame.format.is_big_endian):
            frame = to_yuv.reformat(frame, format="yuv444p", dst_color_range=ColorRange.MPEG, threads=1)
        bits = frame.format.components[0].bits
        full_range = frame.color_range == ColorRange.JPEG or frame.format.name.startswith(("yuvj", "gray"))
        yield Picture(rgb, tuple(plane_array(plane, bits) for plane in frame.planes[:3]), bits, full_range)
