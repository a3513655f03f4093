"""Whether image features see broken shapes. No meter does this, since it adds nothing to the base ones.

    python -m benchmarks.shapes SHARED CACHE.json

Things that melt do not stay what they were. So each patch is matched anywhere in the picture an eighth of a second
later, at four moments. Each scene is judged by a threshold from the other scenes' harmless pairs.

Needs the perception extra. Each clip's figure is kept in the cache, so a second run takes seconds.
"""

import json
import math
import sys
from pathlib import Path
from statistics import fmean

import cv2
from av.video.reformatter import VideoReformatter

from screentest.measure.models import FEATURES, Models, SeesPatches
from screentest.measure.picture import Array, rgb_of
from screentest.media.decode import Clip, frames, timing
from screentest.settings import Settings

MOMENTS, MOMENT_S, PATCHES = 4, 1 / 8, 336
FLOOR = 0.01  # it keeps the ratio of two still clips near 1
MARGIN = 1.25  # over the largest harmless rise
UNSEEN = ["h3_clockfox_t2v.turbo", "h3_lake_dusk.rtx4090", "hy_horses.teacache", "hy_horses.pab", "hy_zebra.teacache"]
UNSEEN += ["hy_zebra.pab", "hy_frisbee.teacache"]


def patches(rgb: Array, features: SeesPatches) -> Array:
    height, width = rgb.shape[:2]
    size = [round(side * math.sqrt(PATCHES / (width * height))) * features.patch for side in (width, height)]
    found = features([cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)])
    return found.reshape(-1, found.shape[-1])


def change_in(clip: Clip, features: SeesPatches) -> float:
    gap, converter = max(1, round(timing(clip)[0] * MOMENT_S)), VideoReformatter()
    length = sum(1 for _ in frames(clip))
    starts = [math.ceil((part + 0.5) * (length - gap) / MOMENTS - 0.5) for part in range(MOMENTS)]
    wanted = ((at, frame) for at, frame in enumerate(frames(clip)) if at in starts or at - gap in starts)
    seen = {at: patches(rgb_of(frame, converter), features) for at, frame in wanted}
    return FLOOR + fmean(1 - float((seen[at] @ seen[at + gap].T).max(axis=1).mean()) for at in starts)


def main(shared: Path, cache: Path) -> None:
    paths, models = {path.name: path for path in shared.rglob("*.mp4")}, Models(Settings())
    known = json.loads(cache.read_text()) if cache.exists() else {}

    def change(name: str) -> float:
        if name not in known:
            known[name] = change_in(Clip.of(paths[name]), models[FEATURES])
            cache.write_text(json.dumps(known))
        return known[name]

    def rise(variant: str) -> float:
        return math.log(change(variant) / change(f"{scene(variant)}.mp4"))

    def scene(variant: str) -> str:
        return variant.partition(".")[0]

    truth = json.loads((shared / "real/harm/truth.json").read_text())
    harmless = {pair["variant"] for pair in truth["pairs"] if not pair["harm"]}
    harmless |= {variant for arm in truth["study"] if not arm["harm"] for _, variant in arm["pairs"]}
    groups = {
        "Harmless": sorted(harmless),
        "Broken shapes": [pair["variant"] for pair in truth["pairs"] if "shapes" in pair["kinds"]],
        "Unlabelled speed-ups, in other scenes": [f"{name}.mp4" for name in UNSEEN],
    }
    for group, variants in groups.items():
        limits = [MARGIN * max(rise(other) for other in harmless if scene(other) != scene(each)) for each in variants]
        flagged = sum(rise(each) >= limit for each, limit in zip(variants, limits, strict=True))
        print(f"{group}: {flagged} of {len(variants)} flagged", {each: round(rise(each), 2) for each in variants})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
