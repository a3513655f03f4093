"""What of an experiment goes to Immich, and what is said of each file."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

from screentest.archive.album import AlbumWanted
from screentest.archive.archiver import ArchiveTally
from screentest.archive.items import COVER, Item, storable
from screentest.errors import BadInput
from screentest.experiment.graph import digest
from screentest.media.decode import Clip, verify
from screentest.report.cover import result_lines, write_cover
from screentest.report.prose import without_title
from screentest.report.results import RenderResult, Results
from screentest.stages.gather import superseded
from screentest.store.files import made_once, safe_name, sha256_of
from screentest.store.store import Store

# Immich judges a file by its suffix, and takes no sound files.
_TAKEN = {".mp4", ".mov", ".mkv", ".webm", ".avi", ".png", ".webp", ".gif", ".jpg", ".jpeg"}
_MAX_PROSE_CHARACTERS = 4000


def _item(results: Results, render: RenderResult, path: Path, kind: str, block: str | None, name: str = "") -> Item:
    assert render.record
    date = datetime.fromisoformat(render.record.submitted_at)
    facts = {
        "experiment": results.name,
        "scene": render.scene,
        "arm": render.arm,
        "seed": render.seed,
        "commit": render.record.commit,
        "date": date.date(),
        "time": f"{date:%H:%M:%S} UTC",
        "kind": kind,
        "key": render.record.key,
        "host": "rehearsal" if render.rehearsal else None,
    }
    return Item(path, name or path.name, facts, date, block)


def _originals(results: Results, store: Store, outcome: ArchiveTally) -> Iterator[Item]:
    for render in (*(render for render in results.renders if render.clip), *superseded(results, store)):
        assert render.record
        for file, name in render.originals:
            path = store.render_folder(render.record) / file.name
            if path.suffix not in _TAKEN:
                outcome.notes.append(f"Immich cannot hold {name}, so only the store has it.")
            elif path.is_file() and sha256_of(path) == file.sha256:
                yield _item(results, render, path, "original", None, name)
            elif not results.archive.url_of(name):
                outcome.problems.append(f"{path} is gone, or is no longer what was rendered, so it is not archived.")


def _decodable(items: list[Item], results: Results, outcome: ArchiveTally) -> Iterator[Item]:
    """Immich takes any bytes that are named like a video, and an archived file is never replaced."""
    for item in items:
        try:
            if item.name not in results.archive.files:
                verify(Clip.of(item.path))
        except BadInput:
            outcome.problems.append(f"{item.path} is damaged, and is not archived. Delete it, to have it made again.")
        else:
            yield item


def _shown(results: Results) -> list[Item]:
    """Each baseline, then each of its variants with their side-by-side, in the order of rendering."""
    partner = {pair.variant: pair for pair in results.pairs}
    blocks: dict[RenderResult, list[Item]] = {}
    for render in results.renders:
        pair = partner.get(render)
        lead = pair.baseline if pair else render
        files = (render.labelled_clip, "labelled"), (pair and pair.side_by_side, "side-by-side")
        items = [_item(results, render, path, kind, lead.stem) for path, kind in files if isinstance(path, Path)]
        blocks.setdefault(lead, []).extend(items)
    return [item for items in sorted(filter(None, blocks.values()), key=lambda items: items[0].date) for item in items]


def _cover(results: Results, shown: list[Item]) -> Item:
    """Named by what it says, so that new results give a new picture and equal ones do not."""
    lines = result_lines(results)
    name = f"{safe_name(results.name)}_summary_{digest([results.title, lines])[:8]}.png"
    video = next((item for item in shown if item.facts["kind"] == "side-by-side"), shown[0]).path
    path = made_once(
        results.folder / "clips" / name, partial(write_cover, title=results.title, lines=lines, video=video)
    )
    return Item(path, name, {"experiment": results.name, "kind": "summary"}, shown[0].date, COVER)


def items_of(results: Results, store: Store, outcome: ArchiveTally) -> list[Item]:
    """The irreplaceable first. What has to be left out is told in `outcome`."""
    items = list(_originals(results, store, outcome))
    if shown := list(_decodable(_shown(results), results, outcome)):
        items += shown
        try:
            items.append(_cover(results, shown))
        except BadInput as error:
            outcome.problems += error.problems
    return items


def album_of(results: Results) -> AlbumWanted:
    prose = without_title(results.prose, results.title)
    prose = prose[:_MAX_PROSE_CHARACTERS] + "…" * (len(prose) > _MAX_PROSE_CHARACTERS)
    parts = results.title, "\n".join([*result_lines(results), *results.failed_gates[:10]]), prose
    return AlbumWanted(storable(f"screentest: {results.name}"), storable("\n\n".join(filter(None, parts))))
