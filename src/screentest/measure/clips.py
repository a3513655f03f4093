"""Measures one clip or two. Each is decoded once, in a thread of its own, and never held whole."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import zip_longest
from queue import Empty, Queue
from threading import Event

import cv2

from screentest.measure.distance import DistanceMeter
from screentest.measure.faults import FaultFinder, sound_faults
from screentest.measure.look import LookMeter
from screentest.measure.pair import compare_measured
from screentest.measure.picture import Picture, pictures
from screentest.measure.popping.detector import PopDetector
from screentest.measure.records import ClipMeasurement, PairMeasurement
from screentest.measure.sound import measure_sound
from screentest.media.decode import Clip, frame_rate, frames, sound

_FRAMES_AHEAD = 3

cv2.setNumThreads(1)  # the work is split by clip, and OpenCV's own threads would only spin


class _Reading:
    """A clip being measured in the background, whose pictures can be looked at as they pass."""

    def __init__(self, clip: Clip, stack: ExitStack, known: ClipMeasurement | None = None) -> None:
        self._known = known
        self._passing: Queue[Picture | None] = Queue(_FRAMES_AHEAD)
        self._abandoned = Event()
        self._result = stack.enter_context(ThreadPoolExecutor(1)).submit(self._measure, clip)
        stack.callback(self._abandon)

    def _measure(self, clip: Clip) -> ClipMeasurement | None:
        pops, faults, look = PopDetector(), FaultFinder(), LookMeter()
        count = 0
        try:
            for picture in pictures(frames(clip)):
                self._passing.put(picture)
                if self._abandoned.is_set():
                    return None
                if not self._known:
                    pops.add(picture.small)
                    faults.add(picture)
                    look.add(picture)
                count += 1
        finally:
            self._passing.put(None)
        if self._known:
            return self._known
        height, width = picture.luma.shape
        fps, audio = float(frame_rate(clip)), measure_sound(sound(clip))
        return ClipMeasurement(
            frames=count,
            width=width,
            height=height,
            fps=fps,
            popping=pops.finish((width, height)),
            faults=[*faults.faults(fps, pops.cuts), *sound_faults(audio, count, fps)],
            cuts=pops.cuts,
            look=look.look(),
            audio=audio,
        )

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


def measure_pair(
    baseline: Clip, variant: Clip, known: Sequence[ClipMeasurement | None] = (None, None)
) -> tuple[ClipMeasurement, ClipMeasurement, PairMeasurement]:
    """A clip whose own measurement is `known` is only decoded."""
    distance = DistanceMeter()
    with ExitStack() as stack:
        readings = _Reading(baseline, stack, known[0]), _Reading(variant, stack, known[1])
        for ours, theirs in zip_longest(*(reading.pictures() for reading in readings)):
            if ours and theirs and ours.luma.shape == theirs.luma.shape:
                distance.add(ours, theirs)
        a, b = (reading.result() for reading in readings)
    return a, b, compare_measured(a, b, distance)
