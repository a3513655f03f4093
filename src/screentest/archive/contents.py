"""What of an experiment goes to Immich, and what is said of each file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from screentest.analysis.records import PairResult, RenderResult
from screentest.archive.archiver import ArchiveTally
from screentest.archive.descriptions import clip_lead, is_flagged
from screentest.archive.items import COVER, LABELLED, SIDE_BY_SIDE, SUMMARY, Item
from screentest.errors import BadInput
from screentest.experiment.graph import digest
from screentest.experiment.secrets import Secrets
from screentest.experiment.workflow_file import stored_graph
from screentest.media.decode import Clip, verify
from screentest.report.cover import write_cover
from screentest.report.headline import headline, worst_moment
from screentest.report.outcome import Outcome, labelled_path, with_labels
from screentest.store.files import made_once, safe_name, sha256_of
from screentest.store.records import Render
from screentest.store.store import Store

# Immich judges a file by its suffix, and takes no sound files.
_TAKEN = {".mp4", ".mov", ".mkv", ".webm", ".avi", ".png", ".webp", ".gif", ".jpg", ".jpeg"}
_PLAIN_FRAME = 11  # for a cover that has no pair to show; the very first frames may fade in


def _pair_of(outcome: Outcome, variant: RenderResult) -> PairResult | None:
    return next((pair for pair in outcome.analysis.pairs if pair.variant is variant), None)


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
    pair = _pair_of(outcome, render)
    lead = clip_lead(outcome.analysis, render, pair, kind == SIDE_BY_SIDE) if render.measurement else {}
    flagged = bool(block) and is_flagged(outcome.analysis, render, pair)
    return Item(path, name or path.name, facts, date, block, lead, flagged, bool((pair or render).measurement))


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
    blocks: dict[RenderResult, list[Item]] = {}
    for render in outcome.analysis.renders:
        pair = _pair_of(outcome, render)
        lead = pair.baseline if pair else render
        files = (outcome.labelled_clip(render), LABELLED), (pair and outcome.side_by_side(pair), SIDE_BY_SIDE)
        items = [_item(outcome, render, path, kind, lead.stem) for path, kind in files if isinstance(path, Path)]
        blocks.setdefault(lead, []).extend(items)
    return [item for items in sorted(filter(None, blocks.values()), key=lambda items: items[0].date) for item in items]


def _cover(outcome: Outcome, shown: list[Item]) -> Item:
    """It is named by what it shows, so that new results give a new picture and equal ones do not."""
    analysis, answer = outcome.analysis, headline(outcome.analysis)
    if (worst := worst_moment(analysis)) and outcome.side_by_side(worst.pair):
        renders, frame = [worst.pair.baseline, worst.pair.variant], worst.frame
    else:
        renders, frame = [next(filter(outcome.labelled_clip, analysis.renders))], _PLAIN_FRAME
    shows = digest([asdict(answer), [render.stem for render in renders], frame])
    name = f"{safe_name(analysis.name)}_summary_{shows[:8]}.png"
    write = partial(write_cover, headline=answer, arms=with_labels(analysis.name, *renders), frame=frame)
    path = made_once(outcome.folder / "clips" / name, write)
    facts = {"experiment": analysis.name, "kind": SUMMARY}
    return Item(path, name, facts, shown[0].date, COVER, {"result": answer.sentence})


def items_of(outcome: Outcome, superseded: Sequence[RenderResult], store: Store, tally: ArchiveTally) -> list[Item]:
    """The irreplaceable come first, and then the cover, since Immich makes thumbnails in the order of arrival.

    What has to be left out is told in `tally`.
    """
    items = list(_originals(outcome, superseded, store, tally))
    if shown := list(_decodable(_shown(outcome), outcome, tally)):
        try:
            items.append(_cover(outcome, shown))
        except BadInput as error:
            tally.problems += error.problems
    return items + shown


def awaited(outcome: Outcome) -> set[str]:
    """Names the archived files that still stand for the present plan, even where the store has lost their clips."""

    def by_id(render: RenderResult) -> RenderResult:
        """A render whose clip is gone has no stem of its own, but every stem ends in the render's id."""
        return replace(render, stem=render.record.prompt_id[:8]) if render.record and not render.clip else render

    renders = outcome.analysis.renders
    lost = [render for render in renders if render.record and not render.clip]
    # A lost clip is in no pair, so it may have stood on either side of any render of its group.
    mates = [(render, other) for render in lost for other in renders if other.group == render.group]
    shown: list[Iterable[RenderResult]] = [
        *([render] for render in renders),
        *([pair.baseline, pair.variant] for pair in outcome.analysis.pairs),
        *mates,
        *map(reversed, mates),
    ]
    ends = {labelled_path(outcome.folder, *map(by_id, each)).name for each in shown}
    return {
        name
        for name in outcome.archive.files
        if name in ends or any(name.endswith(f"_{end}") and not name.endswith(f"_beside_{end}") for end in ends)
    }
