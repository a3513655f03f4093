"""Shows a detector some frames of a clip, within a budget of CPU time."""

import math
from time import thread_time
from typing import Protocol

import numpy as np
from av.video.reformatter import VideoReformatter

from screentest.measure.meter import MeasuredRender
from screentest.measure.meters.adherence.record import Sample, Sighting, Survey
from screentest.measure.meters.popping import PopMeter
from screentest.measure.meters.shape import ShapeMeter
from screentest.measure.picture import Array, rgb_of
from screentest.media.decode import frames

_MOST_A_SECOND = 6  # any closer, and a detector's slip lasts several samples
_ALLOWED_S = 2.5  # for one sample: over twice what DETR takes, so that the clock seldom decides anything
_FEWEST = 8


class Detects(Protocol):
    labels: list[str]

    def __call__(self, rgb: Array) -> list[Sighting]: ...


def planned_frames(length: int, fps: float, budget_s: float) -> list[int]:
    """Evenly spaced and the same for both arms, coarse to fine so that any beginning spans the clip."""
    count = min(length, math.ceil(length / fps * _MOST_A_SECOND), max(_FEWEST, int(budget_s / _ALLOWED_S)))
    left: list[int] = np.linspace(0, length - 1, count).round().astype(int).tolist()
    order = [left.pop(0)]
    while left:
        order.append(max(left, key=lambda frame: min(abs(frame - taken) for taken in order)))
        left.remove(order[-1])
    return order


def survey(render: MeasuredRender, detect: Detects, budget_s: float) -> Survey:
    start, converter, shape = thread_time(), VideoReformatter(), render[ShapeMeter]
    plan = planned_frames(shape.frames, shape.fps, budget_s)
    pictures = {index: frame for index, frame in enumerate(frames(render.clip)) if index in plan}
    samples, slowest_s = [], 0.0
    for frame in plan:
        if (now := thread_time()) - start + 1.5 * slowest_s > budget_s:
            break
        samples.append(Sample(frame=frame, sightings=detect(rgb_of(pictures.pop(frame), converter))))
        slowest_s = max(slowest_s, thread_time() - now)
    return Survey(
        labels=detect.labels,
        width=shape.shown_size[0],
        height=shape.shown_size[1],
        cuts=render[PopMeter].cuts,
        samples=sorted(samples, key=lambda sample: sample.frame),
        cut_short=len(samples) < len(plan),
        cpu_s=round(thread_time() - start, 2),
    )
