"""The suspects of many clips, each with the truth about it. The work folder caches every slow step."""

import hashlib
import importlib
import inspect
import json
import os
import pickle
import sys
import zlib
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.popping import acting, planting
from screentest.measure import picture
from screentest.measure.flow import Flow
from screentest.measure.meters import popping
from screentest.measure.meters.popping.candidates import shared_area
from screentest.measure.meters.popping.detector import SCREEN_THRESHOLD
from screentest.measure.meters.popping.glance import Glance
from screentest.measure.meters.popping.judge import Judge, Role, fitted_judge
from screentest.measure.meters.popping.record import Popping
from screentest.measure.meters.popping.sieve import MOVING_THRESHOLD, Sieve
from screentest.measure.meters.popping.suspects import Suspect, SuspectFinder
from screentest.media.decode import Clip, frames

JOBS = int(os.environ.get("JOBS", "2"))
_TOLERANCE = 3  # frames, as in the benchmark


@dataclass
class Case:
    name: str
    scene: str
    """Clips of one prompt count as one scene, and are held out together."""
    suspects: list[Suspect]
    changes: list[dict]
    """Each planted change: `span`, `box` in small pixels, and `appears`. It may be not `sure`, or give the
    `longest` span over which the quick timeline should still see it."""
    small_size: tuple[int, int]
    size: tuple[int, int]
    frames: int

    def truth_of(self, suspect: Suspect) -> dict | bool | None:
        """The change that it shows, False for none, or None where it shows a part of one."""
        frame, box, near = suspect.seen.frame, suspect.box, False
        for change in self.changes:
            (first, last), shared = change["span"], shared_area(box, change["box"])
            areas = box[2] * box[3], change["box"][2] * change["box"][3]
            if first - 2 <= frame <= last + 2 and shared > 0.25 * (sum(areas) - shared):
                is_too_slow = not suspect.slow and last - first >= change.get("longest", 5)
                return change if change.get("sure", True) and not is_too_slow else None
            reach = _TOLERANCE * (3 if suspect.slow else 1)
            near |= first - reach <= frame <= last + reach and shared > 0.3 * min(areas)
        return None if near else False

    def popping(self, judges: dict[Role, Judge], threshold: float = MOVING_THRESHOLD) -> Popping:
        """What the detector would report, with these judges in place of the shipped ones."""
        sieve = Sieve(lambda role: judges.get(role) or fitted_judge(role), threshold)
        screen = judges.get("screen") or fitted_judge("screen")
        for suspect in self.suspects:
            is_promising = screen.score(suspect.seen.cues) >= SCREEN_THRESHOLD
            sieve.add(suspect if is_promising else replace(suspect, seen=Glance(**vars(suspect.seen))))
        return sieve.popping(self.small_size, self.size)


def load_popbench(shared: Path):
    sys.path.insert(0, str(shared / "popbench"))
    return importlib.import_module("popbench")


def scene_of(name: str) -> str:
    return "_".join(name.split(".")[0].split("_")[:2])


def _cached(path: Path, sources: list[Path], make):
    stamp = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:8]
    path = path.with_name(f"{path.name}.{stamp}.pickle")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


_DETECTOR = [Path(picture.__file__)] + [
    Path(popping.__file__).with_name(f"{name}.py")
    for name in ("motion", "colours", "candidates", "glance", "tube", "cues", "suspects")
]


def _suspects(images) -> list[Suspect]:
    cv2.setNumThreads(1)
    finder = SuspectFinder(is_promising=lambda _: True)
    flow, last = Flow(), None
    for image in images:
        finder.add(image, flow.backward(grey := cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), last))
        last = grey
    finder.finish()
    return finder.found


