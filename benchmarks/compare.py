"""The whole `compare --json` process beside FFmpeg's psnr and ssim, and its memory on a clip ten times as long.

    .venv/bin/python -m benchmarks.compare BASELINE VARIANT

Needs `ffmpeg` on the PATH. The first 124 frames of each clip are used, as they are encoded.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import SCREENTEST, cost, side_by_side

FRAMES = 124
FFMPEG = ["ffmpeg", "-v", "error", "-nostdin"]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        short, long = ([Path(name, f"{length}-{arm}.mp4") for arm in "ab"] for length in ("short", "long"))
        for source, once, ten_times in zip(sys.argv[1:], short, long, strict=True):
            subprocess.run([*FFMPEG, "-i", source, "-frames:v", str(FRAMES), "-c", "copy", once], check=True)
            subprocess.run([*FFMPEG, "-stream_loop", "9", "-i", once, "-c", "copy", ten_times], check=True)
        filters = "[0:v]split[a][c];[1:v]split[b][d];[a][b]psnr;[c][d]ssim"
        ffmpeg = [*FFMPEG, "-i", short[0], "-i", short[1], "-lavfi", filters, "-an", "-f", "null", "-"]
        ours, theirs = side_by_side([*SCREENTEST, "compare", "--json", *short], ffmpeg, cwd=Path(name))
        longer = cost([*SCREENTEST, "compare", "--json", *long], cwd=Path(name))
    print(f"CPU: {ours.cpu_s:.2f} s, {ours.cpu_s / theirs.cpu_s:.2f} times FFmpeg's {theirs.cpu_s:.2f} s")
    print(f"wall: {ours.wall_s:.2f} s, on {ours.cpu_s / ours.wall_s:.2f} cores")
    print(f"memory: {ours.peak_mb:.0f} MB, and {longer.peak_mb / ours.peak_mb:.3f} times that at ten times the length")


if __name__ == "__main__":
    main()
