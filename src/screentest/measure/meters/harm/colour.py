"""Colour that is burnt, blotched, washed out, tinted or drifting. Colour is in CIELAB."""

import math
from collections.abc import Iterator
from statistics import fmean

import cv2
import numpy as np

from screentest.measure.flow import pixel_grid, sample
from screentest.measure.harm import Sign
from screentest.measure.meter import MeasuredPair, MeasuredRender
from screentest.measure.meters.harm.scales import Parts, PartsMeter, Scale
from screentest.measure.meters.harm.texture import is_grain
from screentest.measure.picture import Array, Picture

_TINTS = {("a", 1): "red", ("a", -1): "green", ("b", 1): "yellow", ("b", -1): "blue"}
_BLOWN = 250


def _tint(rgb: Array) -> Array:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)[..., 1:].astype(np.float32) - 128


class ColourMeter(PartsMeter):
    name, version = "colour", 2
    scales = (
        Scale("colour", "burn", 1, 0.2, "has burnt colour, {ratio:.1f} times as harsh as the baseline's"),
        Scale("colour", "chroma", 1, 0.35, "is oversaturated, with {ratio:.1f} times the baseline's colour"),
        Scale("colour", "chroma", -1, 0.35, "has faded colour, {ratio:.0%} as strong as the baseline's"),
        Scale("colour", "blotches", 1, 0.35, "is blotched, with {ratio:.1f} times the baseline's patches of colour"),
        Scale("colour", "unrest", 1, 0.45, "has colours that flicker {ratio:.1f} times as much as the baseline's"),
        Scale(
            "colour",
            "blown",
            1,
            0.1,
            "is burnt out in {change:.0%} more of its picture than the baseline",
            needs_same_picture=True,
        ),
        Scale("colour", "contrast", -1, 0.3, "is washed out or dim, with {ratio:.0%} of the baseline's contrast"),
        Scale("colour", "drift", 1, 4, "drifts {change:.0f} units further from its first colour than the baseline"),
        *(
            Scale(
                "colour",
                axis,
                way,
                5,
                f"has a {tint} cast of {{change:.0f}} units against the baseline",
                other_take_allowance=6,
            )
            for (axis, way), tint in _TINTS.items()
        ),
    )

    def look(self, last: Picture, picture: Picture) -> dict[str, float]:
        tint, sparse = _tint(picture.small), np.s_[::3, ::3]
        origins = pixel_grid(*picture.grey.shape)[sparse] + picture.flow[sparse]
        chroma = np.sort(np.hypot(tint[sparse][..., 0], tint[sparse][..., 1]), axis=None)
        a, b, *_ = cv2.mean(tint)
        return {
            "chroma": math.log(chroma[int(0.95 * len(chroma))] + 5),
            "blotches": math.log(cv2.norm(tint, cv2.blur(tint, (9, 9)), cv2.NORM_L1) / tint.size + 0.2),
            "unrest": math.log(np.abs(tint[sparse] - _tint(sample(last.small, origins))).mean() + 0.2),
            "blown": np.mean(picture.small[sparse].max(axis=2) >= _BLOWN),
            "contrast": math.log(cv2.meanStdDev(picture.grey)[1][0, 0] + 5),
            "a": a,
            "b": b,
        }

    def finish(self, render: MeasuredRender) -> Parts:
        parts = super().finish(render)
        tints = list(zip(parts["a"], parts["b"], strict=True))
        # Another take may have stronger colours. Burnt ones are patchy and restless too.
        burn = [round(fmean(each), 4) for each in zip(parts["chroma"], parts["blotches"], parts["unrest"], strict=True)]
        return {**parts, "burn": burn, "drift": [round(math.dist(tint, tints[0]), 4) for tint in tints]}

    def signs(self, pair: MeasuredPair) -> Iterator[Sign]:
        """Grain in colour makes it patchy and restless, and shimmer makes it restless."""
        of_grain = dict.fromkeys(("burn up", "blotches up", "unrest up"), "noise")
        causes = of_grain if is_grain(pair) else {"unrest up": "shimmer"}
        return (sign.model_copy(update={"explained_by": causes.get(sign.measure)}) for sign in super().signs(pair))
