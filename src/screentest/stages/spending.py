"""What renders cost, and how much of a budget is left for them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import fmean, median

from screentest.experiment.budget import Budget
from screentest.experiment.experiment import Experiment
from screentest.experiment.plan import Cell
from screentest.experiment.references import STEP_COST_POWERS, sequence_length
from screentest.stages.redoing import Held
from screentest.store.records import Render


class Durations:
    """An arm that was never timed is taken to cost what its scene's other arms did, for a sequence of its length."""

    def __init__(self, held: Held) -> None:
        self._seconds: dict[tuple[str, ...], list[float]] = defaultdict(list)
        for cell, renders in held.items():
            for render in renders:
                self.add(cell, render)

    @staticmethod
    def _weight(cell: Cell) -> float:
        return float(sequence_length(cell.arm.graph) ** fmean(STEP_COST_POWERS))

    def add(self, cell: Cell, render: Render) -> None:
        for name in ((cell.scene.name, cell.arm.name), (cell.scene.name,), ()) if render.timing.total_s else ():
            self._seconds[name].append((render.timing.total_s or 0) / self._weight(cell))

    def is_timed(self, cell: Cell) -> bool:
        return bool(self._seconds[cell.scene.name, cell.arm.name])

    def of(self, cell: Cell) -> float | None:
        names = (cell.scene.name, cell.arm.name), (cell.scene.name,), ()
        return next((median(self._seconds[name]) * self._weight(cell) for name in names if self._seconds[name]), None)

    def mean(self, cells: Iterable[Cell]) -> float | None:
        each = {(cell.scene.name, cell.arm.name): cell for cell in cells}.values()
        known = [seconds for cell in each if (seconds := self.of(cell)) is not None]
        return fmean(known) if known else None


@dataclass(frozen=True)
class Allowance:
    """A warm-up counts as a render, and time is the host's."""

    budget: Budget
    is_of_page: bool
    """The page's budget is for the whole experiment. One that a flag gives is for that run."""
    renders: int = 0
    seconds: float = 0
    """These two are what is spent."""

    def after(self, renders: int, seconds: float) -> "Allowance":
        return replace(self, renders=self.renders + renders, seconds=self.seconds + seconds)

    @property
    def is_overdrawn(self) -> bool:
        if self.budget.seconds is None:
            return self.renders > (self.budget.renders or 0)
        return self.seconds > self.budget.seconds

    def renders_left(self, seconds_each: float | None) -> int | None:
        """It is None for a time, until a render has been timed."""
        if self.budget.seconds is None:
            return max(0, (self.budget.renders or 0) - self.renders)
        return max(0, int((self.budget.seconds - self.seconds) / seconds_each)) if seconds_each else None


def allowance(experiment: Experiment, flag: Budget | None, held: Held) -> Allowance | None:
    if flag or not experiment.settings.budget:
        return Allowance(flag, is_of_page=False) if flag else None
    own = [render for renders in held.values() for render in renders if render.experiment == experiment.name]
    warm_ups = [render.warm_up_s for render in own if render.warm_up_s is not None]
    seconds = sum(render.timing.total_s or 0 for render in own) + sum(warm_ups)
    return Allowance(experiment.settings.budget, True, len(own) + len(warm_ups), seconds)
