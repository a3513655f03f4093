"""Puts doubtful suspects in a better order, by whether an image model finds their content in the frames around them."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from screentest.measure.meters.popping.candidates import Box
from screentest.measure.meters.popping.record import Pop, Popping
from screentest.measure.meters.popping.sieve import Size
from screentest.measure.models import SeesPatches
from screentest.measure.picture import Array, rgb_of
from screentest.media.decode import Clip, frames

_PATCHES = 10  # along each side of a crop
_CONTEXT, _LEAST_SIDE = 2.8, 0.25  # A crop's side is this many of the box's, and at least this share of the picture's.
_NEAR, _FAR = 2, 7  # frames from the change


def _crop_box(box: Box, size: Size) -> Box:
    x, y, w, h = box
    side = max(_CONTEXT * max(w, h), _LEAST_SIDE * math.sqrt(size[0] * size[1]))
    width, height = (max(1, int(min(side, most))) for most in size)
    left, top = np.clip((x + (w - width) / 2, y + (h - height) / 2), 0, (size[0] - width, size[1] - height))
    return int(left), int(top), width, height


def _crops(clip: Clip, pops: Sequence[Pop], size: Size, length: int, side: int) -> list[list[Array]]:
    """Gives four for each pop: two from before it and two from after it."""
    wanted = [
        np.clip(
            (pop.before_frame - _FAR, pop.before_frame - _NEAR, pop.after_frame + _NEAR, pop.after_frame + _FAR),
            0,
            length - 1,
        ).tolist()
        for pop in pops
    ]
    crops: list[list[Array]] = [[] for _ in pops]
    converter = VideoReformatter()
    for index, frame in enumerate(frames(clip)):
        if not any(index in indices for indices in wanted):
            continue
        picture = rgb_of(frame, converter)
        for pop, indices, taken in zip(pops, wanted, crops, strict=True):
            if times := indices.count(index):
                x, y, w, h = _crop_box(pop.box, size)
                taken += [cv2.resize(picture[y : y + h, x : x + w], (side, side), interpolation=cv2.INTER_AREA)] * times
    return crops


def _patches_in(box: Box, crop: Box) -> Array:
    def covered(axis: int) -> Array:
        edges = np.linspace(crop[axis], crop[axis] + crop[axis + 2], _PATCHES + 1)
        return np.diff(np.clip(edges, box[axis], box[axis] + box[axis + 2]))

    cover = np.outer(covered(1), covered(0)).ravel()
    inside: Array = cover >= 0.3 * cover.max()
    return inside


def _novelty(features: Array, inside: Array) -> float:
    """How unlike everything on the other side of the change the box's least familiar third is, from 0 to 1."""
    patches = features.reshape(len(features), _PATCHES**2, -1)

    def unfamiliar(own: Array, others: Array) -> float:
        distances = np.sort(1 - (own[inside] @ np.vstack(list(others)).T).max(axis=1))
        return float(distances[-max(1, len(distances) // 3) :].mean())

    return min(1.0, max(unfamiliar(patches[2], patches[:2]), unfamiliar(patches[1], patches[2:])))


def reordered(found: Popping, clip: Clip, size: Size, length: int, network: SeesPatches) -> Popping:
    """The events and the severity stay: on real clips the model finds no more pops at the same rate of alarms."""
    sure, doubtful = found.suspects[: len(found.events)], found.suspects[len(found.events) :]
    crops = _crops(clip, doubtful, size, length, _PATCHES * network.patch)
    scores = [
        pop.score * _novelty(network(four), _patches_in(pop.box, _crop_box(pop.box, size))) ** 2
        for pop, four in zip(doubtful, crops, strict=True)
    ]
    ranked = sorted(zip(scores, doubtful, strict=True), key=lambda each: -each[0])
    rescored = [pop.model_copy(update={"score": round(score, 4)}) for score, pop in ranked]
    return found.model_copy(update={"suspects": [*sure, *rescored]})
