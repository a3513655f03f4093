"""Practice clips whose pops look like real ones: things that move, turn and bounce, and that fade, grow, split, merge
or turn into something else on the way. As many do nothing wrong, and some of those pass behind others."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from benchmarks.popping.planting import Generator, Stage, ramp, reframe
from screentest.measure.picture import Array

FRAMES = 56
ACTS = {"nothing": 0.2, "hide": 0.1, "fade": 0.25, "grow": 0.1, "split": 0.23, "swap": 0.12}


@dataclass(frozen=True)
class Actor:
    sprite: Array
    """Its fourth channel is its cover."""
    path: Array
    angles: Array
    scales: Array
    opacity: Array

    def drawn_on(self, picture: Array, frame: int) -> Array:
        at, scale = self.path[frame], self.scales[frame]
        side = int(len(self.sprite) * max(*scale, 1)) + 8
        corner = (at - side / 2).astype(int)
        (left, top), (right, bottom) = np.maximum(0, corner), np.minimum(picture.shape[1::-1], corner + side)
        if not self.opacity[frame] or scale[0] < 0.03 or left >= right or top >= bottom:
            return picture
        turn = np.diag(scale) @ cv2.getRotationMatrix2D((0, 0), self.angles[frame], 1)[:, :2]
        matrix = np.c_[turn, at - (left, top) - turn.sum(axis=1) * len(self.sprite) / 2]
        layer = cv2.warpAffine(self.sprite, matrix, (right - left, bottom - top), borderMode=cv2.BORDER_REPLICATE)
        layer = cv2.blur(layer, (1 + 0.35 * abs(at - self.path[max(0, frame - 1)])).astype(int).tolist())
        cover, drawn = layer[..., 3:] * self.opacity[frame], picture.copy()
        drawn[top:bottom, left:right] = picture[top:bottom, left:right] * (1 - cover) + layer[..., :3] * cover
        return drawn


class Theatre(Stage):
    def _sprite(self, radius: float) -> Array:
        rng, side = self.rng, int(4 * radius) + 6
        centre = (rng.uniform(0.2, 0.8, 2) * self.size).tolist()
        texture = cv2.getRectSubPix(self.frames[rng.integers(self.count)], (side, side), centre).astype(np.float32)
        if rng.random() < 0.7:
            colour = rng.uniform(10, 245, 3)
            colour = colour.mean() + (colour - colour.mean()) * rng.random()
            texture = colour + (texture - texture.mean(axis=(0, 1))) * rng.uniform(0.1, 0.7)
        mask = np.zeros((side, side), np.float32)
        for part in range(rng.integers(1, 4)):
            middle = (side / 2 + rng.uniform(-0.7, 0.7, 2) * (radius if part else 0)).astype(int).tolist()
            axes = np.ceil(radius * rng.uniform((0.7, 0.2 if part else 0.6), (1.2, 1))).astype(int).tolist()
            cv2.ellipse(mask, middle, axes, rng.uniform(0, 180), 0, 360, 1.0, -1)
        shaded = np.clip(texture * np.linspace(1.2, 0.75, side)[:, None, None], 0, 255)
        return cv2.GaussianBlur(np.dstack([shaded, mask]).astype(np.float32), (0, 0), 0.65)

    def _wander(self, in_view_at: int) -> Array:
        rng = self.rng
        pace = np.exp(rng.uniform(-1.5, 2.4))
        speeds = [rng.normal(0, pace, 2)]
        while len(speeds) < self.count:
            if rng.random() < 0.08:
                speeds.append(rng.normal(0, pace if rng.random() < 0.6 else 0, 2))
            else:
                speeds.append(speeds[-1] + rng.normal(0, 0.12 * pace if speeds[-1].any() else 0, 2))
        path = np.cumsum(speeds, axis=0)
        path += rng.uniform(0.2, 0.8, 2) * self.size - path[in_view_at]
        room = self.size - 40
        return 20 + room - abs((path - 20) % (2 * room) - room) if rng.random() < 0.6 else path

    def add_actor(self) -> None:
        rng, time, whole = self.rng, np.arange(self.count), np.ones(self.count)
        radius, length = np.exp(rng.uniform(np.log(6), np.log(24))), int(rng.integers(1, 9))
        first = int(rng.integers(5, self.count - 5 - length))
        angles = np.cumsum(rng.normal(rng.normal(0, 4), 2, self.count))
        scales = 1 + rng.uniform(0, 0.25, 2) * np.sin(time[:, None] / rng.uniform(2, 8, 2) + rng.uniform(0, 6, 2))
        actor = Actor(self._sprite(radius), self._wander(first), angles, scales, whole)
        act, appears = rng.choice(list(ACTS), p=list(ACTS.values())), rng.random() < 0.5
        progress = ramp(self.count, first, length) if appears else 1 - ramp(self.count, first, length)
        if act == "nothing":
            cast = [actor]
        elif act == "hide":
            place = np.tile(actor.path[first] + rng.normal(0, radius / 2, 2), (self.count, 1))
            cast = [actor, Actor(self._sprite(radius * rng.uniform(0.6, 1.3)), place, 0 * angles, scales**0, whole)]
        elif act == "fade":
            cast = [replace(actor, opacity=progress)]
        elif act == "grow":
            cast = [replace(actor, scales=scales * progress[:, None])]
        elif act == "swap":
            other = replace(actor, sprite=self._sprite(radius * rng.uniform(0.7, 1.4)), opacity=progress)
            cast = [replace(actor, opacity=np.clip(2 - 2 * progress, 0, 1)), other]
        else:
            heading, since = rng.uniform(0, 2 * np.pi), time - first + 1 if appears else first + length - 1 - time
            apart = 2 * radius * np.clip(since / length, 0, rng.uniform(1, 3))
            cast = [actor, replace(actor, path=actor.path + np.outer(apart, (np.cos(heading), np.sin(heading))))]
        self.things += cast
        if act not in ("nothing", "hide"):
            places = np.vstack([each.path[first - 1 : first + length] for each in cast])
            low, high = places.min(axis=0) - radius, places.max(axis=0) + radius
            change = {"span": [first, first + length - 1], "box": [*low, *(high - low)], "appears": appears}
            self.changes.append({**change, "sure": self._is_in_view(change), "longest": length})


def backdrop(rng: Generator, source: list[Array], length: int, still_chance: float) -> list[Array]:
    """Returns a reframed stretch of the source, or its first picture blurred and held still."""
    start = rng.integers(len(source) - length)
    frames = reframe(rng, source[start : start + length])
    if rng.random() < still_chance:
        frames = [cv2.GaussianBlur(frames[0], (0, 0), rng.choice([0.5, 2, 8]))] * length
    return frames


def acted_clip(rng: Generator, source: list[Array]) -> tuple[list[Array], list[dict]]:
    """The frames and the planted changes, as `planting.practice_clip` gives them."""
    theatre = Theatre(rng, backdrop(rng, source, FRAMES, still_chance=0.4))
    for add, chance in (theatre.add_cross_fade, 0.05), (theatre.add_flyer, 0.4), (theatre.add_light, 0.8):
        if rng.random() < chance:
            add()
    length = int(rng.integers(1, 17))
    any(theatre.add_pop(length) for _ in range(10))
    for _ in range(4):
        theatre.add_actor()
    return theatre.render(), theatre.changes
