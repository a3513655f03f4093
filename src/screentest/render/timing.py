"""Times that are fit to quote, or absent with the reason."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from statistics import median

from screentest.experiment.graph import Graph
from screentest.render.events import CLOSING, Event
from screentest.render.history import FinishedJob
from screentest.store.records import Timing

_CLOCK_TOLERANCE_S = 0.15  # arrivals were within 5 ms of the host's own clock on loopback
_BURST_S = 0.005  # no real step is this short: the host spaces progress 100 ms apart, or sends a preview


def _steps(events: Sequence[Event], samplers: Collection[str]) -> list[tuple[float, float]]:
    """Seconds and steps between a sampler's progress messages. That leaves out the first step, which loads."""
    progress = [event for event in events if event.type == "progress" and event.data.get("node") in samplers]
    return [
        (later.arrived - earlier.arrived, later.data["value"] - earlier.data["value"])
        for earlier, later in pairwise(progress)
        if earlier.data["node"] == later.data["node"] and 0 < earlier.data["value"] < later.data["value"]
    ]


def _why_arrivals_mislead(events: Sequence[Event], samplers: Collection[str], total_s: float) -> str | None:
    start = next((event for event in events if event.type == "execution_start"), None)
    end = next((event for event in events if event.type in CLOSING), None)
    if not (start and end):
        return "the host's events did not all arrive"
    bunched = [seconds < _BURST_S for seconds, _ in _steps(events, samplers)]
    is_late = abs(end.arrived - start.arrived - total_s) > _CLOCK_TOLERANCE_S
    return "the host's events stalled" if is_late or (True, True) in pairwise(bunched) else None


def _sampling_s(events: Sequence[Event], samplers: Collection[str]) -> float | None:
    marks = [event for event in events if event.type in ("executing", *CLOSING)]
    spans = [b.arrived - a.arrived for a, b in pairwise(marks) if a.data.get("node") in samplers]
    return round(sum(spans), 3) if spans else None


def timing_of(job: FinishedJob, posted: Graph, renewed: set[str], events: Sequence[Event]) -> Timing:
    """`renewed` are the nodes that carried a nonce, and so had to run."""
    timing = Timing(cached_nodes=sorted(job.cached))
    total_s = job.seconds
    if total_s is None or renewed.intersection(job.cached):
        why = "the host gave no timestamps" if total_s is None else "the host reused work from an earlier job"
        return timing.model_copy(update={"total_absent": why, "sampling_absent": why})

    samplers = {id for id, node in posted.nodes.items() if node.samples}
    why_not = _why_arrivals_mislead(events, samplers, total_s) if samplers else "the graph has no sampler"
    sampling_s = None if why_not else _sampling_s(events, samplers)
    if sampling_s is None:
        return timing.model_copy(update={"total_s": total_s, "sampling_absent": why_not or "no sampler was seen"})
    step_times = [seconds / steps for seconds, steps in _steps(events, samplers)]
    step_s = round(median(step_times), 4) if step_times else None
    return timing.model_copy(update={"total_s": total_s, "sampling_s": sampling_s, "step_s": step_s})
