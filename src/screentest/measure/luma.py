"""Luma depends on the matrix that a clip was encoded with, so two clips' must be put in one to be compared."""

import cv2
import numpy as np

from screentest.measure.picture import Array, Picture

# These are the weights of red and blue, by FFmpeg's number for the matrix.
_WEIGHTS = {1: (0.2126, 0.0722), 4: (0.30, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}
_BT601 = (0.299, 0.114)  # FFmpeg takes this for an untagged clip, in encoding and in decoding


def _weights(picture: Picture) -> tuple[float, float]:
    return _WEIGHTS.get(picture.matrix, _BT601)


def share_a_matrix(a: Picture, b: Picture) -> bool:
    """Grey has the same luma in every matrix."""
    return _weights(a) == _weights(b) or min(len(a.planes), len(b.planes)) < 3


def are_coded_alike(a: Picture, b: Picture) -> bool:
    return (a.bits, a.full_range) == (b.bits, b.full_range) and share_a_matrix(a, b)


def _luma_with(picture: Picture, weights: tuple[float, float]) -> Array:
    """Returns it in 8 bits from 16 to 235. It does not go through RGB, which would clip."""
    (red, blue), (new_red, new_blue) = _weights(picture), weights
    green_ratio, step = (1 - new_red - new_blue) / (1 - red - blue), 2 ** (picture.bits - 8)
    peak = 2**picture.bits - 1
    black, luma_span, chroma_span = (0, peak, peak) if picture.full_range else (16 * step, 219 * step, 224 * step)
    y, u, v = (plane.astype(np.float32) for plane in picture.planes)
    from_blue, from_red = (
        2 * (1 - blue) * (new_blue - blue * green_ratio),
        2 * (1 - red) * (new_red - red * green_ratio),
    )
    change = ((u - 128 * step) * from_blue + (v - 128 * step) * from_red) / chroma_span
    luma = (y - black) / luma_span + cv2.resize(change, y.shape[::-1], interpolation=cv2.INTER_LINEAR)
    return np.asarray(np.rint(16 + 219 * luma).clip(0, 255), np.uint8)


def comparable_lumas(a: Picture, b: Picture) -> tuple[Array, Array, int]:
    """Returns the two in either order, with their bits. Clips that are coded alike keep theirs, as in FFmpeg."""
    if are_coded_alike(a, b):
        return a.luma, b.luma, a.bits
    if share_a_matrix(a, b):
        return a.limited_luma(), b.limited_luma(), 8
    # The conversion draws on chroma, so it is done to the clip that has more of it.
    kept, converted = sorted((a, b), key=lambda picture: (picture.planes[1].size, _weights(picture)))
    return kept.limited_luma(), _luma_with(converted, _weights(kept)), 8
