"""An experiment's results in a few lines, and as the picture on its album's cover."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from PIL import Image, ImageOps

from screentest.analysis.analysis import Analysis
from screentest.analysis.lines import median_of
from screentest.media.decode import Clip
from screentest.media.label import Label, labelled_pictures
from screentest.media.text import draw_text, text_width
from screentest.report import morning, search, tables, verdicts

_SIDE, _MARGIN, _TITLE_SIZE, _TEXT_SIZE = 1200, 48, 52, 28  # square, as Immich crops covers


def result_lines(analysis: Analysis) -> list[str]:
    """Nothing here depends on the run that asks, so equal results give equal lines."""
    done = sum(render.state == "done" for render in analysis.renders)
    gates = f"{len(analysis.failed_gates)} failed" if analysis.failed_gates else "passed"
    lines = [f"{done} of {len(analysis.renders)} renders done. Gates: {gates}."]
    lines[:0] = map(verdicts.harm_sentence, analysis.harms)
    lines[:0] = [search.answer(analysis)] if analysis.search else []
    if analysis.rehearsal:
        lines.append("Rehearsal: no model ran.")
    lines += [
        " ".join([verdicts.sentence(judged), *(mark.text for mark in judged.marks)]) for judged in analysis.claims
    ]
    summary = morning.table(analysis)
    for (scene, arm, *cells), line in zip(summary.rows, analysis.lines, strict=True):
        ssim = tables.shown(median_of(line.pairs, "ssim"), "{:.3f}")
        named = [*zip(summary.headings[2:], cells, strict=True), ("SSIM", ssim)]
        figures = (f"{name} {cell}" for name, cell in named if cell not in ("", tables.ABSENT))
        lines.append(f"{scene}, {arm}: " + " · ".join(figures))
    return lines


def _rows(text: str, size: int) -> list[str]:
    """Breaks the text between figures, failing that between words, and failing that anywhere."""
    joint = next((joint for joint in (" · ", " ") if joint in text), "")
    rows: list[str] = []
    for piece in text.split(joint) if joint else text:
        if rows and text_width(rows[-1] + joint + piece, size) <= _SIDE - 2 * _MARGIN:
            rows[-1] += joint + piece
        else:
            rows += _rows(piece, size) if joint and text_width(piece, size) > _SIDE - 2 * _MARGIN else [piece]
    return rows


def write_cover(path: Path, title: str, lines: Sequence[str], arms: Sequence[tuple[Clip, Label]]) -> None:
    cover = Image.new("RGB", (_SIDE, _SIDE), "#14171c")
    *_, picture = islice(labelled_pictures(arms)[0], 12)
    still = ImageOps.contain(Image.fromarray(picture), (_SIDE, _SIDE * 2 // 5))
    cover.paste(still, ((_SIDE - still.width) // 2, 0))
    lines = [line.replace("→", "to").replace("×", "x") for line in lines]  # or each row would take another font
    texts = [(title[:200], _TITLE_SIZE, "#ffc46b"), *((line, _TEXT_SIZE, "#e8e8e8") for line in lines)]
    rows = ((row, size, colour, n == 0) for text, size, colour in texts for n, row in enumerate(_rows(text, size)))
    baseline = float(still.height)
    for row, size, colour, opens in rows:
        baseline += size * 1.35 + (_TEXT_SIZE * 0.7 if opens else 0)
        if baseline > _SIDE - 2 * _MARGIN:
            draw_text(cover, _MARGIN, _SIDE - _MARGIN, "The rest is in the album's description.", _TEXT_SIZE, colour)
            break
        draw_text(cover, _MARGIN, baseline, row, size, colour)
    cover.save(path, "PNG")
