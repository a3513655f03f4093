"""How a run stands, for whoever shows it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass
class Progress:
    """It goes with each log record of a render, as `progress`, and is kept up to date."""

    step: Callable[[], tuple[int, int] | None]
    """Returns the sampler's step and its number of steps."""
    render: str = ""
    made: int = 0
    likely_left: int = 0
    """It counts the render that is running."""
    seconds_each: float | None = None
    began: float = 0
    """This is when the running render did, by the monotonic clock."""
    claims: Sequence[str] = ()
    is_over: bool = False
