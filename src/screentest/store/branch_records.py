"""What the store keeps of a lab's branches: their files, their stages, and their reports in brief."""

from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, Field

from screentest.masking import without_credentials
from screentest.store.records import PathPart, Versioned, now

_Masked = Annotated[str, AfterValidator(without_credentials)]
_DIRTY = "-dirty"


class Source(Versioned):
    """The copy of an experiment's files that its branch last planned. It outlives the branch."""

    name: str
    branch: str
    commit: str
    snapshot: PathPart
    is_new: bool
    """False for a change to an experiment that main had already."""
    edits: list[str] = Field(default_factory=list)
    """These mark each form that it had on its branch, so that a branch that only inherited one can be told."""
    at: AwareDatetime = Field(default_factory=now)
    """It is after that of the copy that it replaces, whatever the clock says."""


StageName = Literal["preflight", "plan", "lock", "render", "compare", "archive", "review"]
Ending = Literal["cut short", "aborted", "errored", "outage"]


class Stage(Versioned):
    """How the last run of one stage ended for a branch."""

    branch: str
    stage: StageName
    commit: str | None = None
    problems: list[_Masked] = Field(default_factory=list)
    experiments: dict[str, list[_Masked]] = Field(default_factory=dict)
    """Each with the problems that are its own."""
    build_url: _Masked | None = None
    at: AwareDatetime = Field(default_factory=now)
    """It is after that of every earlier stage of the branch, whatever the clock says."""
    ending: Ending | None = None
    """This says how it stopped, if not through a fault of the experiment or of the settings."""
    renders_left: int = 0
    seconds_each: float | None = None
    """These two are a plan's estimate."""


class Summary(Versioned):
    """A report in brief, for the register, with what tells it from another report of the same experiment."""

    name: str
    hypothesis: str
    as_of: AwareDatetime | None
    """The time of the newest thing that the report knew of."""
    verdict: Literal["confirmed", "refuted", "mixed", "undecided"] | None = None
    sentence: str | None = None
    short: str | None = None
    tone: Literal["good", "bad", "unsure"] | None = None
    """These three are the report's headline. Earlier releases wrote none."""
    prose: str = ""
    """This is the text of the experiment's page, for a search."""
    answer: str | None = None
    """This is a search's one sentence."""
    harm: str | None = None
    figures: list[str] = Field(default_factory=list)
    gpu_s: Annotated[float, Field(allow_inf_nan=False)] = 0
    album_url: str | None = None
    doubts: list[str] = Field(default_factory=list)
    refuted: list[str] = Field(default_factory=list)
    """These name the claims that it refutes."""
    recalled_entries: int = 0
    """If it tells of an earlier refutation, it has read this many entries of the history."""
    design: str | None = None
    """This is a digest of the page and the planned renders. Earlier releases wrote none, nor any doubts."""
    planned: str | None = None
    """This is a digest of the planned renders alone, as in `Keys.last`."""
    commit: Annotated[str, Field(pattern=rf"^[0-9a-f]+({_DIRTY})?$")] | None = None
    planned_at: AwareDatetime | None = None
    voted_at: AwareDatetime | None = None
    finished: int = 0
    finished_keys: list[str] = Field(default_factory=list)

    @property
    def base_commit(self) -> str | None:
        return self.commit and self.commit.removesuffix(_DIRTY)

    @property
    def is_committed(self) -> bool:
        return bool(self.commit) and self.commit == self.base_commit


def claim_name(metric: str, variant: str, margin: float | None, arm: str, scene: str | None) -> str:
    within, where = f" within {margin:g}" if margin else "", f" in {scene}" if scene else ""
    return f"{metric} {variant}{within}, with {arm}{where}"


class Refutations(Versioned):
    """The claims that any report on the results branch has refuted. It outlives those reports."""

    claims: list[str] = Field(default_factory=list)
