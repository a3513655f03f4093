"""How large a clip may be. A few bytes can declare gigabytes of pixels or days of frames."""

from pathlib import Path

from screentest.errors import BadInput

MAX_PIXELS, MAX_SIDE = 40_000_000, 16_384  # 8K fits
MAX_FRAMES, MAX_HOURS = 100_000, 2
# An animation repeats a picture at no cost in bytes, so it is allowed less: seven minutes of full HD.
MAX_ANIMATION_FRAMES, MAX_ANIMATION_PIXELS = 10_000, 21_000_000_000
SAMPLE_RATES = range(1_000, 768_001)


class TooLarge(BadInput):
    def __init__(self, path: Path, has: str, limit: str, advice: str) -> None:
        super().__init__(f"{path}: it has {has}, and the limit is {limit}. {advice}.")


def too_many_pixels(path: Path, has: str = "too large a picture") -> TooLarge:
    return TooLarge(path, has, f"{MAX_PIXELS:,} pixels a frame, and {MAX_SIDE:,} a side", "Scale it down")


def check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise too_many_pixels(path, f"a picture of {width}x{height}")


def check_frames(path: Path, frames: int) -> None:
    if frames > MAX_FRAMES:
        raise TooLarge(path, f"{frames:,} frames or more", f"{MAX_FRAMES:,} frames", "Cut it shorter")


def check_seconds(path: Path, seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise TooLarge(path, f"a length of {seconds:,.0f} s or more", f"{MAX_HOURS} hours", "Cut it shorter")


def check_animation(path: Path, frames: int, width: int, height: int) -> None:
    most = min(MAX_ANIMATION_FRAMES, MAX_ANIMATION_PIXELS // max(1, width * height))
    if frames > most:
        limit = f"{most:,} frames for an animation of {width}x{height}"
        raise TooLarge(path, f"{frames:,} frames", limit, "Cut it shorter, or save it as a video")


def check_sample_rate(path: Path, rate: int) -> None:
    if rate not in SAMPLE_RATES:
        limit = f"from {SAMPLE_RATES[0]:,} to {SAMPLE_RATES[-1]:,}"
        raise TooLarge(path, f"{rate:,} samples a second", limit, "Resample it")
