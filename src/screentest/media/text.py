"""Text in any script, drawn as pixels."""

import shutil
import subprocess
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

Font = ImageFont.FreeTypeFont
# Plain, but it has nearly every script, so a machine without fonts still draws readable labels.
_UNIFONT = Path(__file__).with_name("fonts") / "unifont.otf"
_NOT_A_CHARACTER = "\U0010ffff"


def _lacks(font: Font, character: str) -> bool:
    def shape(text: str) -> bytes:
        picture = Image.new("L", (int(font.size) * 2,) * 2)
        ImageDraw.Draw(picture).text((0, 0), text, 255, font)
        return picture.tobytes()

    return shape(character) == shape(_NOT_A_CHARACTER)


def _candidates(text: str, size: int) -> Iterator[Font]:
    built_in = ImageFont.load_default(size)
    if isinstance(built_in, Font):
        yield built_in
    if matcher := shutil.which("fc-match"):
        pattern = "sans:charset=" + " ".join(f"{ord(character):x}" for character in set(text))
        found = subprocess.run([matcher, "-f", "%{file}", pattern], capture_output=True, text=True, check=False)
        try:
            yield ImageFont.truetype(found.stdout, size)
        except OSError:  # no match, or a bitmap font
            return


@cache
def _typeset(text: str, size: int) -> tuple[str, Font]:
    text = " ".join(unicodedata.normalize("NFC", text).split())
    for font in _candidates(text, size):
        if not any(_lacks(font, character) for character in set(text)):
            return text, font
    font = ImageFont.truetype(_UNIFONT, size)
    return "".join(f"[U+{ord(c):X}]" if _lacks(font, c) else c for c in text), font


def text_width(text: str, size: int) -> float:
    text, font = _typeset(text, size)
    return font.getlength(text)


def wrapped(text: str, size: int, width: float) -> list[str]:
    """Breaks the text between words, and failing that anywhere."""
    joint = " " if " " in text else ""
    rows: list[str] = []
    for piece in text.split() if joint else text:
        if rows and text_width(rows[-1] + joint + piece, size) <= width:
            rows[-1] += joint + piece
        else:
            rows += wrapped(piece, size, width) if joint and text_width(piece, size) > width else [piece]
    return rows


def draw_text(
    picture: Image.Image, left: float, baseline: float, text: str, size: int, colour: str, bold: bool = False
) -> None:
    text, font = _typeset(text, size)
    ImageDraw.Draw(picture).text((left, baseline), text, colour, font, anchor="ls", stroke_width=bold * size // 40)
