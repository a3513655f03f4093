"""Practice clips of the rehearsal host's walkers, sharp or soft. Their flat legs part like a thing that splits."""

import cv2

from benchmarks.popping.acting import Theatre
from benchmarks.popping.planting import Generator
from screentest.measure.picture import Array, shrink
from screentest.rehearsal.scene import render_pictures

FRAMES = 48
_FIRST_SEED = 1000  # The demo and the tests use lower ones.


def cartoon_clip(rng: Generator, _: list[Array]) -> tuple[list[Array], list[dict]]:
    """The frames and the planted changes. It draws its own footage."""
    seed, figures = _FIRST_SEED + int(rng.integers(10**6)), int(rng.integers(1, 5))
    softness = rng.choice([0.1, 1, 2, 3])
    drawn = render_pictures(seed, figures, 1.0, 432, 240, FRAMES)
    theatre = Theatre(rng, [shrink(cv2.GaussianBlur(picture, (0, 0), softness)) for picture in drawn])
    theatre.add_actor()
    return theatre.render(), theatre.changes
