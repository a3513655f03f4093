"""Speech on real clips: other takes of the same words, the same clips reversed, and clips in which nobody speaks.

    python -m benchmarks.speech SHARED STORE

Needs the perception extra, and `ffmpeg` on the PATH. Transcripts are kept in STORE, so a second run takes seconds.
"""

import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from statistics import fmean

from screentest.measure.measurer import content_id, perceive_clip
from screentest.measure.meter import Bench, MeasuredRender, Subject
from screentest.measure.meters.speech import SpeechMeter
from screentest.measure.meters.speech.loss import harm_between, loss_of_text, speech_in
from screentest.measure.registry import Registry
from screentest.media.decode import Clip
from screentest.settings import settings_from
from screentest.store.store import Store

SCRIPTED = ["h3_chef", "h3_tortilla", "h3_singer", "h3_offscreen", "h3_mirror"]
TALKING = [*SCRIPTED, "h3_talking_head", "h3_anime", "h3_race", "h3_scifi"]
TALKING += ["ltx_kitchen", "ltx_couple", "ltx_presenter", "ltx_butterfly_shirt"]
WORDLESS = ["ltx_guitar", "ltx_trucks", "ltx_pigeons", "ltx_snow_dog", "h3_snow_fox", "h3_garden_drama"]
WORDLESS += ["h3_fly_tying", "h3_clockfox_t2v", "h3_lake_dusk"]
UNSEEN_WORDLESS = ["sora2_cartoon_bird", "veo3_ball_drop", "seedance15_robot_bow", "grok_tank_block"]


def tell(what: str, scores: list[float]) -> None:
    flagged = sum(score >= 1 for score in scores)
    print(
        f"{what}: {flagged} of {len(scores)} flagged; {min(scores):.2f} to {max(scores):.2f}, mean {fmean(scores):.2f}"
    )


def main(shared: Path, store: Path) -> None:
    bench, paths = Bench(Store(store), settings_from(perception=True)), {p.stem: p for p in shared.rglob("*.mp4")}

    @cache
    def heard(path: Path) -> MeasuredRender:
        render = MeasuredRender(Subject(clip=Clip.of(path), content_id=content_id(Clip.of(path))), bench)
        perceive_clip(Registry([SpeechMeter()]), render)
        assert not render.failures, render.failures
        return render

    def backwards(name: str) -> Path:
        path = store / f"{name}.reversed.mp4"
        if not path.exists():
            store.mkdir(parents=True, exist_ok=True)
            subprocess.run(
                ["ffmpeg", "-v", "error", "-i", paths[name], "-c:v", "copy", "-af", "areverse", path], check=True
            )
        return path

    def harm(baseline: Path, variant: Path, is_same_take: bool) -> float:
        a, b = heard(baseline), heard(variant)
        return harm_between(a[SpeechMeter], b[SpeechMeter], a.prompt or "", is_same_take)

    for is_same_take in True, False:
        tell(f"Reversed, same take {is_same_take}", [harm(paths[n], backwards(n), is_same_take) for n in TALKING])
    tell("Reversed baseline", [harm(backwards(name), paths[name], True) for name in TALKING])
    takes = {name: [path for stem, path in sorted(paths.items()) if stem.startswith(f"{name}.")] for name in SCRIPTED}
    tell("Another take", [harm(paths[name], take, True) for name in SCRIPTED for take in takes[name]])
    every = [[paths[name], *takes[name]] for name in SCRIPTED]
    tell("Any two takes", [harm(a, b, True) for each in every for a in each for b in each if a != b])
    tell("Other words, unscripted", [harm(paths["ltx_butterfly_shirt"], paths["ltx_butterfly_shirt.student"], False)])
    for names in WORDLESS, UNSEEN_WORDLESS:
        print(f"Speech in {len(names)} wordless clips:", [n for n in names if speech_in(heard(paths[n])[SpeechMeter])])

    lines = {name: " ".join(re.findall(r"<d>\[\w+\] (.*?)</d>", heard(paths[name]).prompt or "")) for name in SCRIPTED}
    for name, line in lines.items():
        *forwards, reverse = (
            loss_of_text(line, heard(path)[SpeechMeter]).lost for path in (paths[name], *takes[name], backwards(name))
        )
        print(f"Words lost of “{line}”: {forwards}, and {reverse} reversed")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
