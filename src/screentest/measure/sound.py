"""A soundtrack's figures."""

import hashlib
import math
from collections.abc import Iterable

import av
import numpy as np

from screentest.measure.records import SoundMeasurement
from screentest.media.decode import samples_of


def measure_sound(frames: Iterable[av.AudioFrame]) -> SoundMeasurement | None:
    checksum, energy, count, rate, channels = hashlib.sha256(), 0.0, 0, 0, 0
    for frame in frames:
        samples = samples_of(frame)
        rate, channels = frame.sample_rate, len(samples)
        checksum.update(samples.T.tobytes())
        energy += float(np.square(samples, dtype=np.float64).sum())
        count += samples.shape[1]
    if not count:
        return None
    rms = math.sqrt(energy / count / channels)
    return SoundMeasurement(
        sample_rate=rate,
        channels=channels,
        seconds=round(count / rate, 4),
        rms=rms,
        sha256=checksum.hexdigest(),
    )
