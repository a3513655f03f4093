"""Scores reports of real pops by the rules of the corpus's own scorer."""

import importlib
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from screentest.measure.meters.popping.record import Popping

THRESHOLDS = np.arange(0.2, 0.96, 0.05).round(2).tolist()
ALARMS_A_MINUTE = 4  # It is under the target of 5, since other scenes may be harder.


@dataclass(frozen=True)
class Tally:
    scene: str
    minutes: float
    pops: int
    is_clean: bool
    found: int
    in_top_three: int
    false: int
    severity: float


class RealPops:
    def __init__(self, shared: Path) -> None:
        sys.path.insert(0, str(shared / "real"))
        self._rules = importlib.import_module("score")
        self._clips = json.loads((shared / "real/pops/truth.json").read_text())["clips"]
        self.paths = [shared / "real/pops" / clip["file"] for clip in self._clips]
        self._minutes = [minutes_of(path) for path in self.paths]

    def tallies(self, reports: list[Popping]) -> list[Tally]:
        def tally(clip: dict, minutes: float, report: Popping) -> Tally:
            truth, said = clip["events"], report.model_dump()
            return Tally(
                clip["scene"],
                minutes,
                pops=len([event for event in truth if event["sure"]]),
                is_clean=not truth,
                found=self._rules.matched(said["events"], truth),
                in_top_three=self._rules.matched(said["suspects"][:3], truth),
                false=len([pop for pop in said["events"] if not any(self._rules.hits(pop, each) for each in truth)]),
                severity=report.severity or 0,
            )

        return list(map(tally, self._clips, self._minutes, reports))

    def figures(self, tallies: list[Tally]) -> dict[str, float]:
        pops = sum(each.pops for each in tallies)
        return {
            "recall": round(sum(each.found for each in tallies) / pops, 2),
            "false_per_minute": round(_alarm_rate(tallies), 1),
            "recall_in_top_3": round(sum(each.in_top_three for each in tallies) / pops, 2),
            "clip_auc": self._rules.auc(
                [each.severity for each in tallies if each.pops], [each.severity for each in tallies if each.is_clean]
            ),
        }

    def held_out(self, reports_at: Callable[[float], list[Popping]]) -> tuple[list[Tally], float]:
        """Scores each scene at the threshold that the other scenes choose. Gives the choice of all scenes too.

        The choice is the highest threshold that finds the most pops within the allowance of false alarms.
        """
        tallies = {threshold: self.tallies(reports_at(threshold)) for threshold in THRESHOLDS}

        def chosen(without: str | None) -> float:
            others = {at: [each for each in tallies[at] if each.scene != without] for at in THRESHOLDS}
            allowed = (at for at in THRESHOLDS if _alarm_rate(others[at]) <= ALARMS_A_MINUTE)
            return max(allowed, key=lambda at: (sum(each.found for each in others[at]), at), default=THRESHOLDS[-1])

        return [tallies[chosen(clip["scene"])][index] for index, clip in enumerate(self._clips)], chosen(None)


def _alarm_rate(tallies: list[Tally]) -> float:
    return sum(each.false for each in tallies) / sum(each.minutes for each in tallies)


def minutes_of(path: Path) -> float:
    with av.open(str(path)) as container:
        video = container.streams.video[0]
        return sum(1 for packet in container.demux(video) if packet.size) / float(video.average_rate) / 60
