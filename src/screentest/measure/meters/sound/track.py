"""A soundtrack's figures, from one streaming pass. All but the checksum are blind to phase."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np

from screentest.measure.picture import Array
from screentest.measure.runs import runs_of
from screentest.media.decode import samples_of
from screentest.store.records import Record

BANDS_HZ = {"low": (0, 250), "mid": (250, 2000), "high": (2000, 6000), "air": (6000, math.inf)}
_THIRD_OCTAVES_HZ = 1000 * 2 ** ((np.arange(-13, 13) - 0.5) / 3)  # edges, for bands from 50 Hz to 12.5 kHz
_TICKS_PER_S, _TICKS_PER_BLOCK = 100, 5
_AUDIBLE_DB, _DEAD_DB, _FLOOR_DB = -60, -70, -120
_LUFS_GATE = -70  # EBU R 128
_FULL_SCALE, _MIN_CLIPPED_SHARE = 0.99, 0.001
_MIN_DROPOUT_TICKS, _ABRUPT_DB = 5, -50


class Dropout(Record):
    start_s: float
    seconds: float


class SoundMeasurement(Record):
    sample_rate: int
    channels: int
    seconds: float
    sha256: str
    rms: float
    peak: float
    loudness_lufs: float | None
    audible_s: float
    first_clipped_s: float | None
    last_clipped_s: float | None
    dropouts: list[Dropout]
    bands_db: dict[str, float]
    spectrum_db: list[float]
    """It has a level for each third of an octave."""
    momentary_lufs: list[float | None]
    """It has ten values a second."""


def decibels(power: float) -> float:
    return round(10 * math.log10(max(power, 10 ** (_FLOOR_DB / 10))), 2)


class _Loudness:
    """This is FFmpeg's EBU R 128 meter."""

    def __init__(self, first: av.AudioFrame) -> None:
        self._graph = av.filter.Graph()
        rate = first.sample_rate
        source = self._graph.add_abuffer(
            sample_rate=rate, format="fltp", layout=first.layout.name, time_base=Fraction(1, rate)
        )
        self._graph.link_nodes(
            source, self._graph.add("ebur128", "metadata=1"), self._graph.add("abuffersink")
        ).configure()
        self.integrated: float | None = None
        self.momentary: list[float | None] = []

    def add(self, frame: av.AudioFrame | None) -> None:
        self._graph.push(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                tags = getattr(self._graph.pull(), "metadata", {})
                if "lavfi.r128.I" in tags:
                    values = (float(tags[f"lavfi.r128.{name}"]) for name in "IM")
                    self.integrated, now = (round(value, 2) if value > _LUFS_GATE else None for value in values)
                    self.momentary.append(now)


class _Listening:
    def __init__(self, first: av.AudioFrame) -> None:
        self._rate, self._channels = first.sample_rate, len(first.layout.channels)
        self._tick = max(1, self._rate // _TICKS_PER_S)
        self._block = self._tick * _TICKS_PER_BLOCK
        self._loudness, self._checksum = _Loudness(first), hashlib.sha256()
        self._waiting = np.zeros((self._channels, self._block), np.float32)
        # Half-overlapped sine windows weigh every sample alike.
        self._window = np.sin(np.pi * (np.arange(2 * self._block) + 0.5) / (2 * self._block))
        self._spectrum = np.zeros(self._block + 1)
        self._ticks: list[Array] = []
        self._clipped: list[int] = []
        self._count, self._clipped_count, self._peak = 0, 0, 0.0

    def add(self, frame: av.AudioFrame) -> None:
        samples = np.nan_to_num(samples_of(frame), posinf=1, neginf=-1)
        self._checksum.update(samples.T.tobytes())
        frame.pts, frame.time_base = self._count, Fraction(1, self._rate)
        self._loudness.add(frame)
        sizes = np.abs(samples).max(axis=0)
        self._peak = max(self._peak, float(sizes.max(initial=0)))
        if len(over := np.flatnonzero(sizes >= _FULL_SCALE) + self._count):
            self._clipped = [*(self._clipped[:1] or [int(over[0])]), int(over[-1])]
            self._clipped_count += len(over)
        self._count += samples.shape[1]
        self._take(samples)

    def _take(self, samples: Array) -> None:
        self._waiting = np.hstack([self._waiting, samples])
        while self._waiting.shape[1] >= 2 * self._block:
            both, self._waiting = self._waiting[:, : 2 * self._block], self._waiting[:, self._block :]
            self._spectrum += (np.abs(np.fft.rfft(both * self._window)) ** 2).sum(axis=0)
            power = np.square(both[:, self._block :], dtype=np.float64)
            self._ticks.append(power.reshape(self._channels, _TICKS_PER_BLOCK, -1).mean(axis=(0, 2)))

    def _dropouts(self, levels_db: Array) -> Iterator[Dropout]:
        """A dropout is dead silence that cuts in on sound. A pause has room tone, or is faded into."""
        tick_s = self._tick / self._rate
        for start, end in runs_of(levels_db < _DEAD_DB):
            least = _MIN_DROPOUT_TICKS * (5 if start == 0 or end == len(levels_db) else 1)  # encoders pad the ends
            edge = levels_db[max(0, start - 5) : start] if start else levels_db[end : end + 5]
            if end - start >= least and edge.max(initial=_FLOOR_DB) > _ABRUPT_DB:
                yield Dropout(start_s=round(start * tick_s, 2), seconds=round((end - start) * tick_s, 2))

    def finish(self) -> SoundMeasurement:
        self._loudness.add(None)
        self._take(np.zeros((self._channels, 2 * self._block), np.float32))
        ticks = np.concatenate(self._ticks)
        mean_power = float(ticks.sum()) * self._tick / self._count
        levels_db = 10 * np.log10(ticks[: math.ceil(self._count / self._tick)] + 1e-20)
        hertz = np.fft.rfftfreq(2 * self._block, 1 / self._rate)
        powers = self._spectrum * mean_power / (self._spectrum.sum() or 1)

        def band_db(low: float, high: float) -> float:
            return decibels(powers[(low <= hertz) & (hertz < high)].sum())

        is_clipped = self._clipped_count > _MIN_CLIPPED_SHARE * self._count
        return SoundMeasurement(
            sample_rate=self._rate,
            channels=self._channels,
            seconds=round(self._count / self._rate, 4),
            sha256=self._checksum.hexdigest(),
            rms=math.sqrt(mean_power),
            peak=self._peak,
            loudness_lufs=self._loudness.integrated,
            audible_s=round(np.count_nonzero(levels_db > _AUDIBLE_DB) * self._tick / self._rate, 2),
            first_clipped_s=self._clipped[0] / self._rate if is_clipped else None,
            last_clipped_s=self._clipped[-1] / self._rate if is_clipped else None,
            dropouts=list(self._dropouts(levels_db)),
            bands_db={name: band_db(*edges) for name, edges in BANDS_HZ.items()},
            spectrum_db=list(map(band_db, _THIRD_OCTAVES_HZ[:-1], _THIRD_OCTAVES_HZ[1:])),
            momentary_lufs=self._loudness.momentary,
        )


def measure_sound(frames: Iterable[av.AudioFrame]) -> SoundMeasurement | None:
    meter = None
    for frame in frames:
        meter = meter or _Listening(frame)
        meter.add(frame)
    return meter.finish() if meter else None
