"""Practice clips in which colour comes and goes for a good reason: cover, limbs, the frame's edge, or exposure."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from benchmarks.popping.acting import Actor, Theatre, backdrop
from benchmarks.popping.planting import Generator, ramp
from screentest.measure.picture import Array

FRAMES = 40


@dataclass(frozen=True)
class Cover:
    """A post or a wall, which things pass behind."""

    mask: Array
    pictures: list[Array]

    def drawn_on(self, picture: Array, frame: int) -> Array:
        return cv2.blendLinear(self.pictures[frame], picture, self.mask, 1 - self.mask)


class Street(Theatre):
    def _passing(self, radius: float, through: Array, velocity: Array) -> Actor:
        time = np.arange(self.count) - self.rng.integers(8, self.count - 8)
        steady = np.ones((self.count, 2))
        return Actor(self._sprite(radius), through + np.outer(time, velocity), 0 * time, steady, steady[:, 0])

    def _velocity(self, least: float, most: float) -> Array:
        heading = self.rng.normal(0, 0.5) + np.pi * self.rng.integers(2)
        return np.exp(self.rng.uniform(np.log(least), np.log(most))) * np.array([np.cos(heading), np.sin(heading)])

    def add_entrance(self) -> None:
        edge = self.size * (self.rng.integers(2), self.rng.uniform(0.15, 0.85))
        self.things.append(self._passing(self.rng.uniform(6, 18), edge, self._velocity(3, 30)))

    def add_cover(self) -> None:
        rng, centre = self.rng, self.rng.uniform(0.25, 0.75, 2) * self.size
        for _ in range(2):
            through = centre + rng.normal(0, (5, 25))
            self.things.append(self._passing(rng.uniform(6, 18), through, self._velocity(2, 9)))
        corners = cv2.boxPoints((centre.tolist(), (rng.uniform(15, 70), rng.uniform(80, 300)), rng.normal(0, 12)))
        mask = cv2.fillConvexPoly(np.zeros(self.size[::-1], np.float32), corners.astype(np.int32), 1.0)
        paint = cv2.convertScaleAbs(self.frames[0][::-1] * rng.uniform(0, 0.6) + rng.uniform(0, 160, 3))
        self.things.append(Cover(cv2.GaussianBlur(mask, (0, 0), 0.6), [paint] * self.count))

    def add_walkers(self) -> None:
        """Their limbs swing past each other, and they cross."""
        rng, meeting, time = self.rng, self.rng.uniform(0.3, 0.7, 2) * self.size, np.arange(self.count)
        for _ in range(3):
            radius = rng.uniform(7, 15)
            body = self._passing(radius, meeting + rng.normal(0, (20, 8)), self._velocity(0.7, 5) * (1, 0.2))
            limb = replace(body, sprite=self._sprite(radius), scales=body.scales * (0.35, 0.9))
            swing = rng.uniform(0.4, 0.9) * np.sin(time / rng.uniform(1.5, 4) + rng.uniform(0, 6))
            for side in (swing, -swing):
                self.things.append(replace(limb, path=body.path + radius * np.c_[side, np.full(self.count, 1.5)]))
            self.things.append(body)


def decoy_clip(rng: Generator, source: list[Array]) -> tuple[list[Array], list[dict]]:
    """The frames and the planted changes. One actor is in front, so that these sets alone do not mean "no pop"."""
    street = Street(rng, backdrop(rng, source, FRAMES, still_chance=0.5))
    for add, chance in (street.add_walkers, 0.6), (street.add_cover, 0.6), (street.add_entrance, 0.8):
        if rng.random() < chance:
            add()
    street.add_actor()
    pictures = street.render()
    if rng.random() < 0.4:
        gains = 1 + rng.uniform(-0.3, 0.4) * ramp(FRAMES, int(rng.integers(5, FRAMES - 5)), int(rng.integers(1, 4)))
        pictures = [cv2.convertScaleAbs(picture, alpha=gain) for picture, gain in zip(pictures, gains, strict=True)]
    if rng.random() < 0.15:  # Cartoons hold each drawing for two or three frames.
        held = int(rng.integers(2, 4))
        pictures = [pictures[index - index % held] for index in range(FRAMES)]
    return pictures, street.changes
