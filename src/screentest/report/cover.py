"""The pictures on albums' covers. Immich lists albums as squares of about 200 px, a sixth of the size here."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from PIL import Image, ImageOps

from screentest.media.decode import Clip
from screentest.media.label import Label, labelled_pictures
from screentest.media.text import draw_text, text_width, wrapped
from screentest.report.headline import Headline

_SIDE, _MARGIN, _LEADING = 1200, 56, 1.18
_WIDTH = _SIDE - 2 * _MARGIN
_SHORT_SIZES, _SENTENCE_SIZES = range(132, 90, -8), range(96, 70, -4)
_LEAST_STILL = 200
_DARK, _LIGHT = "#14171c", "#ffffff"
_TONES = {"good": "#17693a", "bad": "#a8231c", "unsure": "#7a5600", None: "#4a4f57"}


def _fitted(text: str, sizes: Sequence[int], height: float) -> tuple[list[str], int]:
    """Takes the largest size that fits. Below the smallest it would not read, so there the text is cut instead."""
    for size in sizes:
        rows, most = wrapped(text, size, _WIDTH), int(height / (size * _LEADING))
        if len(rows) <= most:
            return rows, size
    last = rows[most - 1]
    while text_width(last + "…", size) > _WIDTH:
        last = last[:-1]
    return [*rows[: most - 1], last + "…"], size


def _write(cover: Image.Image, top: int, rows: Sequence[str], size: int, ground: str, bold: bool = False) -> int:
    """Returns where the band of text ends."""
    bottom = top + round(len(rows) * size * _LEADING) + _MARGIN
    cover.paste(ground, (0, top, _SIDE, bottom))
    for number, row in enumerate(rows):
        draw_text(cover, _MARGIN, top + _MARGIN / 2 + size * (0.92 + number * _LEADING), row, size, _LIGHT, bold)
    return bottom


def _card(short: str, words: str, ground: str) -> tuple[Image.Image, int]:
    cover = Image.new("RGB", (_SIDE, _SIDE), _DARK)
    top = _write(cover, 0, *_fitted(short, _SHORT_SIZES, _SIDE / 5), ground, bold=True)
    words = words.replace("→", "to").replace("×", "x")  # or a row would take another font
    room = _SIDE - top - _MARGIN
    rows, size = _fitted(words, _SENTENCE_SIZES, room - 1.6 * _LEAST_STILL)
    if rows[-1].endswith("…"):  # the picture gives way to the words
        rows, size = _fitted(words, _SENTENCE_SIZES, room)
    return cover, _write(cover, top, rows, size, _DARK)


def write_cover(path: Path, headline: Headline, arms: Sequence[tuple[Clip, Label]], frame: int) -> None:
    words = headline.sentence.removeprefix(f"{headline.short}: ")
    is_rehearsal = any(label.rehearsal for _, label in arms)
    cover, top = _card(headline.short, "Rehearsal. " * is_rehearsal + words, _TONES[headline.tone])
    if _SIDE - top >= _LEAST_STILL:
        *_, picture = islice(labelled_pictures(arms)[0], frame + 1)
        still = ImageOps.contain(Image.fromarray(picture), (_SIDE, _SIDE - top))
        cover.paste(still, ((_SIDE - still.width) // 2, _SIDE - still.height))
    cover.save(path, "PNG")


def write_notice(path: Path, short: str, words: str) -> None:
    _card(short, words, _TONES[None])[0].save(path, "PNG")
