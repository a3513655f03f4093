"""What of an experiment goes to Immich, and what is said of each file."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

from screentest.archive.album import AlbumWanted
from screentest.archive.items import COVER, Item, storable
from screentest.experiment.graph import digest
from screentest.report.cover import result_lines, write_cover
from screentest.report.prose import without_title
from screentest.report.results import RenderResult, Results
from screentest.store.files import made_once, safe_name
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


def _originals(results: Results, store: Store) -> Iterator[Item]:
    for render in results.renders:
        if render.record and render.measurement:  # what could not be decoded is not passed off as archived
            for file, name in render.originals:
                yield _item(results, render, store.render_folder(render.record) / file.name, "original", None, name)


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
    video = next((pair.side_by_side for pair in results.pairs if pair.side_by_side), shown[0].path)
    path = made_once(
        results.folder / "clips" / name, partial(write_cover, title=results.title, lines=lines, video=video)
    )
    return Item(path, name, {"experiment": results.name, "kind": "summary"}, shown[0].date, COVER)


def items_of(results: Results, store: Store) -> tuple[list[Item], list[Item]]:
    """Those to archive, the irreplaceable first; and those that Immich cannot hold."""
    originals, shown = list(_originals(results, store)), _shown(results)
    taken = [item for item in originals if item.path.suffix in _TAKEN]
    left = [item for item in originals if item.path.suffix not in _TAKEN]
    return [*taken, *shown, *([_cover(results, shown)] if shown else [])], left


def album_of(results: Results) -> AlbumWanted:
    prose = without_title(results.prose, results.title)
    prose = prose[:_MAX_PROSE_CHARACTERS] + "…" * (len(prose) > _MAX_PROSE_CHARACTERS)
    parts = results.title, "\n".join([*result_lines(results), *results.failed_gates[:10]]), prose
    return AlbumWanted(storable(f"screentest: {results.name}"), storable("\n\n".join(filter(None, parts))))
