"""Lost motion, judder, flashes and pure noise, from a thumbnail so coarse that grain is gone from it."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from screentest.measure.harm import Sign
from screentest.measure.meter import Figures, MeasuredPair, MeasuredRender
from screentest.measure.meters.harm.scales import Parts, PartsMeter, Scale, frames_of
from screentest.measure.meters.shape import ShapeMeter
from screentest.measure.metric import Metric
from screentest.measure.picture import Array, Picture

_CUT_LIKENESS, _FLAT, _UNLIT = 0.5, 6, 4
_HOLD_FRAMES, _FLASH_S = 7, 0.5
_MOVING_SHARE, _STILL_LEVELS = 0.003, 1.5
_PLAIN_JUDDER = 2.5  # the calm between many pops passes for stalls, but scores less than this
_SLOWER_RATE = 0.5  # a logarithm: 61% of the frame rate


def _likeness(a: Array, b: Array) -> float:
    """It is a correlation, which tends to 1 where both are flat."""
    ours, theirs, floor = a - a.mean(), b - b.mean(), 0.25 * a.size
    return (float(np.vdot(ours, theirs)) + floor) / math.sqrt(
        (np.vdot(ours, ours) + floor) * (np.vdot(theirs, theirs) + floor)
    )


def _tamed(thumb: Array) -> Array:
    """A logo that stays put would otherwise outweigh all the faint noise about it."""
    centred = thumb - np.median(thumb)
    reach = max(1.0, 2 * float(np.median(np.abs(centred))))
    tamed: Array = np.clip(centred, -reach, reach)
    return tamed


def _is_noise(now: Array, before: Array, earlier: Array) -> bool:
    """Noise is new in each frame, or has little layout and is new within a fifth of a second, or has none."""
    layout = cv2.resize(now, (6, 4), interpolation=cv2.INTER_AREA).var() / (now.var() + 1e-6)
    is_formless = (layout < 0.6 and _likeness(now, earlier) < 0.35) or (layout < 0.06 and now.std() > 0.8)
    return _likeness(now, before) < _CUT_LIKENESS or bool(is_formless)


def _excursions(series: Array, operation: int, width: int) -> Array:
    found = cv2.morphologyEx(
        series[None], operation, np.ones((1, width | 1), np.uint8), borderType=cv2.BORDER_REFLECT_101
    )
    return found.ravel()


class MotionMeter(PartsMeter):
    name, version = "motion", 5
    needs = (ShapeMeter,)
    metrics = (
        Metric("pure_noise", "share of the clip that is pure noise", "share", is_share=True),
        Metric("unlit", "share of the clip in which most of the picture is black", "share", is_share=True),
    )
    scales = (
        Scale("lost_motion", "motion", -1, 0.25, "has lost motion, with {ratio:.0%} of the baseline's"),
        Scale("judder", "holds", 1, 0.12, "judders: it stalls for {change:.0%} more of the time than the baseline"),
        Scale("flash", "flash", 1, 0.6, "flashes: its light jumps {ratio:.1f} times as far as the baseline's", True),
    )

    def __init__(self) -> None:
        super().__init__()
        self._steps: list[float] = []
        self._brightenings: list[float] = []
        self._moves: list[tuple[int, int, float, float]] = []
        self._thumb: Array | None = None
        self._travel: Array | float = 0

    def add(self, picture: Picture) -> None:
        half = cv2.pyrDown(picture.grey.astype(np.float32))
        thumb = cv2.pyrDown(half)
        if self._thumb is None:
            self._half, self._thumb, self._anchor, self._anchor_frame = half, thumb, thumb, 0
        self._before, self._thumb = self._thumb, thumb
        brightening = cv2.mean(thumb)[0] - cv2.mean(self._before)[0]
        # A step is as large as the change where there is most, so one small thing that moves is enough.
        changes, most = np.abs(half - self._half - brightening).ravel(), max(1, round(_MOVING_SHARE * half.size))
        self._half = half
        self._steps.append(float(np.partition(changes, -most)[-most:].mean()))
        # A cut changes the shapes with the light. A flash keeps them, or wipes them out.
        is_cut = _likeness(thumb, self._before) < _CUT_LIKENESS and min(thumb.std(), self._before.std()) > _FLAT
        self._brightenings.append(0 if is_cut else brightening)
        # Summed over several frames, the flow's own errors and a judder's stalls cancel out.
        self._travel = self._travel + picture.flow[::4, ::4]
        super().add(picture)

    def look(self, last: Picture, picture: Picture) -> dict[str, float]:
        assert self._thumb is not None
        thumb, anchor = self._thumb, self._anchor
        edges = cv2.magnitude(cv2.Sobel(thumb, -1, 1, 0), cv2.Sobel(thumb, -1, 0, 1)) + 1e-6
        distance = np.average(np.linalg.norm(self._travel, axis=-1), weights=edges)
        change = np.abs(thumb - anchor - (thumb - anchor).mean()).mean()
        self._moves.append((self._frames, max(1, self._frames - self._anchor_frame), float(distance), float(change)))
        self._anchor, self._anchor_frame, self._travel = thumb, self._frames, 0

        return {
            "noise": _is_noise(*map(_tamed, (thumb, self._before, anchor))),
            "unlit": bool(np.median(thumb) < _UNLIT),
        }

    def finish(self, render: MeasuredRender) -> Parts:
        fps, steps, rises = render[ShapeMeter].fps, np.array(self._steps), np.array(self._brightenings)
        for frame, frames, distance, change in self._moves:
            self.note(
                frame, {"motion": (math.log(distance * fps / frames + 1) + math.log(change * fps / frames + 2)) / 2}
            )
        # A stall is a dip between two steps of motion, so a cut, which is one spike, makes none.
        # Rare spikes are cut down, or the calm between two pops would be one.
        usual = np.minimum(steps, 1.5 * np.quantile(steps, 0.85))
        dips = _excursions(usual, cv2.MORPH_BLACKHAT, _HOLD_FRAMES)
        holds = dips / (usual + dips + _STILL_LEVELS)
        light, width = np.cumsum(rises), max(3, round(_FLASH_S * fps))
        jumps = np.maximum(*(_excursions(light, each, width) for each in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT)))
        sudden = np.minimum(jumps, 2 * _excursions(np.abs(rises), cv2.MORPH_DILATE, width))
        for frame in range(1, self._frames):
            self.note(frame, {"holds": holds[frame], "flash": math.log(max(sudden[frame - 1 : frame + 1]) + 4)})
        return {**super().finish(render), "steps": steps.round(1).tolist()}

    def of_render(self, render: MeasuredRender) -> Figures:
        return {"pure_noise": float(np.mean(render[self]["noise"])), "unlit": float(np.mean(render[self]["unlit"]))}

    def signs(self, pair: MeasuredPair) -> Iterator[Sign]:
        for sign in super().signs(pair):
            is_doubtful = sign.kind == "judder" and sign.score < _PLAIN_JUDDER
            yield sign.model_copy(update={"explained_by": "popping"}) if is_doubtful else sign
        ours, theirs, whole = pair.baseline[ShapeMeter], pair.variant[ShapeMeter], frames_of(pair.variant)
        text = f"The variant judders: it has {theirs.fps:g} frames a second, and the baseline {ours.fps:g}."
        if ours.fps != theirs.fps:
            yield Sign(
                kind="judder",
                score=math.log(ours.fps / theirs.fps) / _SLOWER_RATE,
                frames=whole,
                text=text,
                measure="rate",
            )
