"""Motion moves colour about and keeps its amount. A thing that appears, splits or merges changes that amount."""

from collections.abc import Sequence

import cv2
import numpy as np

from screentest.measure.picture import Array

_BINS = 12  # a channel
_LEAK = 0.6 * np.eye(_BINS) + 0.2 * (np.eye(_BINS, k=1) + np.eye(_BINS, k=-1))
_SMOOTHING = (_LEAK / _LEAK.sum(axis=0)).astype(np.float32)
_FEW_PIXELS = 5


def colour_counts(image: Array, mask: Array | None = None) -> Array:
    """Counts leak into the next bins, so that a slight change of light moves few of them."""
    counts = cv2.calcHist([image], [0, 1, 2], mask, [_BINS] * 3, [0, 256] * 3).reshape(_BINS, -1)
    smoothed: Array = _SMOOTHING @ (_SMOOTHING @ counts).reshape(_BINS, _BINS, _BINS) @ _SMOOTHING.T
    return smoothed.ravel()


def stock_of(gained: Array, frames: Sequence[Array], first: int, last: int) -> tuple[list[float], float]:
    """How much each whole frame holds of the colours that a place gained, and the rise if none came from elsewhere.

    Rare colours weigh most, since a background's colour says nothing about a thing.
    """
    weights = np.maximum(0, gained) / (np.maximum(frames[first], frames[last]) + _FEW_PIXELS)
    return [float(counts @ weights) for counts in frames], float(weights @ gained)
