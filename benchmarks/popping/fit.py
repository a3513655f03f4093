"""Fits the popping judge, and scores it with each scene held out in turn.

    .venv/bin/python -m benchmarks.popping.fit SHARED WORK [--write]

SHARED holds `clips/` and `popbench/`. WORK is a scratch folder, which grows to 5 GB. Needs the `fit` extra.
"""

import argparse
import json
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from benchmarks.popping import corpus
from benchmarks.popping.corpus import Case
from screentest.measure.meters.popping.detector import Sieve, ranked_pops
from screentest.measure.meters.popping.judge import WEIGHTS_FILE, Judge, cue_rows, standardised

FITTING_SEEDS, SCORING_SEEDS, DISSOLVE_SEED = (11, 12, 13), (1, 2, 3), 4
NETWORKS, HIDDEN, DECAY, EPOCHS = 3, 24, 0.1, 30
CUT_TAIL = 20  # the last frames of a `b` clip are another scene's, which may be the one held out


def examples(cases: list[Case], names: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cues, whether each is a pop, and its scene."""
    rows = [
        (suspect, bool(truth), case.scene)
        for case in cases
        for suspect in case.suspects
        if (truth := case.truth_of(suspect)) is not None
        and not (case.name.endswith(".b.mp4") and suspect.description.last_frame >= case.frames - CUT_TAIL)
    ]
    suspects, labels, scenes = zip(*rows, strict=True)
    return cue_rows(suspects, names), np.array(labels), np.array(scenes)


def fit(held_out: str | None, names: list[str], rows: np.ndarray, labels: np.ndarray, scenes: np.ndarray) -> dict:
    """The mean of a few small networks, written as one."""
    rows, labels = rows[scenes != held_out], labels[scenes != held_out]
    mean, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-6
    inputs = standardised(rows, mean, spread).astype(np.float32)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):  # stopping early is the point
        networks = [
            MLPClassifier((HIDDEN,), alpha=DECAY, max_iter=EPOCHS, batch_size=256, random_state=seed).fit(
                inputs, labels
            )
            for seed in range(NETWORKS)
        ]
    weights = {
        "mean": mean,
        "spread": spread,
        "hidden": np.hstack([network.coefs_[0] for network in networks]),
        "hidden_bias": np.hstack([network.intercepts_[0] for network in networks]),
        "output": np.hstack([network.coefs_[1][:, 0] for network in networks]) / NETWORKS,
        "output_bias": np.mean([network.intercepts_[1] for network in networks]),
    }
    return {"cues": names, **{name: np.round(values.astype(float), 4).tolist() for name, values in weights.items()}}


def events_of(case: Case, judge: Judge) -> list[dict]:
    sieve = Sieve()
    for suspect, score in zip(case.suspects, judge.scores(case.suspects), strict=True):
        sieve.add(suspect, score)
    return [pop.model_dump() for pop in ranked_pops(sieve.kept, case.small_size, case.size)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--write", action="store_true", help="fit on every scene, and replace the shipped weights")
    arguments = parser.parse_args()
    shared, work = arguments.shared, arguments.work

    practice = corpus.practice(shared, work)
    cases = {
        (case.name, 0 if ".control." in case.name else seed): case
        for seed in FITTING_SEEDS
        for case in corpus.benchmark(shared, work, seed)[1]
    }
    names = [*practice[0].suspects[0].description.cues, "slow"]
    rows, labels, scenes = examples([*practice, *cases.values()], names)
    print(f"{len(rows)} suspects with {len(names)} cues; {labels.sum()} are pops")
    folds = [*sorted(set(scenes)), None]
    with ProcessPoolExecutor() as pool:
        *held_out, whole = pool.map(partial(fit, names=names, rows=rows, labels=labels, scenes=scenes), folds)
    judges = {scene: Judge(weights) for scene, weights in zip(folds, held_out, strict=False)}

    def score(seed: int, dissolves: bool = False) -> dict:
        truth, scored = corpus.benchmark(shared, work, seed, dissolves)
        events = {case.name: events_of(case, judges[case.scene]) for case in scored}
        report = corpus.load_popbench(shared).evaluate(truth, events)
        print(f"seed {seed}{', dissolves' * dissolves}: {json.dumps(report)}")
        return report

    reports = [score(seed) for seed in SCORING_SEEDS]
    for name in ("strict_f1", "recall", "precision", "background_per_minute", "kind_accuracy"):
        print(f"mean {name}: {fmean(report[name] for report in reports):.3f}")
    score(DISSOLVE_SEED, dissolves=True)
    if arguments.write:
        lines = (f"{json.dumps(name)}:{json.dumps(value, separators=(',', ':'))}" for name, value in whole.items())
        WEIGHTS_FILE.write_text("{" + ",\n".join(lines) + "}\n")


if __name__ == "__main__":
    main()