def file_case(path: Path, truth: dict | None = None) -> Case:
    first = next(picture.pictures(frames(Clip.of(path))))
    size, small = first.luma.shape[::-1], first.small.shape[1::-1]
    images = [each.small for each in picture.pictures(frames(Clip.of(path)))]
    changes = [
        {"span": change["span"], "box": [v * small[0] / size[0] for v in change["box"]], "appears": appears}
        for pop in (truth or {}).get("pops", [])
        for change, appears in zip(pop["changes"], (pop["kind"] != "vanish", False), strict=False)
    ]
    return Case(path.name, scene_of(path.name), _suspects(images), changes, small, size, len(images))


def _make(shared: Path, folder: Path, seed: int, dissolves: bool, split: str) -> None:
    popbench = load_popbench(shared)
    try_pop = popbench.try_pop

    def try_dissolve(rng, plan, kind: str, size: str, _: int) -> bool:
        return try_pop(rng, plan, "vanish" if kind == "blink" else kind, size, int(rng.integers(5, 17)))

    # Threads, so that the workers see the replacement.
    with (
        patch.multiple(popbench, try_pop=try_dissolve, ProcessPoolExecutor=ThreadPoolExecutor)
        if dissolves
        else nullcontext()
    ):
        popbench.make(shared / split, folder, seed, JOBS)


def benchmark(
    shared: Path, work: Path, seed: int, dissolves: bool = False, split: str = "clips"
) -> tuple[dict, list[Case]]:
    """One seed of the benchmark: its truth and its clips. With `dissolves`, each pop takes 5 to 16 frames."""
    folder = work / (f"{seed}-dissolves" if dissolves else str(seed))
    if not (folder / "truth.json").exists():
        _make(shared, folder, seed, dissolves, split)
    truth = json.loads((folder / "truth.json").read_text())

    def cases(names: list[str], truths: list[dict | None]) -> list[Case]:
        with ProcessPoolExecutor(JOBS) as pool:
            return list(pool.map(file_case, [folder / name for name in names], truths))

    controls = [source["control"] for source in truth["sources"]]  # the same for every seed
    planted = [clip for source in truth["sources"] for clip in source["planted"]]
    found = _cached(work / "controls", _DETECTOR, partial(cases, controls, [None] * len(controls)))
    found += _cached(folder / "planted", _DETECTOR, partial(cases, [clip["file"] for clip in planted], planted))
    return truth, found


def _footage(path: Path) -> list:
    decoded = islice(frames(Clip.of(path)), 240)
    return [frame.to_ndarray(width=768, height=768 * frame.height // frame.width, format="rgb24") for frame in decoded]


def _practise(paths: list[Path], make, count: int, work: Path) -> list[Case]:
    cv2.setNumThreads(1)
    scene = scene_of(paths[0].name)

    def find() -> list[Case]:
        sources, rng = [_footage(path) for path in paths], np.random.default_rng(zlib.crc32(scene.encode()))
        clips = (make(rng, sources[index % len(sources)]) for index in range(count))
        return [
            Case(f"{scene}.{n}", scene, _suspects(images), changes, size := images[0].shape[1::-1], size, len(images))
            for n, (images, changes) in enumerate(clips)
        ]

    sources = [*_DETECTOR, *dict.fromkeys(map(Path, (planting.__file__, acting.__file__, inspect.getfile(make))))]
    return _cached(work / make.__name__ / f"{scene}-{count}", sources, find)


def practice(shared: Path, work: Path, make, clips_per_scene: int) -> list[Case]:
    """Clips that `make` plants in the footage of each scene."""
    scenes: dict[str, list[Path]] = {}
    for path in sorted((shared / "clips").rglob("*.mp4")):
        scenes.setdefault(scene_of(path.name), []).append(path)
    with ProcessPoolExecutor(JOBS) as pool:
        found = pool.map(partial(_practise, make=make, count=clips_per_scene, work=work), scenes.values())
        return [case for cases in found for case in cases]


def untouched(paths: list[Path], work: Path) -> list[Case]:
    return [_cached(work / "untouched" / path.name, _DETECTOR, partial(file_case, path)) for path in paths]
