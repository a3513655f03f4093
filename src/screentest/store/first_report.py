"""The parts of the first release's report.json that are kept nowhere else."""

from pydantic import Field

from screentest.store.records import Record, Versioned


class FirstClaim(Record):
    metric: str
    variant: str
    margin: float | None
    arm: str
    scene: str | None
    verdict: str
    n: int
    marks: list[str]


class _Measured(Record):
    state: str


class FirstReport(Versioned):
    claims: list[FirstClaim]
    measurements: list[_Measured] = Field(default_factory=list)
