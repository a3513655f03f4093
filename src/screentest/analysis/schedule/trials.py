"""All that a schedule knows: the questions, and what became of each planned pair."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Literal

from screentest.verdict.statistics import Region, SignTest, Tally

TrialId = tuple[str, str, int | None]
"""These are its scene, arm and seed."""
Fatal = Literal["collapsed", "out_of_memory", "evidence", "failed"]


@dataclass(frozen=True, eq=False)
class Trial:
    """A variant at one seed with its baseline, or a baseline that has no variant."""

    scene: str
    arm: str
    seed: int | None
    unit: int
    """It is equal for the trials that count as one of the sample."""
    group: str = ""
    """It is equal for those that share a baseline's render."""
    is_control: bool = False
    state: Literal["open", "failed", "done"] = "open"
    fatal: Fatal | None = None
    fails_gate: bool = False
    is_ruined: bool = False
    """It is harmed, or collapsed."""
    differences: Mapping[str, float | None] = field(default_factory=dict)
    unfit: Collection[str] = ()
    """These metrics are times that cannot be compared, for a reason that has nothing to do with how they came out."""

    @property
    def id(self) -> TrialId:
        return self.scene, self.arm, self.seed


@dataclass(frozen=True, eq=False)
class Question:
    """One claim on one variant."""

    metric: str
    region: Region
    arm: str
    scenes: Sequence[str]
    share: float | None = None
    ruin_disagrees: bool = False
    """A ruined seed is not among the share for which the claim holds, whatever its figure."""
    is_void: bool = False
    """Its seeds give one take."""


@dataclass(frozen=True)
class Observation:
    """What one unit of the sample says of a question. Scenes at one seed may share its luck, so they count once."""

    trials: Sequence[Trial]
    state: Literal["open", "failed", "left_out", "unmeasured", "known"]
    value: float = 0


@dataclass(frozen=True)
class Sample:
    """The observations that a verdict rests on."""

    question: Question
    test: SignTest
    observations: Sequence[Observation]

    def count(self, *states: str) -> int:
        return sum(each.state in states for each in self.observations)

    @property
    def known(self) -> list[Observation]:
        return [each for each in self.observations if each.state == "known"]

    @property
    def missing(self) -> int:
        return self.count("open", "failed", "unmeasured")

    @cached_property
    def tally(self) -> Tally:
        known = self.known
        sound = [o for o in known if not (self.question.ruin_disagrees and any(t.is_ruined for t in o.trials))]
        tally = self.test.tally([each.value for each in sound], self.missing)
        ruined = len(known) - len(sound)
        return Tally(tally.n + ruined, tally.against_support + ruined, tally.against_refutation)


@dataclass(frozen=True)
class Ledger:
    trials: Sequence[Trial]
    questions: Sequence[Question]
    is_by_scene: bool = False
    """Scenes are the sample, and not seeds."""

    @cached_property
    def by_arm(self) -> dict[tuple[str, str], list[Trial]]:
        """They are by scene and arm, in the order of their units."""
        found = defaultdict(list)
        for trial in sorted(self.trials, key=lambda trial: trial.unit):
            found[trial.scene, trial.arm].append(trial)
        return found

    def units(self, arm: str, scenes: Iterable[str]) -> list[list[Trial]]:
        found = defaultdict(list)
        for trial in (trial for scene in scenes for trial in self.by_arm.get((scene, arm), ())):
            found[trial.unit].append(trial)
        return [found[unit] for unit in sorted(found)]

    def observation(self, question: Question, trials: Sequence[Trial]) -> Observation:
        states = {trial.state for trial in trials}
        if states != {"done"}:
            return Observation(trials, "open" if "open" in states else "failed")
        lacks_a_scene = not self.is_by_scene and len(trials) < len(question.scenes)
        if lacks_a_scene or any(question.metric in trial.unfit for trial in trials):
            return Observation(trials, "left_out")
        known = [value for trial in trials if (value := trial.differences.get(question.metric)) is not None]
        return (
            Observation(trials, "known", fmean(known))
            if len(known) == len(trials)
            else Observation(trials, "unmeasured")
        )

    def observations(self, question: Question) -> list[Observation]:
        return [self.observation(question, trials) for trials in self.units(question.arm, question.scenes)]


def renders_in(trials: Collection[Trial]) -> int:
    return len(trials) + len({trial.group for trial in trials})
