"""Measures one clip or two. Each is decoded once, in a thread of its own, and never held whole."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import zip_longest
from queue import Empty, Queue
from threading import Event

import cv2

from screentest.measure.distance import DistanceMeter
from screentest.measure.picture import Picture, pictures
from screentest.measure.records import ClipMeasurement, PairMeasurement
from screentest.measure.sound import measure_sound
from screentest.media.decode import Clip, frame_rate, frames, sound

_FRAMES_AHEAD = 2
_PICTURE_FIGURES = ("psnr_db", "ssim", "mean_abs_diff", "pct_over_8")

cv2.setNumThreads(1)  # the work is split by clip, and OpenCV's own threads would only spin


class _Reading:
    """A clip being measured in the background, whose pictures can be looked at as they pass."""

    def __init__(self, clip: Clip, stack: ExitStack) -> None:
        self._passing: Queue[Picture | None] = Queue(_FRAMES_AHEAD)
        self._abandoned = Event()
        self._result = stack.enter_context(ThreadPoolExecutor(1)).submit(self._measure, clip)
        stack.callback(self._abandon)

    def _measure(self, clip: Clip) -> ClipMeasurement | None:
        try:
            count = 0
            for picture in pictures(frames(clip)):
                self._passing.put(picture)
                if self._abandoned.is_set():
                    return None
                count += 1
        finally:
            self._passing.put(None)
        height, width = picture.luma.shape
        audio = measure_sound(sound(clip))
        return ClipMeasurement(frames=count, width=width, height=height, fps=float(frame_rate(clip)), audio=audio)

    def _abandon(self) -> None:
        self._abandoned.set()
        while not self._result.done():
            try:
                self._passing.get(timeout=0.01)
            except Empty:
                continue

    def pictures(self) -> Iterator[Picture]:
        while picture := self._passing.get():
            yield picture

    def result(self) -> ClipMeasurement:
        result = self._result.result()
        assert result
        return result


def measure_clip(clip: Clip) -> ClipMeasurement:
    with ExitStack() as stack:
        reading = _Reading(clip, stack)
        for _ in reading.pictures():
            pass
        return reading.result()


def _mismatch(a: ClipMeasurement, b: ClipMeasurement) -> str | None:
    differences = [
        f"size ({a.width}x{a.height} and {b.width}x{b.height})" * ((a.width, a.height) != (b.width, b.height)),
        f"length ({a.frames} and {b.frames} frames)" * (a.frames != b.frames),
        f"rate ({a.fps:g} and {b.fps:g} frames a second)" * (not math.isclose(a.fps, b.fps, rel_tol=0.002)),
    ]
    return "the clips differ in " + " and ".join(filter(None, differences)) if any(differences) else None


def _pair(a: ClipMeasurement, b: ClipMeasurement, distance: DistanceMeter) -> PairMeasurement:
    figures: dict[str, object] = {"video_identical": False}
    if mismatch := _mismatch(a, b):
        absent = dict.fromkeys(_PICTURE_FIGURES, mismatch)
    else:
        figures = {
            **distance.figures(),
            "video_identical": distance.identical,
            "per_frame": distance.per_frame,
        }
        reasons = {
            "psnr_db": "the luma is identical, so PSNR is infinite",
            "ssim": "the picture is too small",
        }
        absent = {name: reason for name, reason in reasons.items() if figures[name] is None}
    figures["audio_identical"] = a.audio == b.audio if a.audio or b.audio else None
    if a.audio and b.audio and a.audio.rms:
        figures["audio_rms_ratio"] = round(b.audio.rms / a.audio.rms, 4)
    elif a.audio or b.audio:
        lacking = "the variant has no sound" if not b.audio else "the baseline has no sound"
        absent["audio_rms_ratio"] = "the baseline is silent" if a.audio and b.audio else lacking
    else:
        absent |= dict.fromkeys(("audio_identical", "audio_rms_ratio"), "neither clip has sound")
    return PairMeasurement.model_validate({**figures, "absent": absent})


def measure_pair(baseline: Clip, variant: Clip) -> tuple[ClipMeasurement, ClipMeasurement, PairMeasurement]:
    distance = DistanceMeter()
    with ExitStack() as stack:
        readings = _Reading(baseline, stack), _Reading(variant, stack)
        for ours, theirs in zip_longest(*(reading.pictures() for reading in readings)):
            if ours and theirs and ours.luma.shape == theirs.luma.shape:
                distance.add(ours, theirs)
        a, b = (reading.result() for reading in readings)
    return a, b, _pair(a, b, distance)
