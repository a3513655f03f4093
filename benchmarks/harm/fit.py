"""Fits how far two harmless takes differ, and scores real harm with each scene held out in turn.

    .venv/bin/python -m benchmarks.harm.fit SHARED STORE [--write] [--verbose]

SHARED holds `real/harm/`. STORE caches the measurements.
"""

import argparse
import json
import math
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from screentest.measure.harm import Harm, harm_of
from screentest.measure.measurer import content_id, measure_pair
from screentest.measure.meter import Bench, MeasuredPair, MeasuredRender, Subject
from screentest.measure.meters.harm import scales
from screentest.measure.registry import built_in
from screentest.media.decode import Clip
from screentest.store.store import Store

DEVIATIONS = 2.6
REGISTRY = built_in()


@dataclass
class Case:
    scene: str
    name: str
    group: str
    """It is `pairs`, or a setting of the study."""
    is_harmed: bool
    pair: MeasuredPair


def measured(store: Path, *paths: Path) -> MeasuredPair:
    subjects = (Subject(clip=Clip.of(path), content_id=content_id(Clip.of(path))) for path in paths)
    measure_pair(REGISTRY, pair := MeasuredPair(*(MeasuredRender(each, Bench(Store(store))) for each in subjects)))
    return pair


def harm_in(pair: MeasuredPair) -> Harm:
    REGISTRY.of_pair(pair)
    return harm_of(pair.signs)


def cases_in(folder: Path, store: Path) -> list[Case]:
    truth = json.loads((folder / "truth.json").read_text())
    listed = [("pairs", each["harm"], each["baseline"], each["variant"]) for each in truth["pairs"]]
    listed += [(arm["arm"], arm["harm"], *files) for arm in truth["study"] for files in arm["pairs"]]
    return [Case(a, b, group, harm, measured(store, folder / a, folder / b)) for group, harm, a, b in listed]


def fit(cases: list[Case]) -> dict[str, list[float]]:
    """Only harmless pairs of different takes are used: no harmed pair is fitted on."""
    takes = {case.name: case.pair for case in cases if not (case.is_harmed or scales.shows_the_same(case.pair))}
    spreads = {}
    for meter in (meter for meter in REGISTRY.meters if isinstance(meter, scales.PartsMeter)):
        for scale in meter.scales:
            changes = [scale.changes(pair.baseline[meter], pair.variant[meter], False) for pair in takes.values()]
            spreads[scale.name] = [
                round(DEVIATIONS * math.sqrt(fmean(c[at] ** 2 for c in changes)), 3) for at in (0, 1)
            ]
    return spreads


def summary(cases: list[Case], harms: list[Harm]) -> str:
    def scores(group: str, is_harmed: bool) -> list[float]:
        return [
            h.score for case, h in zip(cases, harms, strict=True) if (case.group, case.is_harmed) == (group, is_harmed)
        ]

    harmed, harmless = scores("pairs", True), scores("pairs", False)
    auc = fmean((a > b) + (a == b) / 2 for a in harmed for b in harmless)
    groups = dict.fromkeys((case.group, case.is_harmed) for case in cases)
    flagged = (
        f"{group} ({'harmed' if is_harmed else 'harmless'}) {sum(s >= 1 for s in found)} of {len(found)}"
        for group, is_harmed in groups
        if (found := scores(group, is_harmed))
    )
    return f"AUC {auc:.2f}; flagged: {', '.join(flagged)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("store", type=Path)
    parser.add_argument("--write", action="store_true", help="fit on every scene, and replace the shipped spreads")
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    cases = cases_in(arguments.shared / "real/harm", arguments.store)

    def scored(case: Case, spreads: dict[str, list[float]]) -> Harm:
        with patch.object(scales, "usual_spreads", lambda: spreads):
            return harm_in(case.pair)

    held_out = [scored(case, fit([other for other in cases if other.scene != case.scene])) for case in cases]
    for case, harm in zip(cases, held_out, strict=True) if arguments.verbose else ():
        print(case.name, "harmed" if case.is_harmed else "harmless", dict(list(harm.kinds.items())[:4]))
    print("each scene held out:", summary(cases, held_out))
    spreads = fit(cases)
    print("fitted on all:", summary(cases, [scored(case, spreads) for case in cases]))
    if arguments.write:
        lines = (f" {json.dumps(name)}: {json.dumps(limits)}" for name, limits in spreads.items())
        scales.SPREADS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
