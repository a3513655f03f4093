"""The live view of a run, for a terminal."""

import time
from typing import TYPE_CHECKING

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from screentest.cli.output import printable
from screentest.experiment.budget import duration

if TYPE_CHECKING:
    from screentest.stages.progress import Progress

_MAX_CLAIMS = 12


def _drawn(progress: "Progress") -> Group:
    step, elapsed = progress.step(), time.monotonic() - progress.began
    at = f", step {step[0]} of {step[1]}" if step else ""
    left = f"{progress.made} made, about {progress.likely_left} to go"
    if each := progress.seconds_each:
        left += f", {duration(progress.likely_left * each - min(elapsed, each))} left"
    more = [f"and {len(progress.claims) - _MAX_CLAIMS} more"] if progress.claims[_MAX_CLAIMS:] else []
    return Group(
        Text(printable(f"{progress.render}{at} ({duration(elapsed)})"), style="bold"),
        ProgressBar(total=step[1] if step else None, completed=step[0] if step else 0, width=40),
        Text(f"\n{left}"),
        *(Text(printable(f"  {claim}")) for claim in (*progress.claims[:_MAX_CLAIMS], *more)),
    )


def live_view(progress: "Progress") -> Live:
    """Lines that are printed meanwhile go above it."""
    console = Console(stderr=True)
    return Live(get_renderable=lambda: _drawn(progress), console=console, transient=True, redirect_stdout=False)
