"""The metrics that a claim can name, and how a pair's difference in each is read."""

from dataclasses import dataclass
from typing import Literal

FAULTS = ("black", "frozen", "collapsed", "flicker", "silent", "clipped", "no_audio", "short_audio")
CAPTURED = "capture."


@dataclass(frozen=True)
class Metric:
    words: str
    worse: Literal["higher", "lower", "either"] = "higher"
    is_ratio: bool = False
    """Compared as a log ratio, with a margin that is a share: 0.05 is 5%."""
    of_twins: float | None = None
    """For a figure of the pair, not of each clip: its value for two equal clips, from which the difference counts."""
    is_share: bool = False

    @property
    def is_distance(self) -> bool:
        return self in _DISTANCES.values()


_DISTANCES = {
    "ssim": Metric("SSIM", "lower", of_twins=1, is_share=True),
    "mean_abs_diff": Metric("mean difference", of_twins=0),
    "pct_over_8": Metric("percentage of pixels off by over 8", of_twins=0),
    "spectral_distance_db": Metric("spectral distance in dB", of_twins=0),
}
METRICS = {
    "popping.count": Metric("pop count"),
    "popping.severity": Metric("pop severity"),
    **{kind: Metric(f"{kind.replace('_', '-')} share of the clip", is_share=True) for kind in FAULTS},
    "time.total_s": Metric("job time", is_ratio=True),
    "time.sampling_s": Metric("sampling time", is_ratio=True),
    "time.step_s": Metric("step time", is_ratio=True),
    "vram.peak_gib": Metric("peak VRAM in GiB"),
    "vram.torch_gib": Metric("peak of torch's VRAM in GiB"),
    "look.lightness": Metric("lightness", "either"),
    "look.contrast": Metric("contrast", "lower", is_ratio=True),
    "look.sharpness": Metric("sharpness", "lower", is_ratio=True),
    "adherence.share": Metric("share of frames with the expected count", "lower", is_share=True),
    "adherence.changes": Metric("number of changes of count"),
    "votes.preference": Metric("score in blind votes", "lower", of_twins=0, is_share=True),
    "votes.pops": Metric("count of confirmed pops"),
    "audio_rms_ratio": Metric("audio RMS", "either", of_twins=1, is_share=True),
    "loudness_change_lu": Metric("loudness in LU", "either", of_twins=0),
    **_DISTANCES,
}


def metric_named(name: str) -> Metric:
    return Metric(name.removeprefix(CAPTURED), "either") if name.startswith(CAPTURED) else METRICS[name]
