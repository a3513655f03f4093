"""What the detector saw, and what counting makes of it."""

from pydantic import Field

from screentest.store.records import Record, Versioned

# Raise this whenever sampling or detecting could come out differently: cached sightings are kept by it.
METHOD_VERSION = 1

Box = tuple[int, int, int, int]


class Sighting(Record):
    label: str
    score: float
    box: Box


class Sample(Record):
    frame: int
    sightings: list[Sighting]


class Survey(Versioned):
    """Everything seen in a clip, whatever was expected, so that an edit of `expect` detects nothing again."""

    labels: list[str]
    width: int
    height: int
    cuts: list[int]
    samples: list[Sample]
    cut_short: bool
    cpu_s: float


class CountChange(Record):
    """Objects came or went inside `box`, after `before_frame` and by `frame`."""

    label: str
    frame: int
    before_frame: int
    before: int
    after: int
    box: Box


class Adherence(Versioned):
    detector: str
    expect: dict[str, int]
    share: float | None = None
    """Of the sampled frames, those that have every expected count."""
    changes: list[CountChange] = Field(default_factory=list)
    frames: list[int] = Field(default_factory=list)
    counts: dict[str, list[int]] = Field(default_factory=dict)
    """By label, one for each of `frames`."""
    cut_short: bool = False
    """The CPU budget ran out, so fewer frames were sampled than planned."""
    cpu_s: float | None = None
    absent: str | None = None
