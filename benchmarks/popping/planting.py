"""Practice clips for the judge: real footage, reframed, with planted pops and with things that are not pops.

It widens what the benchmark plants: limbed and flat-coloured things, slow dissolves, things with motion of their
own, local light, sudden starts, occlusion and cross-fades.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from screentest.measure.flow import Flow
from screentest.measure.meters.popping.candidates import shared_area
from screentest.measure.picture import Array, small_size

Generator = np.random.Generator
MIN_CONTRAST = 20  # levels of 255, as in the benchmark


def reframe(rng: Generator, frames: list[Array]) -> list[Array]:
    """The same footage as another camera might have shot it, at the detector's size."""
    frames = frames[:: rng.choice([1, -1]) * (2 if len(frames) > 110 and rng.random() < 0.25 else 1)][:124]
    height, width = frames[0].shape[:2]
    if rng.random() < 0.25:  # a plain, quiet scene
        still = cv2.GaussianBlur(frames[rng.integers(len(frames))], (0, 0), rng.choice([0.5, 6, 25]))
        frames = [still] * len(frames)
    size, zoom = small_size(width, height), rng.uniform(1, 1.6) ** 2
    w, h = int(width / zoom), int(height / zoom)
    ends = rng.uniform(0, 1, (2, 2)) * (width - w, height - h)
    corners = np.linspace(ends[0], ends[rng.integers(2)], len(frames))
    channels, gain = rng.permutation(3), rng.uniform(0.8, 1.4)
    turn = [lambda p: p, np.fliplr, np.flipud, np.rot90][rng.integers(4)]
    crops = (
        cv2.getRectSubPix(frame, (w, h), (x + w / 2, y + h / 2)) for frame, (x, y) in zip(frames, corners, strict=True)
    )
    smalls = (cv2.resize(crop, size, interpolation=cv2.INTER_AREA) for crop in crops)
    return [cv2.convertScaleAbs(np.ascontiguousarray(turn(small)[..., channels]), alpha=gain) for small in smalls]


def ramp(count: int, first: int, length: int) -> Array:
    return np.clip((np.arange(count) - first + 1) / length, 0, 1)


@dataclass
class Thing:
    texture: Array
    mask: Array
    path: Array
    opacity: Array
    wobble: float

    def box(self, frame: int) -> list[float]:
        x, y, w, h = cv2.boundingRect((self.mask > 0.5).astype(np.uint8))
        left, top = self.path[frame] - len(self.mask) / 2
        return [float(left + x), float(top + y), w, h]

    def layers(self, frame: int, shape: tuple[int, ...]) -> tuple[Array, Array]:
        middle = len(self.mask) / 2
        matrix = cv2.getRotationMatrix2D((middle, middle), self.wobble * np.sin(frame / 5), 1)
        matrix[:, 2] += self.path[frame] - middle
        texture, mask = (cv2.warpAffine(layer, matrix, shape[1::-1]) for layer in (self.texture, self.mask))
        return texture, mask

    def drawn_on(self, picture: Array, frame: int) -> Array:
        if not self.opacity[frame]:
            return picture
        texture, mask = self.layers(frame, picture.shape)
        mask *= self.opacity[frame]
        return cv2.blendLinear(texture, picture, mask, 1 - mask)


