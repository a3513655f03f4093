"""A decoded frame in the forms that measuring needs."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, VideoReformatter

from screentest.measure.flow import Array as Array
from screentest.measure.flow import Flow

_SMALL_PIXELS, _SMALL_MIN_SIDE = 288 * 162, 32


@dataclass(frozen=True)
class Picture:
    frame: av.VideoFrame
    small: Array
    """RGB at one fixed area, so that what is found in it does not depend on the clip's resolution."""
    grey: Array
    """Of the small picture."""
    planes: tuple[Array, ...]
    """Y, U and V as decoded, so that figures match FFmpeg's."""
    bits: int
    full_range: bool
    find_flow: Callable[[], Array]

    @cached_property
    def flow(self) -> Array:
        """It leads from each pixel of the small picture to where it was a frame before."""
        return self.find_flow()

    @property
    def luma(self) -> Array:
        return self.planes[0]

    def limited_luma(self) -> Array:
        """In 8 bits from 16 to 235, as most clips have it."""
        if self.full_range:
            return cv2.convertScaleAbs(self.luma, alpha=219 / (2**self.bits - 1), beta=16)
        return self.luma if self.bits == 8 else cv2.convertScaleAbs(self.luma, alpha=2.0 ** (8 - self.bits))


def plane_array(plane: VideoPlane, bits: int) -> Array:
    values: Array = np.frombuffer(plane, np.uint8 if bits == 8 else np.uint16)  # type: ignore[call-overload]
    return values.reshape(plane.height, -1)[:, : plane.width]


def rgb_of(frame: av.VideoFrame, converter: VideoReformatter) -> Array:
    """Made where it is used and never queued: buffers this large fragment the heap of a long run."""
    return converter.reformat(frame, format="rgb24", threads=1).to_ndarray()


def small_size(width: int, height: int) -> tuple[int, int]:
    scale = math.sqrt(_SMALL_PIXELS / (width * height))
    return max(_SMALL_MIN_SIDE, round(width * scale)), max(_SMALL_MIN_SIDE, round(height * scale))


def shrink(rgb: Array) -> Array:
    size = small_size(rgb.shape[1], rgb.shape[0])
    while rgb.shape[1] >= 2 * size[0] and rgb.shape[0] >= 2 * size[1]:  # exact halving is ten times as fast
        rows, columns = rgb.shape[0] // 2, rgb.shape[1] // 2
        rgb = cv2.resize(rgb[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)


def pictures(frames: Iterable[av.VideoFrame]) -> Iterator[Picture]:
    to_rgb, to_yuv = VideoReformatter(), VideoReformatter()
    flow, last = Flow(), None
    for frame in frames:
        decoded, small = frame, shrink(rgb_of(frame, to_rgb))
        if not (frame.format.name.startswith(("yuv", "gray")) and not frame.format.is_big_endian):
            frame = to_yuv.reformat(frame, format="yuv444p", dst_color_range=ColorRange.MPEG, threads=1)
        bits = frame.format.components[0].bits
        full_range = frame.color_range == ColorRange.JPEG or frame.format.name.startswith(("yuvj", "gray"))
        planes = tuple(plane_array(plane, bits) for plane in frame.planes[:3])
        grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        yield Picture(decoded, small, grey, planes, bits, full_range, partial(flow.backward, grey, last))
        last = grey
