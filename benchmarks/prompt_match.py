"""Whether real clips match their own prompts better than each other's, and how much another take differs.

    python -m benchmarks.prompt_match SHARED

Needs the perception extra.
"""

import sys
from pathlib import Path

import numpy as np

from screentest.measure.measurer import measure_clip
from screentest.measure.meter import Bench, MeasuredRender, Subject
from screentest.measure.meters.prompt_match import MATCHER, parts_of, sampled_pictures
from screentest.measure.meters.shape import ShapeMeter
from screentest.measure.registry import Registry
from screentest.media.decode import Clip

RETAKEN = ["h3_chef", "h3_fly_tying", "h3_mirror", "h3_offscreen", "h3_singer", "h3_tortilla"]
NAMES = [*RETAKEN, "h3_lake_sunrise", "h3_lake_dusk", "wan21_ball_drop", "wan21_robot_pour", "wan21_tank_block"]
NAMES += ["wan21_tank_lightball", "wan21_tank_steelball"]


def main(shared: Path) -> None:
    bench, paths = Bench(), {path.stem: path for path in shared.rglob("*.mp4")}
    matcher, prompts, pictures = bench.models[MATCHER], [], []
    for name in [*NAMES, *(f"{name}.ema8_sage" for name in RETAKEN)]:
        measure_clip(Registry([ShapeMeter()]), render := MeasuredRender(Subject(clip=Clip.of(paths[name])), bench))
        pictures.append(matcher.of_pictures(list(sampled_pictures(render))).mean(axis=0))
        prompts.append(render.prompt or "")
    for method, cut in ("In parts", lambda text: parts_of(text, matcher.fits)), ("Cut off", lambda text: [text]):
        texts = [np.mean([*map(matcher.of_text, cut(prompt))], axis=0) for prompt in prompts[: len(NAMES)]]
        match, retaken = np.split(np.array(pictures) @ np.array(texts).T, [len(NAMES)])
        own, others = match.diagonal(), match[~np.eye(len(NAMES), dtype=bool)]
        for what, axis in ("A clip's best prompt", 1), ("A prompt's best clip", 0):
            wrong = {NAMES[at]: NAMES[best] for at, best in enumerate(match.argmax(axis)) if best != at}
            print(f"{method}. {what} is its own for {len(NAMES) - len(wrong)} of {len(NAMES)}.", wrong)
        print(f"  Own: {own.min():.3f} to {own.max():.3f}. Others: median {np.median(others):.3f}.")
        print("  Another take differs by:", (retaken.diagonal() - own[: len(RETAKEN)]).round(3))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
