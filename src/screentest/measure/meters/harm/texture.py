"""Blur, noise and shimmer, told apart by what lasts from one frame to the next once motion is taken out.

Each figure has a floor added before its logarithm is taken, so that a change too faint to see counts for little.
"""

import math
from collections.abc import Iterator
from statistics import fmean

import cv2
import numpy as np

from screentest.measure.flow import pixel_grid, sample
from screentest.measure.harm import Sign
from screentest.measure.meter import MeasuredPair
from screentest.measure.meters.harm.scales import PartsMeter, Scale
from screentest.measure.picture import Array, Picture

_SPARSE = np.s_[8:-8:5, 8:-8:5]
_FLAT, _EDGES = 0.4, 0.8  # quantiles of the slope


def _middle(values: Array) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _bands(luma: Array) -> tuple[Array, Array, Array]:
    """Returns the soft picture, the fine detail that it lacks, and sparse samples of the detail that it keeps."""
    soft = cv2.GaussianBlur(luma, (9, 9), 1.5)
    return soft, cv2.subtract(luma, soft), (soft[_SPARSE] - cv2.blur(soft, (11, 11))[_SPARSE]).ravel()


class TextureMeter(PartsMeter):
    name, version = "texture", 3
    scales = (
        Scale("blur", "detail", -1, 0.15, "is blurred, with {ratio:.0%} of the baseline's detail"),
        Scale("blur", "form", -1, 0.15, "is blurred, with {ratio:.0%} of the baseline's coarser detail"),
        Scale("noise", "grain", 1, 0.35, "is noisy, with {ratio:.1f} times the baseline's moving grain"),
        Scale(
            "noise", "texture", 1, 0.27, "is grainy or oversharp, with {ratio:.1f} times the baseline's fine texture"
        ),
        Scale("shimmer", "crawl", 1, 0.22, "shimmers: its detail crawls {ratio:.1f} times as much as the baseline's"),
    )

    def look(self, last: Picture, picture: Picture) -> dict[str, float]:
        now = picture.medium
        origins = cv2.scaleAdd(cv2.resize(picture.flow, now.shape[::-1]), 2, pixel_grid(*now.shape))
        (soft, fine, coarse), (old_soft, old_fine, old_coarse) = _bands(now), _bands(sample(last.medium, origins))
        # Grain is new in each frame, so it drops out of the product.
        lasting = math.sqrt(max(0, cv2.mean(cv2.multiply(fine, old_fine))[0]))
        contrast = float(cv2.meanStdDev(soft)[1][0, 0])

        slope = np.hypot(soft[8:-8:5, 9:-7:5] - soft[8:-8:5, 7:-9:5], soft[9:-7:5, 8:-8:5] - soft[7:-9:5, 8:-8:5])
        by_slope = np.argsort(slope, axis=None)
        flat, edges = by_slope[: int(_FLAT * slope.size)], by_slope[int(_EDGES * slope.size) :]
        fizz, drift = np.abs(fine[_SPARSE] - old_fine[_SPARSE]).ravel(), (soft[_SPARSE] - old_soft[_SPARSE]).ravel()
        unexplained = _middle(fizz), _middle(np.abs(drift - _middle(drift))), np.abs(coarse - old_coarse)[edges].mean()
        return {
            "detail": math.log((lasting + 0.3) / (contrast + 5)),
            "form": math.log((math.sqrt(max(0, np.mean(coarse * old_coarse))) + 0.1) / (contrast + 5)),
            "texture": math.log(lasting + 0.3),
            "grain": math.log(fizz[flat].mean() + 0.2),
            "edges": math.log(unexplained[-1] + 0.1),
            "crawl": fmean(math.log(each + 0.1) for each in unexplained),
        }

    def signs(self, pair: MeasuredPair) -> Iterator[Sign]:
        """Grain raises the figure for shimmer too, and detail that shimmers does not last."""
        causes = {"crawl up": "noise"} if is_grain(pair) else {}
        if not is_grain(pair) and -_rise(pair, "detail") < _rise(pair, "crawl") / 2:
            causes |= dict.fromkeys(("detail down", "form down"), "shimmer")
        return (sign.model_copy(update={"explained_by": causes.get(sign.measure)}) for sign in super().signs(pair))


def _rise(pair: MeasuredPair, figure: str) -> float:
    return fmean(pair.variant[TextureMeter][figure]) - fmean(pair.baseline[TextureMeter][figure])


def is_grain(pair: MeasuredPair) -> bool:
    """Grain shows most where the picture is flat, and shimmer along its edges."""
    return _rise(pair, "grain") > 1.5 * _rise(pair, "edges")
