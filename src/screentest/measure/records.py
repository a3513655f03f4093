"""What measuring gives. A figure that could not be measured is None, and `absent` says why."""

from screentest.store.records import Record, Versioned

# Raise this whenever a figure could come out differently: cached measurements are kept by it.
METRIC_VERSION = 1


class SoundMeasurement(Record):
    sample_rate: int
    channels: int
    seconds: float
    rms: float
    sha256: str


class ClipMeasurement(Versioned):
    frames: int
    width: int
    height: int
    fps: float
    audio: SoundMeasurement | None


class FrameDistances(Record):
    psnr_db: list[float | None] = []
    ssim: list[float | None] = []
    mean_abs_diff: list[float] = []
    pct_over_8: list[float] = []


class PairMeasurement(Versioned):
    video_identical: bool
    audio_identical: bool | None
    psnr_db: float | None = None
    ssim: float | None = None
    mean_abs_diff: float | None = None
    pct_over_8: float | None = None
    audio_rms_ratio: float | None = None
    per_frame: FrameDistances = FrameDistances()
    absent: dict[str, str] = {}

    @property
    def identical(self) -> bool:
        return self.video_identical and self.audio_identical is not False
