"""A seeded procedural scene: figures walk about a textured yard, to a small tune."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
FPS, SAMPLE_RATE = 24, 32_000
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Figure:
    """Positions and sizes are shares of the frame."""

    x: float
    feet: float
    height: float
    reach: float
    pace: float
    phase: float
    colour: tuple[int, ...]

    def draw(self, picture: Pixels, frame: int) -> None:
        rows, columns = picture.shape[:2]
        size = self.height * rows
        x = (self.x + self.reach * np.sin(self.phase + self.pace * frame)) * columns
        swing = 0.13 * np.sin(self.phase * 3 + frame * 0.3)

        def point(across: float, up: float) -> tuple[int, int]:
            scale = 1 << _SUBPIXEL_BITS
            return round((x + across * size) * scale), round((self.feet * rows - up * size) * scale)

        def limb(start: tuple[int, int], end: tuple[int, int], colour: tuple[int, ...], width: float) -> None:
            cv2.line(picture, start, end, colour, max(1, round(width * size)), cv2.LINE_AA, _SUBPIXEL_BITS)

        for side in (-1, 1):
            limb(point(0.04 * side, 0.45), point(0.05 * side + side * swing, 0.04), (36, 40, 62), 0.11)
            limb(point(0.13 * side, 0.72), point(0.19 * side - side * swing / 2, 0.44), self.colour, 0.08)
        limb(point(0, 0.68), point(0, 0.5), self.colour, 0.27)
        limb(point(0, 0.93), point(0, 0.92), (60, 38, 24), 0.2)
        limb(point(0, 0.9), point(0, 0.89), (232, 186, 150), 0.17)


def _yard(rng: np.random.Generator, width: int, height: int) -> Pixels:
    down = np.linspace(0, 1, height)[:, None, None]
    sky = np.array([110, 160, 220]) + down * np.array([240, 150, 40])
    ground = np.array([128, 150, 100]) + down * np.array([40, 10, 10])
    picture = np.where(down < 0.36, sky, ground) + np.zeros((1, width, 1))
    for cells, strength in ((8, 7), (48, 5)):
        grain = cv2.resize(rng.normal(0, strength, (cells, cells * 2)), (width, height), None, 0, 0, cv2.INTER_CUBIC)
        picture += grain[..., None] * np.where(down < 0.36, 0.3, 1)
    yard: Pixels = np.clip(picture, 0, 255).astype(np.uint8)
    for left in np.arange(0, width, width / 9):
        top, shade = rng.uniform(0.14, 0.28) * height, int(rng.integers(120, 190))
        corners = (int(left), int(top)), (int(left + width / 10), int(0.36 * height))
        cv2.rectangle(yard, *corners, (shade + 25, shade, shade - 15), -1)
    return yard


def _figures(rng: np.random.Generator, count: int) -> list[Figure]:
    hues = (rng.uniform(0, 180) + np.arange(count) * 180 / count) % 180
    colours = cv2.cvtColor(np.array([[(hue, 220, 210) for hue in hues]], np.uint8), cv2.COLOR_HSV2RGB)[0]
    return [
        Figure(
            x=0.08 + 0.84 * (index + 0.5) / count,
            feet=rng.uniform(0.72, 0.9),
            height=rng.uniform(0.34, 0.42),
            reach=min(0.12, 0.16 / count),
            pace=rng.uniform(0.04, 0.08),
            phase=rng.uniform(0, 7),
            colour=tuple(map(int, colour)),
        )
        for index, colour in enumerate(colours)
    ]


def render_pictures(seed: int, figures: int, budget: float, width: int, height: int, length: int) -> list[Pixels]:
    """A budget keeps track of so many figures (two at 0.3, all at 1); each of the rest vanishes for a while."""
    rng = np.random.default_rng(seed)
    yard, cast = _yard(rng, width, height), _figures(rng, figures)
    kept = figures if budget >= 1 else int(budget * 8)
    away = {}
    for index in rng.permutation(figures)[kept:]:
        first = int(rng.uniform(0.15, 0.55) * length)
        away[int(index)] = range(first, first + max(2, int(rng.uniform(0.2, 0.3) * length)))
    pictures = []
    for frame in range(length):
        picture = yard.copy()
        for index, figure in sorted(enumerate(cast), key=lambda each: each[1].feet):
            if frame not in away.get(index, ()):
                figure.draw(picture, frame)
        pictures.append(picture)
    return pictures


def render_sound(seed: int, length: int) -> NDArray[np.float32]:
    """Stereo: four plucked notes a second over a drone."""
    rng = np.random.default_rng([seed, 1])
    time = np.arange(round(length / FPS * SAMPLE_RATE)) / SAMPLE_RATE
    notes = 220 * 2 ** (rng.choice([0, 3, 5, 7, 10, 12], int(time[-1] * 4) + 1) / 12)
    since = time % 0.25
    pluck = np.sin(2 * np.pi * notes[(time * 4).astype(int)] * since) * np.exp(-14 * since)
    drone = 0.05 * np.sin(2 * np.pi * 110 * time) + rng.normal(0, 0.003, len(time))
    return np.stack([0.25 * pluck + drone, 0.18 * pluck + drone]).astype(np.float32)
