"""What is left to render, and what it will cost: at least, likely and at most."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from screentest.analysis.schedule.agenda import Agenda
from screentest.experiment.budget import duration
from screentest.experiment.plan import Cell, Group, standing
from screentest.experiment.references import STEP_COST_POWERS, sequence_length
from screentest.stages.redoing import Held, Redone
from screentest.stages.spending import Allowance, Durations
from screentest.store.records import Environment, Skips

_GUESSED_CLIP_BYTES = 3 * 2**20  # five seconds of H3 at 1344x768 take about half of this
_FILES_PER_CLIP = 4  # the original, its labelled copy, and its half of a side-by-side, with room to spare


class Counts(NamedTuple):
    """These are renders, with warm-ups and spare pairs left aside."""

    least: int = 0
    likely: int = 0
    most: int = 0


@dataclass
class Plan:
    to_render: list[Cell] = field(default_factory=list)
    """A schedule may need any of these, and need not make them all."""
    reused: list[Cell] = field(default_factory=list)
    skipped: list[Cell] = field(default_factory=list)
    stale: list[Cell] = field(default_factory=list)
    elsewhere: list[Cell] = field(default_factory=list)
    redone: Redone = field(default_factory=Redone)
    allowance: Allowance | None = None
    counts: Counts = field(default_factory=Counts)
    seconds_each: float | None = None
    is_over_budget: bool = False
    """The budget does not reach as far as the least that could decide everything."""
    needed_bytes: int = 0

    def hours_of(self, renders: int) -> float | None:
        return None if self.seconds_each is None and renders else renders * (self.seconds_each or 0) / 3600

    def _cost_lines(self) -> Iterator[str]:
        least, _, most = self.counts
        skipped = f", {len(self.skipped)} skipped" if self.skipped else ""
        head = f"Plan: {'' if least == most else 'up to '}{most} to render, {len(self.reused)} reused{skipped}"
        if most and self.seconds_each is None:
            head += ", hours unknown until a render has been timed"
        elif most and least == most:
            head += f", about {self.hours_of(most):.2f} hours ({most * (self.seconds_each or 0):.0f} s)"
        yield head
        if least < most:
            costs = (f"{n} ({duration(n * self.seconds_each)})" if self.seconds_each else n for n in self.counts)
            yield "It stops once it is decided. Renders: at least {}, likely {}, at most {}".format(*costs)
        if self.allowance and self.to_render:
            short = ", which is too little to decide everything" if self.is_over_budget else ""
            yield f"Budget: {self.allowance.budget}{short}"

    def __str__(self) -> str:
        lines = list(self._cost_lines())
        if self.stale:
            lines.append(
                f"{len(self.stale)} finished before and must render again, because the host restarted or a model "
                "file changed, and a pair must share both: " + ", ".join(map(str, self.stale))
            )
        if self.redone.replaced_models:
            names = ", ".join(self.redone.replaced_models)
            lines.append(
                f"{len(self.redone.outdated)} finished before and must render again: the host has a new {names}"
            )
        if self.redone.lost:
            lines.append(f"{self.redone.lost} were pruned and are not in Immich, so --retry renders them again")
        lengths = Counter(sequence_length(cell.arm.graph) for cell in self.to_render)
        for length in sorted(lengths.keys() - {1}):
            low, high = (length**power for power in STEP_COST_POWERS)
            lines.append(
                f"{lengths[length]} have reference video, which makes the sequence about {length} times as long, and "
                f"each step {low:.1f} to {high:.1f} times as costly"
            )
        for environment, count in Counter(cell.arm.environment for cell in self.elsewhere).items():
            lines.append(f"{count} wait for a host in another environment: {environment}")
        return "\n".join(lines)


def final_skips(skips: Skips, heeds_budget: bool = True) -> set[str]:
    is_spent = heeds_budget and skips.is_budget_spent
    return {key for key, reason in skips.reasons.items() if is_spent or reason not in ("later", "budget")}


def _counts(plan: Plan, agenda: Agenda, skips: Skips) -> Counts:
    """The agenda is the first, since a plan measures nothing. What a run has found out since is in `skips`."""

    def is_needed(cell: Cell) -> bool:
        if skips.reasons and not plan.redone.disowned:
            return skips.reasons.get(cell.key) != "later"
        return not agenda.skip_of((cell.scene.name, cell.arm.name, cell.seed), cell.planned_with)

    least = sum(map(is_needed, plan.to_render))
    most = min(len(plan.to_render), max(least, agenda.most_renders - len(plan.reused) * bool(agenda.fates)))
    return Counts(least, min(most, max(least, agenda.likely_renders - len(plan.reused))), most)


def plan_of(
    groups: Sequence[Group],
    held: Held,
    now: Environment | None,
    redone: Redone,
    skips: Skips,
    agenda: Agenda | None,
    allowance: Allowance | None,
) -> Plan:
    plan = Plan(redone=redone, allowance=allowance)
    settled = set() if redone.disowned else final_skips(skips, bool(allowance and allowance.is_of_page))
    for whole in groups:
        group = [cell for cell in whole if cell.key not in settled or held[cell]]
        plan.skipped += [cell for cell in whole if cell not in group]
        if whole[0] in group:
            found = standing(group, lambda cell: [r for r in held[cell] if r.prompt_id not in redone.disowned], now)
            plan.to_render += found.to_render
            plan.reused += [cell for cell in group if cell not in (*found.to_render, *found.elsewhere)]
            plan.elsewhere += found.elsewhere
            plan.stale += found.stale
    plan.seconds_each = Durations(held).mean(plan.to_render)
    plan.counts = _counts(plan, agenda, skips) if agenda else Counts()
    if allowance and (left := allowance.renders_left(plan.seconds_each)) is not None:
        plan.is_over_budget = left < plan.counts.least
        plan.counts = Counts(*(min(count, left) for count in plan.counts))
    sizes = [sum(file.size_bytes for file in r.files) for renders in held.values() for r in renders if r.files]
    plan.needed_bytes = plan.counts.most * _FILES_PER_CLIP * max(sizes, default=_GUESSED_CLIP_BYTES)
    return plan
