"""Feeds meters the frames of one clip or two. Each is decoded once, in a thread of its own, and never held whole."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import zip_longest
from queue import Empty, Queue
from threading import Event
from typing import Any

import cv2

from screentest.measure.meter import ClipMeter, MeasuredRender, PairMeter
from screentest.measure.picture import Picture, pictures
from screentest.media.decode import frames

_FRAMES_AHEAD = 3

cv2.setNumThreads(1)  # the work is split by clip, and OpenCV's own threads would only spin


class Feed:
    """A clip being measured in the background, whose pictures can be looked at as they pass."""

    def __init__(self, render: MeasuredRender, meters: Sequence[ClipMeter[Any]]) -> None:
        self._render, self._meters = render, meters
        self._passing: Queue[Picture | None] = Queue(_FRAMES_AHEAD)
        self._abandoned = Event()

    def _measure(self) -> None:
        try:
            for picture in pictures(frames(self._render.clip)):
                self._passing.put(picture)
                if self._abandoned.is_set():
                    return
                for meter in self._meters:
                    meter.add(picture)
        finally:
            self._passing.put(None)
        for meter in self._meters:
            self._render.results[meter.name] = meter.finish(self._render)

    def start(self, stack: ExitStack) -> Iterator[Picture]:
        self._done = stack.enter_context(ThreadPoolExecutor(1)).submit(self._measure)
        stack.callback(self._abandon)
        return iter(self._passing.get, None)

    def _abandon(self) -> None:
        self._abandoned.set()
        while not self._done.done():
            with suppress(Empty):
                self._passing.get(timeout=0.01)

    def wait(self) -> None:
        self._done.result()


def decode(feeds: Sequence[Feed], pair_meters: Sequence[PairMeter[Any]] = ()) -> None:
    """Leaves each clip meter's result with its render. The pair meters are fed, but not finished."""
    with ExitStack() as stack:
        for row in zip_longest(*(feed.start(stack) for feed in feeds)):
            if all(row) and row[0].luma.shape == row[-1].luma.shape:
                for meter in pair_meters:
                    meter.add(*row)
        for feed in feeds:
            feed.wait()
