"""A clip's colour, contrast and sharpness, which can be compared even between two takes."""

import cv2
import numpy as np

from screentest.measure.picture import Picture
from screentest.measure.records import Look

_EVERY = 3  # frames; odd, so that a two-frame flicker is seen in both phases


class LookMeter:
    def __init__(self) -> None:
        self._sums, self._seen = np.zeros(5), 0

    def add(self, picture: Picture) -> None:
        if self._seen % _EVERY == 0:
            lightness, green_red, blue_yellow, _ = cv2.mean(cv2.cvtColor(picture.small, cv2.COLOR_RGB2Lab))
            detail = cv2.Laplacian(picture.limited_luma(), cv2.CV_16S)
            contrast, sharpness = (float(cv2.meanStdDev(image)[1][0, 0]) for image in (picture.grey, detail))
            self._sums += (lightness / 2.55, green_red - 128, blue_yellow - 128, contrast, sharpness)
        self._seen += 1

    def look(self) -> Look:
        means = self._sums / len(range(0, self._seen, _EVERY))
        return Look(**dict(zip(Look.model_fields, means.round(3).tolist(), strict=True)))
