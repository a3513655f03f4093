"""Plays a clip's sound to a speech model, in passages that it can take."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from screentest.measure.flow import Array
from screentest.measure.meter import MeasuredRender
from screentest.measure.meters.speech.record import RATE, Passage, Transcript
from screentest.measure.models import Model
from screentest.media.decode import Clip, samples_of, sound

_LONGEST, _EARLIEST_END, _PAUSE = 30 * RATE, 20 * RATE, RATE // 5
_AUDIBLE = 10 ** (-60 / 20)


class Hears(Protocol):
    def __call__(self, samples: Array, start_s: float) -> Passage: ...


SPEECH: Model[Hears] = Model(
    "speech model", "speech_model", "openai/whisper-small", "screentest.measure.networks.whisper:Whisper"
)


def _passages(clip: Clip) -> Iterator[Array]:
    """A long track is cut where it is quietest, so that no word is split."""
    waiting = np.zeros(0, np.float32)
    for frame in sound(clip, RATE, "mono"):
        waiting = np.concatenate([waiting, np.nan_to_num(samples_of(frame)[0], posinf=0, neginf=0)])
        while len(waiting) > _LONGEST:
            quietest = int(np.abs(waiting[_EARLIEST_END:_LONGEST]).reshape(-1, _PAUSE).sum(axis=1).argmin())
            passage, waiting = np.split(waiting, [_EARLIEST_END + quietest * _PAUSE + _PAUSE // 2])
            yield passage
    yield waiting


def transcript_of(render: MeasuredRender) -> Transcript:
    """Silence loads no model, which would only invent words for it."""
    start, passages = 0, []
    for samples in _passages(render.clip):
        if np.abs(samples).max(initial=0) > _AUDIBLE:
            passages.append(render.bench.models[SPEECH](samples, start / RATE))
        start += len(samples)
    return Transcript(passages=passages)
