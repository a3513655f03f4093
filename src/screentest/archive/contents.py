"""What of an experiment goes to Immich, and what is said of each file."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from screentest.analysis.analysis import Analysis
from screentest.analysis.records import RenderResult
from screentest.archive.album import AlbumWanted
from screentest.archive.archiver import ArchiveTally
from screentest.archive.items import COVER, Item, storable
from screentest.errors import BadInput
from screentest.experiment.graph import digest
from screentest.experiment.secrets import Secrets
from screentest.experiment.workflow_file import stored_graph
from screentest.media.decode import Clip, verify
from screentest.report.cover import result_lines, write_cover
from screentest.report.outcome import Outcome, with_labels
from screentest.report.prose import without_title
from screentest.store.files import made_once, safe_name, sha256_of
from screentest.store.records import Render
from screentest.store.store import Store

# Immich judges a file by its suffix, and takes no sound files.
_TAKEN = {".mp4", ".mov", ".mkv", ".webm", ".avi", ".png", ".webp", ".gif", ".jpg", ".jpeg"}
_MAX_PROSE_CHARACTERS = 4000


def _item(outcome: Outcome, render: RenderResult, path: Path, kind: str, block: str | None, name: str = "") -> Item:
    assert render.record
    date = datetime.fromisoformat(render.record.submitted_at)
    facts = {
        "experiment": outcome.analysis.name,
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


def _embeds_secret(record: Render) -> bool:
    """Earlier releases did not note it, and masked only some."""
    if record.holds_secret is not None:
        return record.holds_secret
    return bool(Secrets.of([stored_graph(record)]))


def _originals(
    outcome: Outcome, superseded: Sequence[RenderResult], store: Store, tally: ArchiveTally
) -> Iterator[Item]:
    for render in (*(render for render in outcome.analysis.renders if render.clip), *superseded):
        assert render.record
        if _embeds_secret(render.record):
            tally.notes.append(
                f"{render.name}: the host wrote a secret of its workflow into the original, so only the labelled copy "
                "is archived. Let the node read its key from the host's environment."
            )
            continue
        for file, name in render.originals:
            path = store.render_folder(render.record) / file.name
            if path.suffix not in _TAKEN:
                tally.notes.append(f"Immich cannot hold {name}, so only the store has it.")
            elif path.is_file() and sha256_of(path) == file.sha256:
                yield _item(outcome, render, path, "original", None, name)
            elif not outcome.archive.url_of(name):
                tally.problems.append(f"{path} is gone, or is no longer what was rendered, so it is not archived.")


def _decodable(items: list[Item], outcome: Outcome, tally: ArchiveTally) -> Iterator[Item]:
    """Immich takes any bytes that are named like a video, and an archived file is never replaced."""
    for item in items:
        try:
            if item.name not in outcome.archive.files:
                verify(Clip.of(item.path))
        except BadInput:
            tally.problems.append(f"{item.path} is damaged, and is not archived. Delete it, to have it made again.")
        else:
            yield item


def _shown(outcome: Outcome) -> list[Item]:
    """Lists each baseline, then each of its variants with their side-by-side, in the order of rendering."""
    partner = {pair.variant: pair for pair in outcome.analysis.pairs}
    blocks: dict[RenderResult, list[Item]] = {}
    for render in outcome.analysis.renders:
        pair = partner.get(render)
        lead = pair.baseline if pair else render
        files = (outcome.labelled_clip(render), "labelled"), (pair and outcome.side_by_side(pair), "side-by-side")
        items = [_item(outcome, render, path, kind, lead.stem) for path, kind in files if isinstance(path, Path)]
        blocks.setdefault(lead, []).extend(items)
    return [item for items in sorted(filter(None, blocks.values()), key=lambda items: items[0].date) for item in items]


def _cover(outcome: Outcome, shown: list[Item]) -> Item:
    """It is named by what it says, so that new results give a new picture and equal ones do not."""
    analysis, lines = outcome.analysis, result_lines(outcome.analysis)
    name = f"{safe_name(analysis.name)}_summary_{digest([analysis.title, lines])[:8]}.png"
    pairs = ((pair.baseline, pair.variant) for pair in analysis.pairs if outcome.side_by_side(pair))
    first = next(pairs, None) or [next(filter(outcome.labelled_clip, analysis.renders))]
    write = partial(write_cover, title=analysis.title, lines=lines, arms=with_labels(analysis.name, *first))
    path = made_once(outcome.folder / "clips" / name, write)
    return Item(path, name, {"experiment": analysis.name, "kind": "summary"}, shown[0].date, COVER)


def items_of(outcome: Outcome, superseded: Sequence[RenderResult], store: Store, tally: ArchiveTally) -> list[Item]:
    """The irreplaceable come first. What has to be left out is told in `tally`."""
    items = list(_originals(outcome, superseded, store, tally))
    if shown := list(_decodable(_shown(outcome), outcome, tally)):
        items += shown
        try:
            items.append(_cover(outcome, shown))
        except BadInput as error:
            tally.problems += error.problems
    return items


def album_of(analysis: Analysis) -> AlbumWanted:
    prose = without_title(analysis.prose, analysis.title)
    if len(prose) > _MAX_PROSE_CHARACTERS:
        prose = prose[:_MAX_PROSE_CHARACTERS] + "…"
    parts = analysis.title, "\n".join([*result_lines(analysis), *analysis.failed_gates[:10]]), prose
    return AlbumWanted(storable(f"screentest: {analysis.name}"), storable("\n\n".join(filter(None, parts))))