class Stage:
    def __init__(self, rng: Generator, frames: list[Array]) -> None:
        flow = Flow()
        self.rng, self.frames, self.count = rng, frames, len(frames)
        self.flows = list(
            map(flow.backward, greys := [cv2.cvtColor(f, cv2.COLOR_RGB2GRAY) for f in frames], [None, *greys])
        )
        self.size = np.array(frames[0].shape[1::-1])
        steps = np.array([cv2.absdiff(a, b).mean() for a, b in zip(frames, frames[1:], strict=False)])
        self.busy = [int(t) + 1 for t in np.flatnonzero(steps > 8 + 2 * np.median(steps))]
        self.things: list[Thing] = []
        self.lights: list[tuple[Thing, Array, Array]] = []
        self.changes: list[dict] = []

    def _follow(self, frame: int, reach: int) -> Array:
        def move(t: int, at: Array) -> Array:
            x, y = np.clip(at, 0, self.size - 1).astype(int)
            return np.median(
                self.flows[t][max(0, y - reach) : y + reach + 1 : 2, max(0, x - reach) : x + reach + 1 : 2], (0, 1)
            )

        path = np.tile(self.rng.uniform(0.1, 0.9, 2) * self.size, (self.count, 1))
        for t in range(frame + 1, self.count):
            path[t] = path[t - 1] - move(t, path[t - 1])
        for t in range(frame, 0, -1):
            path[t - 1] = path[t] + move(t, path[t])
        return path

    def _thing(self, frame: int, largest: float = 0.2) -> Thing:
        rng = self.rng
        radius = np.sqrt(np.exp(rng.uniform(np.log(0.003), np.log(largest))) * self.size.prod() / np.pi)
        side = int(4 * radius) + 6
        mask = np.zeros((side, side), np.float32)
        source = self.frames[rng.integers(self.count)]
        texture = cv2.getRectSubPix(source, (side, side), (rng.uniform(0.2, 0.8, 2) * self.size).tolist())[::-1]
        texture, is_plain = np.ascontiguousarray(texture), rng.random() < 0.35
        for part in range(rng.integers(1, 5)):
            centre = (side / 2 + rng.uniform(-0.7, 0.7, 2) * radius * bool(part)).astype(int).tolist()
            axes = np.ceil(radius * rng.uniform((0.7, 0.25 if part else 0.5), (1.25, 0.9))).astype(int).tolist()
            angle = rng.uniform(0, 180)
            cv2.ellipse(mask, centre, axes, angle, 0, 360, 1.0, -1)
            if is_plain:
                cv2.ellipse(texture, centre, axes, angle, 0, 360, rng.uniform(10, 245, 3).tolist(), -1)
        softness = rng.uniform(0.5, 1.0)
        layers = (cv2.GaussianBlur(layer, (0, 0), softness) for layer in (texture, mask))
        return Thing(*layers, self._follow(frame, int(radius)), np.ones(self.count), rng.uniform(0, 6))

    def add_pop(self, length: int) -> bool:
        rng = self.rng
        first = int(rng.integers(4 + length // 2, self.count - length - 4 - length // 2))
        if self.changes and rng.random() < 0.15:  # several things often go at once
            first = min(self.changes[-1]["span"][0], self.count - length - 5)
        thing = self._thing(first)
        thing.path += (np.arange(self.count)[:, None] - first) * rng.normal(0, 0.5, 2) * (rng.random() < 0.4)
        thing.opacity, starts = ramp(self.count, first, length), [first]
        second = first + length + int(rng.integers(0, 14))
        if length < 5 and rng.random() < 0.3 and second + length + 3 < self.count:
            thing.opacity, starts = thing.opacity - ramp(self.count, second, length), [first, second]
        if vanishes := rng.random() < 0.5:
            thing.opacity = 1 - thing.opacity
        texture, mask = thing.layers(first, self.frames[0].shape)
        changes = [
            {"span": [t, t + length - 1], "box": thing.box(t + length // 2), "appears": vanishes == bool(n)}
            for n, t in enumerate(starts)
        ]
        if not all(self._is_in_view(change) for change in changes) or not (mask > 0.5).any():
            return False
        if cv2.absdiff(texture, self.frames[first]).max(axis=2)[mask > 0.5].mean() < MIN_CONTRAST:
            return False
        if any(self._hides(thing, change) for change in self.changes):
            return False
        self.things.append(thing)
        self.changes += changes
        return True

    @staticmethod
    def _hides(thing: Thing, change: dict) -> bool:
        frames = change["span"]
        return any(thing.opacity[frame] and shared_area(thing.box(frame), change["box"]) for frame in frames)

    def _is_in_view(self, change: dict) -> bool:
        (first, last), (x, y, w, h) = change["span"], change["box"]
        return min(x, y, *(self.size - (x + w, y + h))) >= 0 and not any(first - 5 < t < last + 5 for t in self.busy)

    def add_light(self) -> None:
        """A lamp, a glow or a shadow comes or goes."""
        rng = self.rng
        first = int(rng.integers(4, self.count - 4))
        spot = self._thing(first, largest=rng.choice([0.1, 0.4]))
        padding = len(spot.mask) // 2
        spot.mask = cv2.GaussianBlur(np.pad(spot.mask, padding), (0, 0), len(spot.mask) * rng.uniform(0.03, 0.2))
        spot.opacity = ramp(self.count, first, int(rng.choice([1, 2, 3, 4, 8, 14])))
        if rng.random() < 0.4:
            spot.opacity = spot.opacity - ramp(self.count, first + int(rng.integers(2, 12)), int(rng.integers(1, 4)))
            spot.opacity = np.clip(spot.opacity, 0, 1)
        tint = rng.uniform(0.7, 1, 3)
        scale, glow = [(rng.uniform(0.3, 1.2), 0), (-rng.uniform(0.25, 0.6), 0), (0.2, rng.uniform(20, 80))][
            rng.integers(3)
        ]
        self.lights.append((spot, (scale * tint).astype(np.float32), (glow * tint).astype(np.float32)))

    def add_mover(self) -> None:
        """A thing at rest that darts off and stops again, perhaps from behind another."""
        rng = self.rng
        first, length = int(rng.integers(4, self.count - 4)), int(rng.integers(3, 20))
        thing = self._thing(first, largest=0.04)
        cover = Thing(
            thing.texture[::-1, ::-1].copy(),
            cv2.dilate(thing.mask, None, iterations=2),
            thing.path.copy(),
            thing.opacity,
            0,
        )
        heading = rng.uniform(0, 2 * np.pi)
        speed = min(np.exp(rng.uniform(0, 2.8)), len(thing.mask) / 3) * np.array([np.cos(heading), np.sin(heading)])
        thing.path += (ramp(self.count, first, length)[:, None] - rng.integers(2)) * length * speed
        self.things += [thing, cover] if rng.random() < 0.4 else [thing]

    def add_flyer(self) -> None:
        """A thing that crosses the frame in 9 to 30 frames."""
        rng = self.rng
        middle = int(rng.integers(self.count))
        thing = self._thing(middle, largest=0.04)
        heading = rng.normal(0, 0.5) + np.pi * rng.integers(2)
        speed = self.size.max() / rng.uniform(9, 30) * np.array([np.cos(heading), np.sin(heading)])
        thing.path = thing.path[middle] + (np.arange(self.count)[:, None] - middle) * speed
        smear = (int(rng.integers(1, 6)), 1)
        thing.texture, thing.mask = cv2.blur(thing.texture, smear), cv2.blur(thing.mask, smear)
        self.things.append(thing)

    def add_cross_fade(self) -> None:
        first, length = int(self.rng.integers(6, self.count - 6)), int(self.rng.integers(3, 20))
        shares = ramp(self.count, first, length)
        others = [np.ascontiguousarray(frame[::-1, ::-1]) for frame in self.frames]
        self.frames = [cv2.addWeighted(a, 1 - s, b, s, 0) for a, b, s in zip(self.frames, others, shares, strict=True)]
        self.flows = [-flow[::-1, ::-1] if s > 0.5 else flow for flow, s in zip(self.flows, shares, strict=True)]
        self.busy += range(first, first + length)

    def render(self) -> list[Array]:
        pictures = []
        for frame, picture in enumerate(self.frames):
            for thing in self.things:
                picture = thing.drawn_on(picture, frame)
            for spot, scale, glow in (light for light in self.lights if light[0].opacity[frame]):
                strength = spot.layers(frame, picture.shape)[1][..., None] * np.float32(spot.opacity[frame])
                picture = np.clip(picture + strength * (picture * scale + glow), 0, 255).astype(np.uint8)
            pictures.append(picture)
        return pictures


def practice_clip(rng: Generator, source: list[Array]) -> tuple[list[Array], list[dict]]:
    """The frames, and each planted change: its span of frames, its box, and whether the thing appears."""
    stage = Stage(rng, reframe(rng, source))
    if rng.random() < 0.15:
        stage.add_cross_fade()
    for _ in range(2):
        stage.add_mover()
    stage.add_flyer()
    for _ in range(4):
        stage.add_light()
    for length in (*rng.integers(1, 5, 2), *rng.integers(5, 17, 3)):
        any(stage.add_pop(int(length)) for _ in range(10))
    return stage.render(), stage.changes
