"""Plants harm in clips that nothing was tuned on, by recipes that nothing was tuned on, and counts what is named.

    .venv/bin/python -m benchmarks.harm.planted SHARED WORK

SHARED holds `clips-2/`. Needs `ffmpeg` on the PATH. A case is right when it is flagged and its kind is named with at
most two others, or when it is harmless and not flagged.
"""

import subprocess
import sys
from itertools import cycle
from pathlib import Path

from benchmarks.harm.fit import harm_in, measured

PICTURE = [
    ("blur", "scale=iw/3:-2,scale=640:360:flags=bilinear"),
    ("blur", "gblur=sigma=2.5:enable='between(t,1.5,2.5)'"),
    ("noise", "noise=c0s=14:c0f=t"),
    ("noise", "noise=alls=25:allf=t:enable='gte(t,3)'"),
    ("shimmer", "split=3[a][b][c];[b]scale=40:24,lutyuv=128:128:128,noise=c0s=4:c0f=t,scale=640:360[x];"
     "[c]scale=40:24,lutyuv=128:128:128,noise=c0s=4:c0f=t:c0_seed=7,scale=640:360[y];[a][x][y]displace"),
    ("lost_motion", "setpts=3*PTS,framerate=24:scene=100"),
    ("lost_motion", "trim=end=2,tpad=stop_mode=clone:stop_duration=2"),
    ("judder", "fps=12,fps=24"),
    ("judder", "shuffleframes=0 0 0 0:enable='gte(t,2)'"),
    ("flash", "eq=brightness=-0.2:enable='eq(n,60)'"),
    ("flash", "eq=brightness=0.15:enable='lt(n,2)'"),
    ("colour", "eq=saturation=1.8:contrast=1.2"),
    ("colour", "colorchannelmixer=bb=0.75:enable='gte(t,2)'"),
    ("seams", "drawgrid=w=213:h=180:t=1:c=white@0.2"),
    ("seams", "drawbox=x=160:w=160:y=0:h=ih:t=fill:c=black@0.1,drawbox=x=480:w=160:y=0:h=ih:t=fill:c=black@0.1"),
    (None, "hflip"),
    (None, "reverse"),
    (None, "scale=864:486"),
    (None, "crop=iw*0.85:ih*0.85:0:0,scale=640:360:flags=lanczos"),
    (None, "eq=contrast=1.04:saturation=1.06"),
]  # fmt: skip
SOUND = [
    ("sound_level", "volume=0.5"),
    ("sound_level", "volume=0.1:enable='between(t,1,2.5)'"),
    ("sound_offset", "atrim=start=0.15,asetpts=PTS-STARTPTS,apad"),
    ("clicks", "aeval='val(ch)+0.3*eq(mod(n,20011),0)':c=same"),
    (None, "volume=1.2,lowpass=14000"),
]
SCENES_EACH = 3


def encoded(source: Path, target: Path, crf: int, *filters: str) -> Path:
    options = ["-t", "4", "-c:v", "libx264", "-preset", "veryfast", "-crf", str(crf), "-pix_fmt", "yuv420p"]
    if not target.exists():
        subprocess.run(
            ["ffmpeg", "-v", "error", "-nostdin", "-i", source, *filters, *options, "-b:a", "192k", target], check=True
        )
    return target


def main(shared: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    sources = sorted((shared / "clips-2").glob("*.mp4"))
    baselines = [encoded(path, work / path.name, 14, "-vf", "scale=640:360,fps=24") for path in sources]
    with_sound = [path for path in baselines if path.name.startswith(("h3_", "ltx_"))]
    tally: dict[str, list[bool]] = {"harmed": [], "harmless": []}
    for flag, recipes, scenes in ("-vf", PICTURE, cycle(baselines)), ("-af", SOUND, cycle(with_sound)):
        for number, (kind, recipe) in enumerate(recipes):
            for baseline in (next(scenes) for _ in range(SCENES_EACH)):
                variant = encoded(baseline, baseline.with_suffix(f".{flag[1:]}{number}.mp4"), 17, flag, recipe)
                harm = harm_in(measured(work / "store", baseline, variant))
                named = [finding.kind for finding in harm.findings]
                is_right = kind in named and len(named) <= 3 if kind else not named
                tally["harmed" if kind else "harmless"].append(is_right)
                print(
                    "right" if is_right else "WRONG", kind, variant.name, dict(list(harm.kinds.items())[:4]), flush=True
                )
    print({group: f"{sum(right)} of {len(right)} right" for group, right in tally.items()})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
