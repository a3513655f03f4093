"""What is wrong with one clip, judged without a reference. Levels are of 255, on the small picture."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, get_args

import cv2
import numpy as np

from screentest.measure.meter import NO_PICTURE, ClipMeter, Figures, MeasuredRender
from screentest.measure.meters.popping import PopMeter
from screentest.measure.meters.shape import ShapeMeter
from screentest.measure.meters.sound import SoundMeter
from screentest.measure.meters.sound.track import SoundMeasurement
from screentest.measure.metric import Metric, Value
from screentest.measure.picture import Array, Picture
from screentest.measure.runs import runs_of
from screentest.store.records import Record

FaultKind = Literal["black", "frozen", "collapsed", "flicker", "silent", "clipped", "no_audio", "short_audio"]
_SEEN = ("black", "frozen", "collapsed", "flicker")
_BLACK_MEAN, _BLACK_BRIGHTEST = 10, 28
# A real collapse took the deviation from 41-46 to 8-10; sound generated clips stay over 27.
COLLAPSED_CONTRAST, _COLLAPSED_SHARE, _FLAT_CONTRAST = 14, 0.4, 3
_DIM_RELATIVE_CONTRAST = 0.4
_STILL_LEVELS = 6  # what a rough codec does to a repeated frame, key frames included
_REPEAT_LEVELS, _LONG_STILL_S = 0.03, 1.5  # the mean step of repeated frames is under 0.01, and of slow shots over 0.06
_FLICKER_LEVELS, _FLICKER_REACH, _FLICKER_BLIPS, _FLICKER_GAP_S = 4, 4, 3, 0.75
_MIN_FAULT_S, _MIN_FROZEN_S, _MIN_MISSING_SOUND_S = 0.25, 0.5, 0.25


class Fault(Record):
    kind: FaultKind
    frame: int
    frames: int


class Faults(Record):
    faults: list[Fault]


class FaultMeter(ClipMeter[Faults]):
    """It keeps a few numbers for each frame."""

    name, version, result = "faults", 1, Faults
    needs_picture = False
    needs = (ShapeMeter, PopMeter, SoundMeter)
    metrics = tuple(
        Metric(kind, f"{kind.replace('_', '-')} share of the clip", "share", is_share=True)
        for kind in get_args(FaultKind)
    )

    def __init__(self) -> None:
        self._rows: list[tuple[float, float, float, float, float, bool]] = []
        self._last: Array | None = None
        self._anchor: Array | None = None

    def add(self, picture: Picture) -> None:
        soft = cv2.blur(picture.grey.astype(np.float32), (7, 7))
        # Against the first frame of the still run, so that slow motion adds up.
        moved = self._anchor is None or cv2.norm(soft, self._anchor, cv2.NORM_INF) > _STILL_LEVELS
        self._anchor = soft if moved else self._anchor
        changes = np.sort((soft - (soft if self._last is None else self._last))[::4, ::4], axis=None)
        self._last = soft
        # The middle half of the changes is that of the light, whatever moves.
        brightening = changes[len(changes) // 4 : -(len(changes) // 4)].mean()
        mean, deviation = (float(value[0, 0]) for value in cv2.meanStdDev(picture.grey))
        brightest = float(picture.small.max())
        self._rows.append((mean, deviation, brightest, float(brightening), float(np.abs(changes).mean()), moved))

    def finish(self, render: MeasuredRender) -> Faults:
        shape = render[ShapeMeter]
        heard = _sound_faults(render[SoundMeter].audio, shape.frames, shape.fps)
        seen = self.faults(shape.fps, render[PopMeter].cuts) if shape.has_picture else []
        return Faults(faults=[*seen, *heard])

    def of_render(self, render: MeasuredRender) -> Figures:
        faults, shape = render[self].faults, render[ShapeMeter]
        shares = {kind: sum(f.frames for f in faults if f.kind == kind) / shape.frames for kind in get_args(FaultKind)}
        return shares if shape.has_picture else {**shares, **dict.fromkeys(_SEEN, Value(absent=NO_PICTURE))}

    def faults(self, fps: float, cuts: Sequence[int]) -> list[Fault]:
        mean, contrast, brightest, brightening, steps, moved = map(np.array, zip(*self._rows, strict=True))
        count = len(mean)
        black = (mean < _BLACK_MEAN) & (brightest < _BLACK_BRIGHTEST)
        fell = contrast < np.minimum(COLLAPSED_CONTRAST, _COLLAPSED_SHARE * np.maximum.accumulate(contrast))
        # A fade to black keeps the picture's contrast for its brightness, and so does a night scene.
        is_dim = contrast > _DIM_RELATIVE_CONTRAST * mean
        collapsed = (fell | (contrast < _FLAT_CONTRAST)) & ~is_dim & ~black
        least = min(_MIN_FAULT_S * fps, count / 2)
        frozen = _frozen(moved, steps, fps, cuts) & ~black & ~collapsed
        found: dict[FaultKind, list[tuple[int, int]]] = {
            "black": [(a, b) for a, b in runs_of(black) if b - a >= least or (a and mean[a - 1] > 3 * _BLACK_MEAN)],
            "collapsed": [run for run in runs_of(collapsed) if run[1] - run[0] >= least],
            "frozen": [run for run in runs_of(frozen) if run[1] - run[0] >= least],
            "flicker": list(_flickers(np.cumsum(brightening), fps)),
        }
        return [Fault(kind=kind, frame=start, frames=end - start) for kind in found for start, end in found[kind]]


def _frozen(moved: Array, steps: Array, fps: float, cuts: Sequence[int]) -> Array:
    """Says of each frame whether it repeats an earlier one."""
    count = len(moved)
    frozen = np.zeros(count, bool)
    for start, end in runs_of(~moved):
        is_most = end - start >= count / 2 and count > 2
        is_title_card = start - 1 in (0, *cuts) and end in cuts  # a whole shot that is a still has not stopped
        repeats = np.median(steps[start:end]) < _REPEAT_LEVELS or end - start >= min(_LONG_STILL_S * fps, count - 1)
        frozen[start:end] = repeats and (is_most or (end - start >= _MIN_FROZEN_S * fps and not is_title_card))
    return frozen


def _flickers(level: Array, fps: float) -> Iterator[tuple[int, int]]:
    """Finds stretches in which the light keeps jumping and coming back. A cut or a fade does not come back."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(level, _FLICKER_REACH, "edge"), 2 * _FLICKER_REACH + 1)
    before, after = around[:, :_FLICKER_REACH], around[:, -_FLICKER_REACH:]
    peaks = level - np.maximum(before.min(axis=1), after.min(axis=1)) > _FLICKER_LEVELS
    dips = np.minimum(before.max(axis=1), after.max(axis=1)) - level > _FLICKER_LEVELS
    bursts: list[list[tuple[int, int, bool]]] = []
    for blip in sorted((*run, is_peak) for is_peak, found in ((True, peaks), (False, dips)) for run in runs_of(found)):
        if not bursts or blip[0] - bursts[-1][-1][1] > _FLICKER_GAP_S * fps:
            bursts.append([])
        bursts[-1].append(blip)
    for burst in bursts:
        peak_count = sum(is_peak for *_, is_peak in burst)
        if max(peak_count, len(burst) - peak_count) >= _FLICKER_BLIPS:
            yield burst[0][0], burst[-1][1]


