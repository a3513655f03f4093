"""What the pop detector reports."""

from typing import Literal

from screentest.store.records import Record

_FEWEST_OFFERED = 3


class Pop(Record):
    frame: int
    box: tuple[int, int, int, int]
    kind: Literal["appear", "vanish"]
    score: float
    before_frame: int
    after_frame: int
    severity: float


class Popping(Record):
    count: int | None = None
    severity: float | None = None
    events: list[Pop] = []
    suspects: list[Pop] = []
    """These are the best places to look, best first. The events lead them."""
    absent: str | None = None

    @property
    def offered(self) -> list[Pop]:
        """People are shown every event, and the best suspects where there are few."""
        return [*self.events, *(pop for pop in self.suspects[:_FEWEST_OFFERED] if pop not in self.events)]
