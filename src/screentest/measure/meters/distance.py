"""How far two clips are apart, frame by frame. Distance is not quality."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from statistics import fmean
from typing import Any, Literal

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from screentest.measure.luma import are_coded_alike, comparable_lumas, share_a_matrix
from screentest.measure.meter import Figures, MeasuredPair, MeasuredRender, PairMeter
from screentest.measure.meters.shape import Shape, ShapeMeter
from screentest.measure.metric import Metric, Value
from screentest.measure.picture import Array, Picture, pictures, plane_array, rgb_of
from screentest.media.decode import frames
from screentest.store.records import Record

Reading = Literal["identical", "the same take", "drifted", "another take"]
_SSIM_WINDOW = 8
_SAME_TAKE = 0.85  # likeness
_FIGURES = ("reading", "psnr_db", "ssim", "mean_abs_diff", "pct_over_8", "drift")


class FrameDistances(Record):
    psnr_db: list[float | None] = []
    ssim: list[float | None] = []
    mean_abs_diff: list[float] = []
    pct_over_8: list[float] = []
    likeness: list[float] = []


class Drift(Record):
    """Likeness in the first and last quarters, and the frame from which the takes stay apart."""

    start: float
    end: float
    parts_at_frame: int | None


class Distance(Record):
    video_identical: bool | None = False
    """It is None where neither clip has a picture."""
    reading: Reading | None = None
    psnr_db: float | None = None
    ssim: float | None = None
    mean_abs_diff: float | None = None
    pct_over_8: float | None = None
    drift: Drift | None = None
    per_frame: FrameDistances = FrameDistances()
    absent: dict[str, str] = {}


class _Ssim:
    """This is FFmpeg's own filter: scikit-image defines SSIM differently, and is a hundred times slower."""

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
    """Says whether the same shapes are in the same places, whatever their colour, contrast or fine detail."""

    def shapes(picture: Picture) -> Array:
        coarse = cv2.pyrDown(picture.grey).astype(np.float32)
        return cv2.subtract(cv2.blur(coarse, (3, 3)), cv2.blur(coarse, (15, 15))).ravel()

    ours, theirs = shapes(a), shapes(b)
    floor = 0.1 * ours.size  # two flat pictures are alike
    products = (float((x * y).sum()) + floor for x, y in ((ours, theirs), (ours, ours), (theirs, theirs)))
    return round(next(products) / math.sqrt(math.prod(products)), 4)


def _psnr_db(relative_mse: float) -> float | None:
    return round(-10 * math.log10(relative_mse), 4) if relative_mse else None


def _mismatch(a: Shape, b: Shape) -> str | None:
    differences = {
        f"size ({a.width}x{a.height} and {b.width}x{b.height})": (a.width, a.height) != (b.width, b.height),
        f"length ({a.frames} and {b.frames} frames)": a.frames != b.frames,
        f"rate ({a.fps:g} and {b.fps:g} frames a second)": not math.isclose(a.fps, b.fps, rel_tol=0.002),
    }
    found = [words for words, differs in differences.items() if differs]
    return "the clips differ in " + " and ".join(found) if found else None


def _drift(likeness: Sequence[float]) -> Drift:
    quarter = max(1, len(likeness) // 4)
    end = fmean(likeness[-quarter:])
    # The frame that best divides alike from apart.
    parting = int(np.argmax(np.cumsum([0, *(np.array(likeness) - _SAME_TAKE)])))
    return Drift(
        start=round(fmean(likeness[:quarter]), 3),
        end=round(end, 3),
        parts_at_frame=parting if end < _SAME_TAKE else None,
    )


def distance_of(pair: MeasuredPair) -> Distance:
    """A pair that lacks a picture has one too, in which every figure is absent."""
    seen = [render[ShapeMeter].has_picture for render in (pair.baseline, pair.variant)]
    if all(seen):
        return pair[DistanceMeter]
    why = f"the {'variant' if seen[0] else 'baseline'} has no picture" if any(seen) else "neither clip has a picture"
    absent = dict.fromkeys((*_FIGURES, "shifts", *(() if any(seen) else ("video_identical",))), why)
    return Distance(video_identical=False if any(seen) else None, absent=absent)


class DistanceMeter(PairMeter[Distance]):
    name, version, result = "distance", 2, Distance
    needs = (ShapeMeter,)
    metrics = (
        # The PSNR of equal clips is infinite, and a difference needs a number to count from.
        Metric("psnr_db", "PSNR", "dB", "lower", of_twins=100, kind="distance"),
        Metric("ssim", "SSIM", "", "lower", of_twins=1, is_share=True, kind="distance"),
        Metric("mean_abs_diff", "mean difference", "levels", of_twins=0, kind="distance"),
        Metric("pct_over_8", "percentage of pixels off by over 8", "%", of_twins=0, kind="distance"),
    )

    @classmethod
    def carried_over(cls, renders: Sequence[MeasuredRender], cached: Mapping[str, Any]) -> Any:
        """Version 1 took each clip's luma in its own matrix, which is right where they share one."""
        if (earlier := cached.get(f"{cls.name}.1({ShapeMeter.key()})")) is None:
            return None
        return earlier if share_a_matrix(*(next(pictures(frames(render.clip))) for render in renders)) else None

    def __init__(self) -> None:
        self.identical = True
        self._errors: list[float] = []
        self._ssim: _Ssim | None = None
        self._converters = VideoReformatter(), VideoReformatter()
        self._scratch: Array | None = None
        self.per_frame = FrameDistances()

    def add(self, a: Picture, b: Picture) -> None:
        *lumas, bits = comparable_lumas(a, b)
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
        self.identical = self.identical and are_coded_alike(a, b) and all(map(np.array_equal, a.planes, b.planes))

    def _reading(self, drift: Drift) -> Reading:
        if self.identical:
            return "identical"
        if min(drift.end, fmean(self.per_frame.likeness)) >= _SAME_TAKE:
            return "the same take"
        return "drifted" if drift.start >= _SAME_TAKE else "another take"

    def finish(self, pair: MeasuredPair) -> Distance:
        if mismatch := _mismatch(pair.baseline[ShapeMeter], pair.variant[ShapeMeter]):
            return Distance(absent=dict.fromkeys(_FIGURES, mismatch))
        drift, ssim = _drift(self.per_frame.likeness), [value for value in self.per_frame.ssim if value is not None]
        absent = {} if any(self._errors) else {"psnr_db": "the luma is identical, so PSNR is infinite"}
        return Distance(
            video_identical=self.identical,
            reading=self._reading(drift),
            psnr_db=_psnr_db(fmean(self._errors)),  # as in FFmpeg, and not the mean of each frame's PSNR
            ssim=round(fmean(ssim), 6) if ssim else None,
            mean_abs_diff=round(fmean(self.per_frame.mean_abs_diff), 4),
            pct_over_8=round(fmean(self.per_frame.pct_over_8), 4),
            drift=drift,
            per_frame=self.per_frame,
            absent=absent if ssim else {**absent, "ssim": "the picture is too small"},
        )

    def of_pair(self, pair: MeasuredPair) -> Figures:
        found = pair[self]
        values = {each.name: Value(getattr(found, each.name), found.absent.get(each.name)) for each in self.metrics}
        is_infinite = found.psnr_db is None and found.mean_abs_diff is not None
        return {**values, "psnr_db": math.inf} if is_infinite else values
