"""Each build's place in the queue for the GPUs, and how long it is likely to wait."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median

from screentest.experiment.budget import duration
from screentest.git.locks import Pool, Ticket
from screentest.lab.results_branch import ResultsBranch
from screentest.store.branch_records import Stage, Summary
from screentest.store.records import now

_ENOUGH_RENDERS = 40
_OVERRUN = 0.1  # A build that is past its estimate is given this share of its time again.


@dataclass(frozen=True)
class Turn:
    build_url: str
    gpu: str | None = None
    place: int | None = None
    wait_s: float | None = None

    def __str__(self) -> str:
        if self.gpu:
            return f"rendering on {self.gpu}"
        wait = "unknown until a render is timed" if self.wait_s is None else f"about {duration(self.wait_s)}"
        return f"place {self.place} in the queue for a GPU; the wait is {wait}"


def _usual_seconds(results: ResultsBranch, summaries: Mapping[str, Summary]) -> float | None:
    """A lab that has no report yet may have its first renders."""
    each = [summary.gpu_s / summary.finished for summary in summaries.values() if summary.gpu_s and summary.finished]
    each = each or list(filter(None, (render.timing.total_s for render in results.some_renders(_ENOUGH_RENDERS))))
    return median(each) if each else None


def turns_of(
    pool: Pool, results: ResultsBranch, stages: Mapping[str, Mapping[str, Stage]], summaries: Mapping[str, Summary]
) -> dict[str, Turn]:
    """Returns them by branch. A clock that is wrong only spoils the estimate."""
    usual = _usual_seconds(results, summaries) if pool.waiting else None

    def needs_s(ticket: Ticket | None) -> float:
        plan = stages.get(ticket.branch or "", {}).get("plan") if ticket else None
        each = plan and (plan.seconds_each or usual)
        return plan.renders_left * each if plan and plan.renders_left and each else math.inf

    turns, free_in = {}, {}
    for lock in pool.locks:
        ticket = next((each for each in pool.tickets if each.build_url == lock.holder), None)
        used_s = (now() - lock.claimed_at).total_seconds() if lock.claimed_at else 0
        free_in[lock.name] = max(needs_s(ticket) - max(0, used_s), _OVERRUN * used_s) if lock.claimed_at else 0
        if ticket and ticket.branch:
            turns[ticket.branch] = Turn(ticket.build_url, lock.name)
    for place, ticket in enumerate(pool.waiting, 1):
        gpu = min((name for name in ticket.gpus if name in free_in), key=free_in.__getitem__, default="")
        wait_s = free_in.get(gpu, math.inf)
        free_in[gpu] = wait_s + needs_s(ticket)
        if ticket.branch:
            turns[ticket.branch] = Turn(ticket.build_url, None, place, None if math.isinf(wait_s) else round(wait_s))
    return turns
