"""The one optical flow that all meters share."""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@cache
def pixel_grid(height: int, width: int) -> Array:
    rows, columns = np.indices((height, width), np.float32)
    return np.dstack([columns, rows])


def sample(image: Array, points: Array) -> Array:
    return cv2.remap(image, points, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


class Flow:
    def __init__(self) -> None:
        self._dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._dis.setFinestScale(1)
        self._dis.setVariationalRefinementIterations(0)
        self._dis.setGradientDescentIterations(8)

    def backward(self, grey: Array, last: Array | None) -> Array:
        """Gives for each pixel the way to where it was in the last picture."""
        if last is None:
            return np.zeros((*grey.shape, 2), np.float32)
        # It is smoothed, so that it cannot bend around a new object and explain it away.
        return cv2.blur(self._dis.calc(grey, last, None), (7, 7))  # type: ignore[call-overload]
