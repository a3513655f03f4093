"""A candidate's neighbourhood, cut out of the frames around it and held still."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from screentest.measure.flow import pixel_grid, sample
from screentest.measure.meters.popping.candidates import Candidate
from screentest.measure.meters.popping.motion import Step
from screentest.measure.picture import Array

SIDE = 28
CONTEXT = 5  # steps on each side of the change
_MIN_MARGIN = 5


def _median(vectors: Array) -> Array:
    middle: Array = np.sort(vectors, axis=0)[len(vectors) // 2]
    return middle


@dataclass
class Tube:
    steps: Sequence[Step]
    first: int
    """The last step before the change."""
    last: int
    """The first step after it."""
    inside: Array
    ring: Array
    shifts: Array
    """How far the region has moved at each step, from where it is at `last`."""
    scatter: Array
    """How unevenly it moves at each step."""
    rigid: Array
    """Pictures that follow the region as one piece."""
    bent: Array
    """Pictures that follow each pixel's own flow."""
    residual: Array


def cut_tube(steps: Sequence[Step], last: int, candidate: Candidate) -> Tube:
    x, y, w, h = candidate.box
    margins = np.maximum(_MIN_MARGIN, 0.25 * np.array([w, h]) + 0.15 * max(w, h))
    scale = ((w, h) + 2 * margins) / SIDE
    points = (pixel_grid(SIDE, SIDE) * scale + ((x, y) - margins + scale / 2 - 0.5)).astype(np.float32)
    local = (points - (x, y)).astype(np.float32)
    cover = cv2.remap(candidate.mask.astype(np.float32), local, None, cv2.INTER_LINEAR)
    inside = cover >= min(0.5, cover.max())
    ring = cv2.dilate(inside.view(np.uint8), np.ones((5, 5), np.uint8)) == 0
    ring[0] = ring[-1] = True
    first = last - candidate.span

    flows = np.zeros((len(steps), SIDE, SIDE, 2), np.float32)
    paths = np.empty_like(flows)
    paths[last] = points
    for index in range(last, -1, -1):
        flows[index] = sample(steps[index].flow, paths[index])
        if index:
            paths[index - 1] = paths[index] + flows[index]
    for index in range(last + 1, len(steps)):
        flows[index] = sample(steps[index].flow, paths[index - 1])
        paths[index] = paths[index - 1] - flows[index]

    inner = flows[:, inside][:, ::3]
    moves = _median(inner.swapaxes(0, 1))
    scatter = np.abs(inner - moves[:, None]).mean(axis=(1, 2))
    # Flow is unreliable while the thing changes, so its own motion on each side votes with its surroundings.
    around = _median(flows[first + 1 : last + 1, ring][:, ::5].swapaxes(0, 1))
    sides = moves[max(first, 1)], moves[min(last + 1, len(steps) - 1)]
    moves[first + 1 : last + 1] = np.clip(around, np.minimum(*sides), np.maximum(*sides))
    shifts = -np.cumsum(moves, axis=0)
    shifts -= shifts[last]

    gains = np.cumprod([step.gain for step in steps])
    exposure = (gains[last] / gains).astype(np.float32)[:, None, None, None]
    rigid_paths = points + shifts[:, None, None]
    rigid, bent = (
        np.stack([sample(step.image, at) for step, at in zip(steps, where, strict=True)]) * exposure
        for where in (rigid_paths, paths)
    )
    residual = np.stack([sample(step.residual[1], at) for step, at in zip(steps[1:], rigid_paths[1:], strict=True)])
    return Tube(steps, first, last, inside, ring, shifts, scatter, rigid, bent, np.vstack([residual[:1], residual]))
