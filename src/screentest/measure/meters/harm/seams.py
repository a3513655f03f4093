"""The edges of tiles: straight lines that cross the whole picture and stay where they are."""

import cv2
import numpy as np

from screentest.measure.meters.harm.scales import PartsMeter, Scale
from screentest.measure.picture import Array, Picture

_BAND, _MARGIN = 8, 8  # pixels of the medium picture
_FAINT, _PLAIN = 0.35, 0.65  # shares of its length along which a line stands out
_WORDS = "has seams: about {change:.0f} more straight lines cross its picture"


def _counted(shares: Array) -> float:
    """A faint line counts in part."""
    shares = shares[_MARGIN:-_MARGIN] + np.arange(len(shares) - 2 * _MARGIN) * 1e-9  # so that one line has one peak
    peaks = shares[shares == cv2.dilate(shares[None], np.ones((1, 2 * _MARGIN + 1), np.uint8))[0]]
    return float(np.clip((peaks - _FAINT) / (_PLAIN - _FAINT), 0, 1).sum())


def _upright_lines(luma: Array) -> Array:
    """Counts all the long ones, and those that nothing hides: a scene's own lines pass behind its subject."""
    bands = cv2.resize(luma[: len(luma) // _BAND * _BAND], None, fx=1, fy=1 / _BAND, interpolation=cv2.INTER_AREA)
    step = np.abs(bands[:, 2:] - bands[:, :-2])
    stands_out = step[:, 4:-4] > 1.5 * np.maximum(step[:, :-8], step[:, 8:]) + 1
    quarters = np.array([quarter.mean(axis=0) for quarter in np.array_split(stands_out, 4)])
    return np.array([_counted(quarters.mean(axis=0)), _counted(quarters.min(axis=0))])


class SeamMeter(PartsMeter):
    name, version = "seams", 2
    scales = (
        Scale("seams", "lines", 1, 1.5, _WORDS, needs_same_picture=True),
        Scale("seams", "unbroken", 1, 1, _WORDS),
    )
    _lately: Array | None = None

    def look(self, last: Picture, picture: Picture) -> dict[str, float]:
        # What moves is smeared by the running mean, and a seam is not.
        earlier = last.medium if self._lately is None else self._lately
        self._lately = cv2.addWeighted(earlier, 0.6, picture.medium, 0.4, 0)
        lines, unbroken = _upright_lines(self._lately) + _upright_lines(cv2.transpose(self._lately))
        return {"lines": lines, "unbroken": unbroken}
