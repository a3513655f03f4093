"""Fits the judge of moving things and the screen on planted pops, and scores the detector on real ones.

    .venv/bin/python -m benchmarks.popping.fit_moving SHARED WORK [--write]

SHARED holds `clips/`, `clips-2/`, `popbench/` and `real/`. WORK is a scratch folder. Needs the `fit` extra.
"""

import argparse
from itertools import takewhile
from pathlib import Path

import numpy as np

from benchmarks.popping import acting, cartoons, corpus, decoys
from benchmarks.popping.corpus import Case
from benchmarks.popping.networks import cue_rows, fit_network, write_weights
from benchmarks.popping.real import RealPops, minutes_of
from screentest.measure.meters.popping.judge import Judge, Role, fitted_judge
from screentest.measure.meters.popping.sieve import QUICK_THRESHOLD

CLIPS_PER_SCENE = {acting.acted_clip: 24, decoys.decoy_clip: 16, cartoons.cartoon_clip: 3}
WORTH_A_LOOK = 0.3  # It is a little under the moving judge's threshold.


def fit(cases: list[Case]) -> dict[Role, dict]:
    known = [
        (each, bool(truth)) for case in cases for each in case.suspects if (truth := case.truth_of(each)) is not None
    ]
    suspects, labels = [each for each, _ in known], np.array([label for _, label in known])
    quick, cues = np.array([not each.slow for each in suspects]), suspects[0].seen.cues
    names = [name for name in cues if name != "slow"]
    moving = fit_network(names, cue_rows(suspects, names)[quick], labels[quick], hidden=16, decay=1)

    # The screen learns what the judges will accept, since a pop that they reject is not worth a close look.
    plain, judge = fitted_judge("plain"), Judge(moving)
    accepted = [
        plain.score(each.seen.cues) >= QUICK_THRESHOLD
        or (not each.slow and judge.score(each.seen.cues) >= WORTH_A_LOOK)
        for each in suspects
    ]
    names = list(takewhile(lambda name: not name.startswith("rigid_"), cues))  # A glance's cues come first.
    screen = fit_network(names, cue_rows(suspects, names), np.array(accepted), hidden=8, decay=0.3)
    return {"moving": moving, "screen": screen}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the shipped weights")
    arguments = parser.parse_args()
    shared, work = arguments.shared, arguments.work

    acted = [case for make, count in CLIPS_PER_SCENE.items() for case in corpus.practice(shared, work, make, count)]
    weights = fit([*acted, *corpus.untouched(sorted(shared.glob("clips/*.mp4")), work)])
    judges = {role: Judge(each) for role, each in weights.items()}
    if arguments.write:
        for role, each in weights.items():
            write_weights(role, each)

    real = RealPops(shared)
    cases = corpus.untouched(real.paths, work)
    tallies, threshold = real.held_out(lambda at: [case.popping(judges, at) for case in cases])
    print(f"real pops, each scene at the others' threshold: {real.figures(tallies)}")
    print(f"at {threshold}: {real.figures(real.tallies([case.popping(judges, threshold) for case in cases]))}")

    clean = sorted(shared.glob("clips-2/*.mp4"))
    alarms = {case.name: case.popping(judges, threshold).count for case in corpus.untouched(clean, work)}
    print(f"alarms in {60 * sum(map(minutes_of, clean)):.0f} s of clean clips: {alarms}")
    for seed, dissolves in (1, False), (4, True):
        truth, planted = corpus.benchmark(shared, work / "clips-2", seed, dissolves, "clips-2")
        events = {case.name: case.popping(judges, threshold).model_dump()["events"] for case in planted}
        print("dissolves:" if dissolves else "planted pops:", corpus.load_popbench(shared).evaluate(truth, events))


if __name__ == "__main__":
    main()
