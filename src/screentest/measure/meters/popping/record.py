"""What the pop detector reports."""

from typing import Literal

from screentest.store.records import Record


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
    absent: str | None = None
