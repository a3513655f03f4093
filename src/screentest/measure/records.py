"""What measuring gives. A figure that could not be measured is None, and `absent` says why."""

from typing import Literal

from screentest.store.records import Record, Versioned

# Raise this whenever a figure could come out differently: cached measurements are kept by it.
METRIC_VERSION = 3

FaultKind = Literal["black", "frozen", "collapsed", "flicker", "silent", "clipped", "no_audio", "short_audio"]
Reading = Literal["identical", "the same take", "drifted", "another take"]


class Pop(Record):
    frame: int
    box: tuple[int, int, int, int]
    kind: Literal["appear", "vanish"]
    score: float
    before_frame: int
    after_frame: int
    severity: float


class Popping(Record):
    count: int | None = None
    severity: float | None = None
    events: list[Pop] = []
    absent: str | None = None


class Fault(Record):
    kind: FaultKind
    frame: int
    frames: int


class Look(Record):
    """Means over the clip. Colour is in CIELAB."""

    lightness: float
    green_red: float
    blue_yellow: float
    contrast: float
    sharpness: float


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
    """By third of an octave."""
    momentary_lufs: list[float | None]
    """Ten a second."""


class ClipMeasurement(Versioned):
    frames: int
    width: int
    height: int
    fps: float
    popping: Popping
    faults: list[Fault]
    cuts: list[int]
    look: Look
    audio: SoundMeasurement | None

    def share_of(self, *kinds: str) -> float:
        return sum(fault.frames for fault in self.faults if fault.kind in kinds) / self.frames


class FrameDistances(Record):
    psnr_db: list[float | None] = []
    ssim: list[float | None] = []
    mean_abs_diff: list[float] = []
    pct_over_8: list[float] = []
    likeness: list[float] = []


class Drift(Record):
    """Likeness in the first and last quarters, and the frame from which the takes stay apart."""

    start: float
    end: float
    parts_at_frame: int | None


class Shifts(Record):
    """The variant's look against the baseline's."""

    lightness: float
    green_red: float
    blue_yellow: float
    contrast_ratio: float | None
    sharpness_ratio: float | None


class PairMeasurement(Versioned):
    video_identical: bool
    audio_identical: bool | None
    reading: Reading | None = None
    psnr_db: float | None = None
    ssim: float | None = None
    mean_abs_diff: float | None = None
    pct_over_8: float | None = None
    drift: Drift | None = None
    shifts: Shifts
    audio_rms_ratio: float | None = None
    loudness_change_lu: float | None = None
    band_changes_db: dict[str, float] | None = None
    spectral_distance_db: float | None = None
    findings: list[str] = []
    """What stands out, in words."""
    per_frame: FrameDistances = FrameDistances()
    absent: dict[str, str] = {}

    @property
    def identical(self) -> bool:
        return self.video_identical and self.audio_identical is not False
