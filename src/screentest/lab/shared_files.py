"""The files of a store that are shared: which they are, whether one can be read, and how two copies merge."""

import re
from contextlib import suppress
from dataclasses import dataclass

from screentest.errors import BadInput
from screentest.store.branch_records import Refutations, Source, Stage, Summary
from screentest.store.graph_records import MadeGraphs
from screentest.store.records import FORMAT, Archive, Entry, HostInputs, Keys, MeterResults, Render, Skips, Versioned
from screentest.store.store import R, experiment_path, parse_record, record_text, stage_path
from screentest.store.votes import Vote

MARK = "screentest.json"
REPORT = re.compile(
    r"experiments/[^/]+/(report\.\w+|summary\.json|measurements\.\w+|picture\.jpg|(charts|graphs)/[^/]+"
    r"|choice[^/]*\.api\.json)"
)
SHARED = re.compile(
    rf"(?!(.*/)?\.)({REPORT.pattern}|renders/[^/]+/[^/]+/render\.json"
    r"|(measurements|(branches|experiments)/[^/]+)/[^/]+\.json|experiments/[^/]+/(pops|stills|votes|history|sources)/.+)"
)
_OF_AN_EXPERIMENT: dict[str, type[Versioned]] = {
    "summary.json": Summary,
    "source.json": Source,
    "keys.json": Keys,
    "immich.json": Archive,
    "host-inputs.json": HostInputs,
    "graphs.json": MadeGraphs,
    "skips.json": Skips,
    "refutations.json": Refutations,
    "report.json": Versioned,
    "votes": Vote,
    "history": Entry,
}
_PROGRESS = {"submitted": 0, "rendered": 1, "done": 3}


def folder_of(path: str) -> str:
    """Returns that of its experiment, its branch or its key."""
    return "/".join(path.split("/")[:2])


def kind_of(path: str) -> type[Versioned] | None:
    """Returns None for what is no record, and for measurements, which are made again when they are damaged."""
    top, *rest = path.split("/")
    if not path.endswith(".json"):
        return None
    if top == "experiments":
        return _OF_AN_EXPERIMENT.get(rest[1])
    return Render if top == "renders" else Stage if top == "branches" else Versioned if path == MARK else None


@dataclass(frozen=True)
class Damage:
    path: str
    newer_format: int | None = None
    """Such a record is sound to a later release, so nothing may replace it."""

    def __str__(self) -> str:
        if self.newer_format:
            reads = f"this screentest reads up to {FORMAT}"
            return f"results:{self.path} is written in format {self.newer_format}, and {reads}. Upgrade screentest."
        return f"results:{self.path} is damaged. Push a store that has it, or delete it from that branch."


def is_in_place(record: Versioned, path: str) -> bool:
    """A record that was copied elsewhere would speak for another experiment."""
    if isinstance(record, Summary | Source):
        return path.startswith(f"{experiment_path(record.name)}/")
    if isinstance(record, Stage):
        return path == stage_path(record.branch, record.stage)
    return not isinstance(record, Render) or path == f"renders/{record.key}/{record.prompt_id}/render.json"


def damage_in(path: str, content: bytes) -> Damage | None:
    with suppress(BadInput, RecursionError):
        if not (kind := kind_of(path)) or is_in_place(parse_record(content, kind, path), path):
            return None
    with suppress(ValueError):
        if (format := Versioned.model_validate_json(content).format) > FORMAT:
            return Damage(path, format)
    return Damage(path)


def merged(path: str, sent: bytes, held: bytes) -> bytes:
    """Returns what a file becomes when the two sides differ, and neither is damaged."""

    def both(kind: type[R]) -> tuple[R, R]:
        return parse_record(sent, kind, path), parse_record(held, kind, path)

    kind = kind_of(path)
    if kind is Render:
        new, old = (_PROGRESS.get(render.state, 2) for render in both(Render))
        return sent if new > old else held
    if kind is Stage:
        newer, older = both(Stage)
        return sent if newer.at >= older.at or newer.stage == "review" else held  # A review only starts a build.
    if kind is Source:
        planned, replaced = both(Source)
        return sent if planned.at >= replaced.at else held
    if kind is Keys:
        return record_text(Keys(keys=sorted({key for each in both(Keys) for key in each.keys}))).encode()
    if kind is MadeGraphs:
        offered, shared = (each.by_source for each in both(MadeGraphs))
        later = {name: g for name, g in offered.items() if name not in shared or g.revision > shared[name].revision}
        return record_text(MadeGraphs(by_source=shared | later)).encode()
    if kind is Refutations:
        claims = sorted({claim for each in both(Refutations) for claim in each.claims})
        return record_text(Refutations(claims=claims)).encode()
    if kind is Archive:
        ours, theirs = both(Archive)
        if ours.web_url == theirs.web_url:
            united = {"files": theirs.files | ours.files, "album_id": ours.album_id or theirs.album_id}
            return record_text(ours.model_copy(update=united)).encode()
    if path.startswith("measurements/meters-"):
        with suppress(BadInput):  # It is a cache, so a damaged one just gives way.
            sent_results, held_results = both(MeterResults)
            return record_text(MeterResults(by_key=held_results.by_key | sent_results.by_key)).encode()
    return sent
