"""What the store keeps of a lab's branches: their files, their stages, and their reports in brief."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from screentest.store.records import PathPart, Versioned, now


class Source(Versioned):
    """The copy of an experiment's files that its branch last planned. It outlives the branch."""

    name: str
    branch: str
    commit: str
    snapshot: PathPart
    is_new: bool
    """False for a change to an experiment that main had already."""
    at: datetime = Field(default_factory=now)


StageName = Literal["preflight", "plan", "lock", "render", "compare", "archive", "review"]


class Stage(Versioned):
    """How the last run of one stage ended for a branch."""

    branch: str
    stage: StageName
    commit: str | None = None
    problems: list[str] = Field(default_factory=list)
    experiments: dict[str, list[str]] = Field(default_factory=dict)
    """Each with the problems that are its own."""
    build_url: str | None = None
    at: datetime = Field(default_factory=now)


class Summary(Versioned):
    """A report in brief, for the register."""

    name: str
    hypothesis: str
    as_of: datetime | None
    """The time of the newest thing that the report knew of."""
    verdict: Literal["confirmed", "refuted", "mixed", "undecided"] | None = None
    harm: str | None = None
    figures: list[str] = Field(default_factory=list)
    gpu_s: float = 0
    album_url: str | None = None
