"""What is shown in place of a picture for a clip that is only sound."""

from collections.abc import Iterator

import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from screentest.media.decode import SOUND_RATE, Clip, frames, samples_of, sound, timing
from screentest.media.encode import Pixels

WIDTH, HEIGHT = 560, 180
_RATE, _STEP = 16_000, 16  # samples a second, and in one step of the outline
_MARGIN = 8
_GROUND, _AXIS, _WAVE, _PLAYED, _PLAYHEAD = (
    (20, 23, 28),
    (70, 76, 86),
    (120, 130, 145),
    (214, 222, 233),
    (255, 255, 255),
)


def _outline(clip: Clip) -> NDArray[np.float32]:
    """Returns the peak of each step."""
    peaks, waiting = [], np.zeros(0, np.float32)
    for frame in sound(clip, _RATE, "stereo"):
        waiting = np.concatenate([waiting, np.abs(np.nan_to_num(samples_of(frame))).max(axis=0)])
        whole, waiting = np.split(waiting, [len(waiting) // _STEP * _STEP])
        peaks.append(whole.reshape(-1, _STEP).max(axis=1))
    return np.concatenate([*peaks, [waiting.max(initial=0)]])


def _drawn(peaks: NDArray[np.float32], colour: tuple[int, int, int]) -> Pixels:
    """The scale is the same for every clip, so that a quieter one looks it. The root keeps faint sound in view."""
    picture, middle = np.full((HEIGHT, WIDTH, 3), _GROUND, np.uint8), HEIGHT // 2
    picture[middle, _MARGIN:-_MARGIN] = _AXIS
    reach = np.sqrt(peaks.clip(0, 1)) * (middle - _MARGIN)
    picture[:, _MARGIN:-_MARGIN][np.abs(np.arange(HEIGHT) - middle)[:, None] < reach] = colour
    return picture


def _waveform(clip: Clip) -> Iterator[Pixels]:
    outline, columns, count = _outline(clip), WIDTH - 2 * _MARGIN, timing(clip)[1]
    peaks = np.maximum.reduceat(outline, np.arange(columns) * len(outline) // columns)
    ahead, played, seconds = _drawn(peaks, _WAVE), _drawn(peaks, _PLAYED), len(outline) * _STEP / _RATE
    for index in range(count):
        at = _MARGIN + round(columns * min(1, float(index / SOUND_RATE) / seconds))
        picture = np.hstack([played[:, :at], ahead[:, at:]])
        picture[:, at : at + 2] = _PLAYHEAD
        clock = f"{float(index / SOUND_RATE):.1f} of {seconds:.1f} s"
        cv2.putText(picture, clock, (WIDTH - 140, HEIGHT - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.42, _PLAYED, 1, cv2.LINE_AA)
        yield picture


def shown_pictures(clip: Clip) -> Iterator[Pixels]:
    """A clip's own pictures in RGB, or else its waveform with a playhead."""
    if not clip.has_picture:
        return _waveform(clip)
    converter = VideoReformatter()  # setting one up costs ten times what a small frame does
    return (np.asarray(converter.reformat(frame, format="rgb24").to_ndarray(), np.uint8) for frame in frames(clip))
