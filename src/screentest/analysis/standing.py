"""Where each variant stands over all its scenes: what it bought, what it cost, and whether to use it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from screentest.analysis.analysis import Analysis
from screentest.analysis.claims import Judged
from screentest.analysis.gates import Breach
from screentest.analysis.harm import ArmHarm
from screentest.analysis.lines import Line, SpeedUp
from screentest.analysis.records import PairResult, RenderResult

Advice = Literal["use", "open", "avoid"]
NOTABLE_SPEED_UP = 1.1
_NOTABLE_SAVING = 0.95


@dataclass(frozen=True)
class Standing:
    arm: str
    lines: Sequence[Line]
    claims: Sequence[Judged]
    harms: Sequence[ArmHarm]
    breaches: Sequence[Breach]

    @property
    def renders(self) -> list[RenderResult]:
        return [render for line in self.lines for render in line.renders]

    @property
    def pairs(self) -> list[PairResult]:
        """These are the ones in which harm could be looked for."""
        return [pair for line in self.lines for pair in line.pairs if pair.measurement]

    @property
    def collapsed(self) -> int:
        return sum(len(line.collapsed) for line in self.lines)

    @property
    def flagged(self) -> int:
        return sum(pair.harm_score >= 1 for pair in self.pairs)

    def speed_up(self, name: str = "time.total_s") -> SpeedUp | None:
        """It is over the pairs of all its scenes together."""
        pairs, skipped, collapsed = (
            [each for line in self.lines for each in getattr(line, part)] for part in ("pairs", "skipped", "collapsed")
        )
        return replace(self.lines[0], pairs=pairs, skipped=skipped, collapsed=collapsed).speed_up(name)

    @property
    def saved_vram(self) -> tuple[float, float] | None:
        """Returns both peaks in GiB, where the variant's is notably lower."""
        peaks = [arms for line in self.lines if (arms := line.arms("vram.peak_gib"))]
        is_saturated = any(r.vram and r.vram.saturated for pair in self.pairs for r in (pair.baseline, pair.variant))
        if not peaks or is_saturated or self.collapsed:
            return None
        before, after = map(max, zip(*peaks, strict=True))
        return (before, after) if after < _NOTABLE_SAVING * before else None

    @property
    def has_gain(self) -> bool:
        is_better = any(each.comparison.claim.variant in ("higher", "lower") for each in self.claims)
        is_faster = (found := self.speed_up()) and found.ratio >= NOTABLE_SPEED_UP and not found.may_be_none
        return bool(is_better or is_faster or self.saved_vram)

    @property
    def advice(self) -> Advice:
        """A claim that only shows a change, or that a feared one is absent, recommends nothing."""
        decided = [each for each in self.claims if each.judgement.verdict != "undecided"]
        unfavourable = any(has_good_end(each) and not each.is_favourable for each in decided)
        unusable = any(render.state in ("out_of_memory", "rejected") for render in self.renders)
        if self.harms or self.breaches or self.collapsed or unfavourable or unusable:
            return "avoid"
        are_good = (has_good_end(c) and c.judgement.verdict == "supported" and not c.marks for c in self.claims)
        return "use" if self.claims and all(are_good) else "open"


def has_good_end(judged: Judged) -> bool:
    return judged.metric.worse != "either" or judged.comparison.claim.variant in ("no_worse", "equivalent")


def standings(analysis: Analysis) -> list[Standing]:
    by_arm: dict[str, list[Line]] = defaultdict(list)
    for line in analysis.lines:
        by_arm[line.first.arm].append(line)
    return [
        Standing(
            arm,
            lines,
            [each for each in analysis.claims if each.comparison.arm == arm],
            [each for each in analysis.harms if each.arm == arm],
            [each for each in analysis.breaches if each.subject and each.subject.arm == arm],
        )
        for arm, lines in by_arm.items()
    ]
