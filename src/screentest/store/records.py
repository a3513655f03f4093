"""What the store keeps. Field names carry their units; a figure that is missing is None, beside its reason."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict  # the one that pydantic takes before Python 3.12

from screentest.store.files import id_of

FORMAT = 1
# Records also come from the results branch, and must not be able to name a place outside the store.
PathPart = Annotated[str, Field(pattern=r"^([^./\\][^/\\]*)?$")]


def now() -> datetime:
    return datetime.now(UTC)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Versioned(Record):
    """A record that is a file of its own."""

    format: int = FORMAT


class ModelFile(Record):
    size_bytes: int | None = None
    modified: float | None = None
    namesakes: str | None = None
    """This is a hash of the sizes and dates of the files of that name in the host's other folders."""

    @property
    def is_known(self) -> bool:
        return self.size_bytes is not None

    def differs_from(self, other: "ModelFile") -> bool:
        """What either does not know is no difference, so that an upgrade makes nothing again."""
        both = zip(self.model_dump().values(), other.model_dump().values(), strict=True)
        return any(None not in (ours, theirs) and ours != theirs for ours, theirs in both)


class Kernel(Record):
    path: str
    architectures: list[str] = []
    native: bool | None = None


class Pack(Record):
    url: str | None = None
    commit: str | None = None
    kernels: list[Kernel] = []
    imported: bool | None = None


class Environment(Record):
    host: str
    launch: str
    label: str | None = None
    """What the person who ran it said that the host was."""
    comfyui_version: str | None = None
    pytorch_version: str | None = None
    device: str | None = None
    device_type: str | None = None
    architecture: str | None = None
    driver: str | None = None
    arguments: list[str] = []
    node_packs: list[str] = []
    packs: dict[str, Pack] | None = None
    """By folder name. Only the probe can tell."""
    models: dict[str, ModelFile] = {}

    @property
    def rehearsal(self) -> bool:
        return self.comfyui_version == "rehearsal"

    @property
    def version(self) -> object:
        """What may change a clip, unlike a mere restart."""
        return self.model_dump(exclude={"host", "launch", "models"})

    def models_unlike(self, other: "Environment") -> list[str]:
        """Names the files that both know, and whose size or date differs."""
        both = ((name, ours, other.models[name]) for name, ours in self.models.items() if name in other.models)
        return sorted(name for name, ours, theirs in both if ours.differs_from(theirs))

    def models_replaced_in(self, later: "Environment") -> list[str]:
        """A copy on another host has a date of its own, so there only its size tells."""
        is_same_host = self.host == later.host or self.launch == later.launch
        unlike = self.models_unlike(later)
        return [n for n in unlike if is_same_host or self.models[n].size_bytes != later.models[n].size_bytes]


class Timing(Record):
    total_s: float | None = None
    total_absent: str | None = None
    sampling_s: float | None = None
    sampling_absent: str | None = None
    sampling_method: Literal["websocket", "probe"] = "websocket"
    step_s: float | None = None
    cold: bool = False
    shared: bool = False
    cached_nodes: list[str] = []


class VramSample(TypedDict):
    """Not a model: a report reads a third of a million of them."""

    at_s: float
    device_bytes: int
    torch_bytes: int


class Vram(Record):
    device_peak_bytes: int
    device_method: Literal["polled", "nvml"] = "polled"
    """Also that of the idle level, the capacity and the rate."""
    torch_peak_bytes: int
    torch_method: Literal["polled", "probe"] = "polled"
    torch_reserved_bytes: int | None = None
    idle_bytes: int
    capacity_bytes: int
    saturated: bool
    samples_per_s: float
    samples: list[VramSample]
    """Always polled."""


class Peaks(Record):
    """From the probe."""

    torch_peak_bytes: int | None = None
    torch_reserved_bytes: int | None = None
    device_peak_bytes: int | None = None


class NodeFigures(Peaks):
    id: str
    class_type: str
    seconds: float
    finished: bool


class HostFile(Record):
    """A file as ComfyUI's /view names it."""

    filename: str
    subfolder: str = ""
    type: str = "output"


class OutputFile(Record):
    on_host: HostFile
    saver: int
    name: PathPart = ""
    sha256: str = ""
    size_bytes: int = 0
    role: Literal["clip", "audio", "extra"] = "extra"


class JobText(Record):
    """What a job said, kept so that `evidence` can be checked again without rendering."""

    node_text: list[str] = []
    log: list[str] = []
    complete: bool = False


class Captured(Record):
    name: str
    segment: str
    block: int
    step: int
    sigma: float
    rows: int
    of_rows: int


class Instrument(Record):
    """What one of our nodes did in one sampling run, from the manifest that it wrote."""

    model_config = ConfigDict(frozen=True, extra="allow")

    kind: str
    forwards: int = 0
    fallback: str | None = None
    skipped: int | None = None
    conditions: dict[str, Any] | None = None
    fingerprint: dict[str, str] | None = None
    tensors: list[Captured] = []
    file: PathPart = ""
    sha256: str = ""