def _sound_faults(sound: SoundMeasurement | None, frames: int, fps: float) -> Iterator[Fault]:
    def frame_at(seconds: float) -> int:
        return min(frames - 1, math.floor(seconds * fps))

    if sound is None:
        yield Fault(kind="no_audio", frame=0, frames=frames)
        return
    if not sound.audible_s:
        yield Fault(kind="silent", frame=0, frames=frames)
    for dropout in sound.dropouts:
        if dropout.start_s == 0 and dropout.seconds > sound.seconds / 2:
            yield Fault(kind="silent", frame=0, frames=frame_at(dropout.seconds) + 1)
        elif dropout.start_s + dropout.seconds > sound.seconds - 0.1:  # the sound never comes back
            yield Fault(kind="silent", frame=frame_at(dropout.start_s), frames=frames - frame_at(dropout.start_s))
    if sound.first_clipped_s is not None and sound.last_clipped_s is not None:
        first = frame_at(sound.first_clipped_s)
        yield Fault(kind="clipped", frame=first, frames=frame_at(sound.last_clipped_s) - first + 1)
    if frames / fps - sound.seconds > max(_MIN_MISSING_SOUND_S, 1 / fps):
        yield Fault(kind="short_audio", frame=frame_at(sound.seconds), frames=frames - frame_at(sound.seconds))
