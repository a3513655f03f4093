"""A schedule's answer."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from screentest.analysis.schedule.trials import Question, Sample, Trial, TrialId
from screentest.store.records import SkipReason


class Need(NamedTuple):
    """The open trials that could decide one question soonest, and the chance that they do."""

    trials: Sequence[Trial]
    chance: float


@dataclass(frozen=True)
class Fate:
    """What became of one setting in a search."""

    arm: str
    state: Literal["untried", "unsafe", "seems_safe", "confirming", "unconfirmed", "confirmed"]
    objective: float | None = None
    """This is its difference from the baseline on the screen."""
    samples: Sequence[Sample] = ()


@dataclass(frozen=True, kw_only=True)
class Agenda:
    wanted: Sequence[Trial]
    """These are counted, or needed as things stand. Those that are open are the next to render."""
    firm: Collection[Trial]
    """These are wanted whatever the open ones turn out to be."""
    spare: Sequence[Trial] = ()
    """These are the best guess at what follows, for a host that would otherwise wait for a measurement."""
    spare_baselines: Sequence[Trial] = ()
    """Of these, only the baseline is worth that."""
    needs: Sequence[Need] = ()
    left_out: Mapping[Trial, SkipReason] = field(default_factory=dict)
    """Every trial that is not wanted is here."""
    samples: Mapping[Question, Sample] = field(default_factory=dict)
    fates: Sequence[Fate] = ()
    likely_renders: int
    most_renders: int
    """Both count those that are done."""

    @cached_property
    def _skips(self) -> dict[TrialId | str, SkipReason | None]:
        found: dict[TrialId | str, SkipReason | None] = {trial.group: why for trial, why in self.left_out.items()}
        found |= {trial.group: why for trial, why in self.left_out.items() if why == "later"}
        found |= {trial.id: why for trial, why in self.left_out.items()}
        return found | {name: None for trial in self.wanted for name in (trial.id, trial.group)}

    def skip_of(self, id: TrialId, group: str) -> SkipReason | None:
        """Takes any planned render. A baseline is left out only with all its variants."""
        return self._skips[id] if id in self._skips else self._skips.get(group)

    @property
    def open(self) -> list[Trial]:
        return [trial for trial in self.wanted if trial.state == "open"]
