"""Fits the judge of plain pops, and scores it with each scene held out in turn.

    .venv/bin/python -m benchmarks.popping.fit SHARED WORK [--write]

SHARED holds `clips/` and `popbench/`. WORK is a scratch folder, which grows to 1 GB. Needs the `fit` extra.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.popping import corpus, planting
from benchmarks.popping.corpus import Case
from benchmarks.popping.networks import cue_rows, fit_network, write_weights
from screentest.measure.meters.popping.judge import Judge, fitted_judge

FITTING_SEEDS, SCORING_SEEDS, DISSOLVE_SEED = (11, 12, 13), (1, 2, 3), 4
HIDDEN, DECAY, PRACTICE_CLIPS_PER_SCENE = 24, 0.1, 14
CUT_TAIL = 20  # the last frames of a `b` clip are another scene's, which may be the one held out


def examples(cases: list[Case], names: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cues, whether each is a pop, and its scene."""
    rows = [
        (suspect, bool(truth), case.scene)
        for case in cases
        for suspect in case.suspects
        if (truth := case.truth_of(suspect)) is not None
        and not (case.name.endswith(".b.mp4") and suspect.seen.last_frame >= case.frames - CUT_TAIL)
    ]
    suspects, labels, scenes = zip(*rows, strict=True)
    return cue_rows(suspects, names), np.array(labels), np.array(scenes)


def fit(held_out: str | None, names: list[str], rows: np.ndarray, labels: np.ndarray, scenes: np.ndarray) -> dict:
    return fit_network(names, rows[scenes != held_out], labels[scenes != held_out], HIDDEN, DECAY)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--write", action="store_true", help="fit on every scene, and replace the shipped weights")
    arguments = parser.parse_args()
    shared, work = arguments.shared, arguments.work

    practice = corpus.practice(shared, work, planting.practice_clip, PRACTICE_CLIPS_PER_SCENE)
    cases = {
        (case.name, 0 if ".control." in case.name else seed): case
        for seed in FITTING_SEEDS
        for case in corpus.benchmark(shared, work, seed)[1]
    }
    names = list(fitted_judge("plain").cues)
    rows, labels, scenes = examples([*practice, *cases.values()], names)
    print(f"{len(rows)} suspects with {len(names)} cues; {labels.sum()} are pops")
    folds = [*sorted(set(scenes)), None]
    with ProcessPoolExecutor() as pool:
        *held_out, whole = pool.map(partial(fit, names=names, rows=rows, labels=labels, scenes=scenes), folds)
    judges = {scene: Judge(weights) for scene, weights in zip(folds, held_out, strict=False)}

    def score(seed: int, dissolves: bool = False) -> dict:
        truth, scored = corpus.benchmark(shared, work, seed, dissolves)
        events = {case.name: case.popping({"plain": judges[case.scene]}).model_dump()["events"] for case in scored}
        report = corpus.load_popbench(shared).evaluate(truth, events)
        print(f"seed {seed}{', dissolves' * dissolves}: {json.dumps(report)}")
        return report

    reports = [score(seed) for seed in SCORING_SEEDS]
    for name in ("strict_f1", "recall", "precision", "background_per_minute", "kind_accuracy"):
        print(f"mean {name}: {fmean(report[name] for report in reports):.3f}")
    score(DISSOLVE_SEED, dissolves=True)
    if arguments.write:
        write_weights("plain", whole)


if __name__ == "__main__":
    main()