# `submitted` and `rendered` are written ahead of each step, so that a killed run can be picked up.
State = Literal["submitted", "rendered", "done", "out_of_memory", "failed", "abandoned"]


class Render(Versioned):
    """One attempt at one key. A key can hold several, and a finished one never changes."""

    key: PathPart
    prompt_id: PathPart
    experiment: str
    scene: str
    arm: str
    seed: int | None
    submitted_at: str
    commit: str | None = None
    run: str | None = None
    """It is equal for the renders that one command made."""
    planned_with: str | None = None
    """It is equal for the arms that were planned together at one seed."""
    state: State = "submitted"
    error: str | None = None
    environment: Environment
    prefixes: dict[str, str]
    """By the id of each saver, the preferred one first."""
    has_short_names: bool = False
    """The first release did not shorten long names, and its files and their archive are found by them."""
    loaders: list[str] = []
    """The nodes that load whole models. If one ran, the render was cold."""
    graph: dict[str, Any]
    holds_secret: bool | None = None
    """If so it is masked in `graph`, but not in the graph that the host embeds in the files."""
    files: list[OutputFile] = []
    timing: Timing = Timing()
    warm_up_s: float | None = None
    """The host spent this on a discarded render just before."""
    vram: Vram | None = None
    vram_absent: str | None = None
    nodes: list[NodeFigures] = []
    """Those that ran, in order. Only the probe can tell."""
    probe_absent: dict[str, str] = {}
    """What a probe that was there could not measure, and why."""
    text: JobText = JobText()
    instruments: list[Instrument] = []

    @property
    def content_id(self) -> str:
        """Measurements are kept by this id of its clip's bytes."""
        return id_of(file.sha256 for role in ("clip", "audio") for file in self.files if file.role == role)


class Pruned(Versioned):
    """It lies beside a render whose files were removed on purpose, so that the render still counts as finished."""

    sha1: dict[str, str]
    """Immich finds each file by this. They are by name."""
    in_immich: bool
    """This is as of when Immich was last asked."""


class MeterResults(Versioned):
    """What meters made of one clip or one pair, each under a key that names the meter and all that it read."""

    by_key: dict[str, Any] = {}


class ArchivedFile(Record):
    sha1: str
    date: datetime
    block: str | None
    asset_id: str | None = None
    sent: bool = False
    """By us, with a sidecar: bytes that were there already keep their own description."""
    verified: bool = False
    described: str | None = None
    """This is a digest of the description that we gave it, which tells ours from one that a person has edited."""
    flagged: bool = False
    off_timeline: bool = False
    """We have put it there once. If it is on the timeline again, a person wants it so."""


class Archive(Versioned):
    """What of an experiment is in Immich, by file name."""

    web_url: str = ""
    album_id: str | None = None
    files: dict[str, ArchivedFile] = {}
    taken_out: list[str] = []
    """We took these superseded assets out of the album. One that is in it again was put there by a person."""
    superseded_lists: list[str] = []
    """These albums mark superseded assets, for a key that cannot take them out."""

    @property
    def album_url(self) -> str | None:
        return f"{self.web_url}/albums/{self.album_id}" if self.album_id else None

    def url_of(self, name: str) -> str | None:
        file = self.files.get(name)
        return f"{self.web_url}/photos/{file.asset_id}" if file and file.verified else None


class HostInputs(Versioned):
    """Checksums of the input files that live on the host, so that keys can be computed offline."""

    sha256: dict[str, str] = {}


class Keys(Versioned):
    """Every key that an experiment has planned, so that its records can be picked out from all the others."""

    keys: list[PathPart] = []
    last: str | None = None
    """This is a digest of those that it planned last, in this store."""


class Refutation(Record):
    look: str
    """This is its key in `Entry.judged`."""
    claim: str
    seeds: int
    about: list[str]
    """Each names one scene's baseline and variant, at any seed."""


class Entry(Versioned):
    """One step in the history of an experiment's claims. Entries are only ever added."""

    made: list[str] = []
    """The ids of claims that were first seen then."""
    judged: dict[str, list[str]] = {}
    """For each comparison, the renders that it was judged on."""
    refuted: list[Refutation] = []
    at: datetime = Field(default_factory=now)


SkipReason = Literal[
    "decided", "futile", "searched", "later", "collapsed", "out_of_memory", "evidence", "failed", "budget"
]


class Skips(Versioned):
    """What a schedule last left out, so that a plan can know it without measuring."""

    design: str
    """This is a hash of the settings and keys that it holds for."""
    reasons: dict[str, SkipReason] = {}
    """They are by key."""
    is_budget_spent: bool = False
    """This is about the page's budget. One that a flag gave holds for that run alone."""


class MadeFiles(Versioned):
    """Checksums of the files that are made from renders, by name."""

    sha256: dict[str, str] = {}


class Pin(Record):
    scene: str
    arm: str
    seed: int | None
    prompt_id: str
    commit: str | None
    environment: Environment
    files: list[OutputFile]


class Golden(Versioned):
    pins: list[Pin] = []
