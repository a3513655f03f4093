"""How far two clips are apart, frame by frame. Distance is not quality."""

import math
from fractions import Fraction
from statistics import fmean

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from screentest.measure.picture import Array, Picture, plane_array, rgb_of
from screentest.measure.records import FrameDistances

_SSIM_WINDOW = 8


class _Ssim:
    """FFmpeg's own filter: scikit-image defines SSIM differently, and is a hundred times slower."""

    def __init__(self, shape: tuple[int, ...], bits: int) -> None:
        self._bits = bits
        self._format = "gray" if bits == 8 else f"gray{bits}le"
        self._graph = av.filter.Graph()
        self._graph.threads = 1
        height, width = shape
        size = {"width": width, "height": height, "format": self._format, "time_base": Fraction(1)}
        self._inputs = [self._graph.add_buffer(**size) for _ in range(2)]  # type: ignore[arg-type]
        ssim, self._output = self._graph.add("ssim"), self._graph.add("buffersink")
        for index, source in enumerate(self._inputs):
            source.link_to(ssim, 0, index)
        ssim.link_to(self._output)
        self._graph.configure()
        self._count = 0

    def __call__(self, *lumas: Array) -> float:
        for source, luma in zip(self._inputs, lumas, strict=True):
            frame = av.VideoFrame(luma.shape[1], luma.shape[0], self._format)
            plane_array(frame.planes[0], self._bits)[:] = luma
            frame.pts = self._count
            source.push(frame)
        self._count += 1
        return float(self._output.pull().metadata["lavfi.ssim.Y"])


def _likeness(a: Picture, b: Picture) -> float:
    """Whether the same shapes are in the same places, whatever their colour, contrast or fine detail."""

    def shapes(picture: Picture) -> Array:
        coarse = cv2.pyrDown(picture.grey).astype(np.float32)
        return cv2.subtract(cv2.blur(coarse, (3, 3)), cv2.blur(coarse, (15, 15))).ravel()

    ours, theirs = shapes(a), shapes(b)
    floor = 0.1 * ours.size  # two flat pictures are alike
    products = (float((x * y).sum()) + floor for x, y in ((ours, theirs), (ours, ours), (theirs, theirs)))
    return round(next(products) / math.sqrt(math.prod(products)), 4)


def _psnr_db(relative_mse: float) -> float | None:
    return round(-10 * math.log10(relative_mse), 4) if relative_mse else None


class DistanceMeter:
    """Takes frames of equal size in step."""

    def __init__(self) -> None:
        self.identical = True
        self._errors: list[float] = []
        self._ssim: _Ssim | None = None
        self._converters = VideoReformatter(), VideoReformatter()
        self._scratch: Array | None = None
        self.per_frame = FrameDistances()

    def add(self, a: Picture, b: Picture) -> None:
        alike = (a.bits, a.full_range) == (b.bits, b.full_range)
        lumas, bits = ((a.luma, b.luma), a.bits) if alike else ((a.limited_luma(), b.limited_luma()), 8)
        pixels = a.luma.size
        self._errors.append(cv2.norm(lumas[0], lumas[1], cv2.NORM_L2SQR) / pixels / (2**bits - 1) ** 2)
        if self._ssim is None and min(a.luma.shape) >= _SSIM_WINDOW:
            self._ssim = _Ssim(a.luma.shape, bits)
        ours, theirs = map(rgb_of, (a.frame, b.frame), self._converters)
        difference = self._scratch = cv2.absdiff(ours, theirs, self._scratch)
        total = cv2.norm(difference, cv2.NORM_L1)
        # Grey is non-zero just where some channel is over the threshold.
        over = cv2.cvtColor(cv2.threshold(difference, 8, 255, cv2.THRESH_BINARY, difference)[1], cv2.COLOR_RGB2GRAY)
        self.per_frame.psnr_db.append(_psnr_db(self._errors[-1]))
        self.per_frame.ssim.append(self._ssim(*lumas) if self._ssim else None)
        self.per_frame.mean_abs_diff.append(round(total / difference.size, 4))
        self.per_frame.pct_over_8.append(round(100 * cv2.countNonZero(over) / pixels, 4))
        self.per_frame.likeness.append(_likeness(a, b))
        self.identical = self.identical and alike and all(map(np.array_equal, a.planes, b.planes))

    def figures(self) -> dict[str, float | None]:
        """As in FFmpeg, PSNR is that of the mean error, not the mean of each frame's."""
        ssim = [value for value in self.per_frame.ssim if value is not None]
        return {
            "psnr_db": _psnr_db(fmean(self._errors)),
            "ssim": round(fmean(ssim), 6) if ssim else None,
            "mean_abs_diff": round(fmean(self.per_frame.mean_abs_diff), 4),
            "pct_over_8": round(fmean(self.per_frame.pct_over_8), 4),
        }
