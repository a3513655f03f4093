"""The experiments of a plain store, read with neither git nor their files. Damage to one stops no other."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from screentest.errors import BadInput
from screentest.lab.first_summaries import completed
from screentest.lab.register_file import Row, in_brief
from screentest.lab.register_verdicts import earlier_refutations, set_verdict
from screentest.lab.shared_files import is_in_place, kind_of
from screentest.store.branch_records import Refutations, Source, Summary
from screentest.store.files import safe_name
from screentest.store.records import Entry, JobText, Keys, Render, Versioned
from screentest.store.store import R, Store, parse_record
from screentest.store.votes import Vote

NOT_REPORTED = "It has no report yet. Run `screentest report`."


@dataclass
class StoredExperiment:
    folder: Path
    records: list[Versioned] = field(default_factory=list)
    """These are the sound ones in its folder."""
    renders: list[Render] = field(default_factory=list)
    """These are all the attempts at the keys that it has ever planned, oldest first."""
    damage: list[str] = field(default_factory=list)
    summary: Summary | None = None

    def of_kind(self, kind: type[R]) -> list[R]:
        return [record for record in self.records if isinstance(record, kind)]

    @property
    def name(self) -> str:
        """Its folder has only a form of it that is safe in a path."""
        named = [each.name for each in self.records if isinstance(each, Summary | Source)]
        own = (each.experiment for each in self.renders if safe_name(each.experiment) == self.folder.name)
        return named[0] if named else next(own, self.folder.name)


def submitted(render: Render) -> datetime:
    return datetime.fromisoformat(render.submitted_at).astimezone(UTC)


def _read(store: Store, path: Path) -> Versioned | None:
    """A message names the file by its place in the store, since it may be published."""
    place = path.relative_to(store.root).as_posix()
    if not (kind := kind_of(place)):
        return None
    try:
        record = parse_record(path.read_bytes(), kind, place)
        if isinstance(record, Render):
            submitted(record)
    except OSError as error:
        raise BadInput(f"{place}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{place}: this record is damaged. Restore it, or move it out of the store.") from error
    if not is_in_place(record, place):
        raise BadInput(f"{place}: this record belongs elsewhere. Move it back, or out of the store.")
    return record


def _sound(store: Store, paths: Iterator[Path], damage: list[str]) -> Iterator[Versioned]:
    for path in sorted(paths):
        try:
            yield from filter(None, [_read(store, path)])
        except BadInput as error:
            damage += error.problems


def _is_whole(page: Path) -> bool:
    with suppress(OSError):
        return b"</html>" in page.read_bytes()
    return False


def _experiment(store: Store, folder: Path) -> StoredExperiment:
    found = StoredExperiment(folder)
    for pattern in "*.json", "votes/[!.]*.json", "history/[!.]*.json":
        found.records += _sound(store, folder.glob(pattern), found.damage)
    for key in (key for planned in found.of_kind(Keys) for key in planned.keys):
        for render in _sound(store, (store.root / "renders" / key).glob("*/render.json"), found.damage):
            assert isinstance(render, Render)
            # A lab's VRAM samples and logs do not all fit in memory.
            found.renders.append(render.model_copy(update={"vram": None, "text": JobText()}))
    found.renders.sort(key=submitted)
    for summary in found.of_kind(Summary):
        report_json = b""
        with suppress(OSError):
            report_json = b"" if summary.design else (folder / "report.json").read_bytes()
        found.summary = summary if summary.design else completed(summary, report_json)
    if found.summary and not _is_whole(page := folder / "report.html"):
        found.damage.append(f"experiments/{folder.name}/{page.name} is missing or cut short. Run `screentest report`.")
    return found


def stored_experiments(store: Store) -> list[StoredExperiment]:
    if not store.root.is_dir():
        raise BadInput(f"{store.root}: there is no store here. Run an experiment first, or pass the right --store.")
    if (inner := store.root / ".screentest").is_dir():
        raise BadInput(f"{store.root}: this is a lab's folder, and not its store. Pass --store {inner}.")
    folders = sorted(folder for folder in store.root.glob("experiments/[!.]*") if folder.is_dir())
    found = (_experiment(store, folder) for folder in folders)
    return [each for each in found if each.records or each.damage]


def _unreported_renders(experiment: StoredExperiment, summary: Summary) -> list[str]:
    """A report that went back to earlier renders is still newer, as a file, than those that it left out."""
    written = datetime.fromtimestamp((experiment.folder / "summary.json").stat().st_mtime, UTC)
    own = (render for render in experiment.renders if render.experiment == summary.name)
    is_behind = any(submitted(render) > max(written, summary.as_of or written) for render in own)
    if is_behind:
        return ["It has renders that were made after its report."]
    differs = any(keys.last and summary.planned not in (None, keys.last) for keys in experiment.of_kind(Keys))
    if differs and (experiment.folder / "keys.json").stat().st_mtime > written.timestamp():
        return ["Its workflows or seeds were changed after its report."]
    return []


def _set_progress(row: Row, renders: list[Render]) -> None:
    latest = {render.key: render for render in renders}.values()
    row.gpu_s = round(sum(render.timing.total_s or 0 for render in latest), 3) if renders else None
    if errors := [render.error or "A render failed." for render in latest if render.state == "failed"]:
        row.state, row.stage, row.reason = "blocked", "render", in_brief(errors, shown=1)
    elif any(render.state in ("submitted", "rendered") for render in latest):
        row.reason = "It is rendering, or its run was stopped."
    elif any(render.state in ("done", "out_of_memory") for render in latest):
        row.state, row.reason = "rendered", NOT_REPORTED


def row_of(experiment: StoredExperiment) -> Row:
    row = Row(next((source.branch for source in experiment.of_kind(Source)), ""), experiment.name)
    row.votes = len({(vote.voter, vote.on) for vote in experiment.of_kind(Vote)})
    if summary := experiment.summary:
        refuted = (claim for each in experiment.of_kind(Refutations) for claim in each.claims)
        earlier = earlier_refutations(summary, refuted, len(experiment.of_kind(Entry)))
        row.doubts = [*earlier, *_unreported_renders(experiment, summary), *summary.doubts]
        row.hypothesis, row.figures, row.gpu_s = summary.hypothesis, summary.figures, summary.gpu_s
        row.links = {"report": str(page)} if (page := experiment.folder / "report.html").is_file() else {}
        row.links |= {"album": summary.album_url} if summary.album_url else {}
        set_verdict(row, summary)
    else:
        _set_progress(row, experiment.renders)
    if experiment.damage:
        row.state, row.stage, row.reason, row.sentence = "damaged", None, in_brief(experiment.damage), None
    return row
