"""One frame of each clip, to stand for it in the matrix, and the picture that stands for the experiment."""

from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw

from screentest.analysis.analysis import Analysis
from screentest.analysis.records import RenderResult
from screentest.report.headline import moment_of, worst_moment
from screentest.store.files import write_bytes

_BOX_COLOUR, _GAP = "#ff3b47", 4


class Still(NamedTuple):
    frame: int
    path: Path


def _same_time(frame: int, of: RenderResult, to: RenderResult) -> int:
    assert of.measurement
    assert to.measurement
    return min(int(frame * to.measurement.fps / of.measurement.fps + 1e-6), to.measurement.frames - 1)


def stills_of(analysis: Analysis, folder: Path) -> dict[RenderResult, Still]:
    """A harmed variant shows its worst moment. The other arms of its take show that time too, so as to compare."""
    pairs = sorted((pair for pair in analysis.shown_pairs if pair.measurement), key=lambda pair: -pair.harm_score)
    frames: dict[RenderResult, int] = {}
    if worst := worst_moment(analysis):
        pairs.insert(0, worst.pair)
    for pair in pairs:
        if pair.baseline in frames and pair.harm_score < 1 and pair.variant not in analysis.collapsed:
            frames.setdefault(pair.variant, _same_time(frames[pair.baseline], pair.baseline, pair.variant))
        else:
            frames.setdefault(pair.variant, _same_time(moment_of(pair).frame, pair.variant, pair.variant))
            frames.setdefault(pair.baseline, _same_time(frames[pair.variant], pair.variant, pair.baseline))
    frames = {r: r.measurement.frames // 2 for r in analysis.with_pinned if r.measurement} | frames
    return {render: Still(n, folder / "stills" / f"{render.stem[-8:]}_{n}.jpg") for render, n in frames.items()}


def _with_boxes(render: RenderResult, still: Still) -> Image.Image:
    assert render.measurement
    with Image.open(still.path) as stored:
        picture = stored.convert("RGB")
    scale, pen = picture.width / render.measurement.shown_size[0], ImageDraw.Draw(picture)
    for pop in render.measurement.popping.events:
        if pop.before_frame <= still.frame <= pop.after_frame:
            x, y, w, h = (scale * value for value in pop.box)
            pen.rectangle((x, y, x + w, y + h), outline=_BOX_COLOUR, width=2)
    return picture


def write_picture(analysis: Analysis, stills: dict[RenderResult, Still], path: Path) -> None:
    """Puts the baseline beside the variant at the worst moment. Without a pair, it is the first clip alone."""
    worst = worst_moment(analysis)
    shown = [worst.pair.baseline, worst.pair.variant] if worst else list(stills)[:1]
    if not (shown and all(stills[render].path.exists() for render in shown)):
        path.unlink(missing_ok=True)
        return
    halves = [_with_boxes(render, stills[render]) for render in shown]
    whole = Image.new("RGB", (sum(half.width + _GAP for half in halves) - _GAP, max(half.height for half in halves)))
    for left, half in zip((0, halves[0].width + _GAP), halves, strict=False):
        whole.paste(half, (left, 0))
    whole.save(encoded := BytesIO(), "JPEG", quality=88)
    write_bytes(path, encoded.getvalue())
