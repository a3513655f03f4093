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
from screentest.media.decode import STILL_RATE

_SMALL_PIXELS, _SMALL_MIN_SIDE = 288 * 162, 32
_SMALL_MAX_SIDE = 4096  # OpenCV cannot warp a sliver that is much longer
_SAMPLE_EVERY_S, _LONGEST_GAP = 0.19, 12  # no whole number of frames, so every phase of a short cycle is seen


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
    matrix: int
    """This is FFmpeg's number for the matrix that the planes are in."""
    find_flow: Callable[[], Array]
    is_sampled: bool
    """Costly meters look only at these pictures, each with the one before it."""

    @cached_property
    def flow(self) -> Array:
        """It leads from each pixel of the small picture to where it was a frame before."""
        return self.find_flow()

    @cached_property
    def medium(self) -> Array:
        """It is luma at twice the small picture's width and height, where grain and fine detail still show."""
        luma, size = self.limited_luma(), (2 * self.grey.shape[1], 2 * self.grey.shape[0])
        is_smaller = luma.shape[1] < size[0]  # enlarging by area would draw a grid
        return (cv2.resize(luma, size, interpolation=cv2.INTER_CUBIC) if is_smaller else _resized(luma, size)).astype(
            np.float32
        )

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
    scale = min(math.sqrt(_SMALL_PIXELS / (width * height)), _SMALL_MAX_SIDE / max(width, height))
    return max(_SMALL_MIN_SIDE, round(width * scale)), max(_SMALL_MIN_SIDE, round(height * scale))


def _resized(image: Array, size: tuple[int, int]) -> Array:
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:  # exact halving is ten times as fast
        rows, columns = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def shrink(rgb: Array) -> Array:
    return _resized(rgb, small_size(rgb.shape[1], rgb.shape[0]))


def pictures(frames: Iterable[av.VideoFrame]) -> Iterator[Picture]:
    to_rgb, to_yuv = VideoReformatter(), VideoReformatter()
    flow, last, due_s, gap = Flow(), None, -math.inf, 0
    for index, frame in enumerate(frames):
        at_s = float(index / STILL_RATE) if frame.time is None else frame.time
        is_sampled = index > 0 and (at_s >= due_s or gap >= _LONGEST_GAP)
        due_s, gap = (max(at_s - _SAMPLE_EVERY_S / 2, due_s) + _SAMPLE_EVERY_S, 0) if is_sampled else (due_s, gap + 1)
        decoded, small = frame, shrink(rgb_of(frame, to_rgb))
        if not (frame.format.name.startswith(("yuv", "gray")) and not frame.format.is_big_endian):
            frame = to_yuv.reformat(frame, format="yuv444p", dst_color_range=ColorRange.MPEG, threads=1)
        bits = frame.format.components[0].bits
        full_range = frame.color_range == ColorRange.JPEG or frame.format.name.startswith(("yuvj", "gray"))
        planes = tuple(plane_array(plane, bits) for plane in frame.planes[:3])
        grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        find_flow = partial(flow.backward, grey, last)
        yield Picture(decoded, small, grey, planes, bits, full_range, frame.colorspace, find_flow, is_sampled)
        last = grey
