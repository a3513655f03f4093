"""Golden replay: renders pinned in the experiment's folder, which later ones are gated against."""

import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from screentest.errors import BadInput
from screentest.experiment.experiment import GOLDEN, PINS, Experiment
from screentest.experiment.pairing import fold
from screentest.experiment.plan import file_stem
from screentest.media.decode import Clip
from screentest.report.results import PairResult, RenderResult, Results
from screentest.stages.check import Preflight
from screentest.store.files import atomically, id_of
from screentest.store.records import Golden, Pin
from screentest.store.store import read_record, write_record


def pin(preflight: Preflight, results: Results, arms: Collection[str]) -> tuple[Path, int]:
    """The clips are copied, so that a replay needs neither this store nor the host that made them."""
    folder, pins = preflight.experiment.folder / GOLDEN, {}
    for render in results.renders:
        is_wanted = fold(render.plain_arm) in map(fold, arms) if arms else not render.is_control
        if not (is_wanted and render.state == "done" and (record := render.record)):
            continue
        files = [file for file in record.files if file.role != "extra"]
        for file in files:
            with atomically(folder / file.name) as scratch:
                shutil.copyfile(preflight.store.render_folder(record) / file.name, scratch)
        about = record.model_dump(include={"prompt_id", "commit", "environment"})
        pins[render.name] = Pin(scene=render.scene, arm=render.arm, seed=render.seed, files=files, **about)
    if not pins:
        raise BadInput(f"The store {preflight.store.root} has no finished render to pin. Run it first, or check --arm.")
    earlier = set()
    with suppress(BadInput, OSError):
        earlier = {file.name for each in read_record(folder / PINS, Golden).pins for file in each.files}
    write_record(folder / PINS, Golden(pins=list(pins.values())))
    for name in earlier - {file.name for each in pins.values() for file in each.files}:
        (folder / name).unlink(missing_ok=True)
    return folder, len(pins)


def add_replays(results: Results, experiment: Experiment) -> None:
    present, unchanged = {(r.scene, r.arm, r.seed): r for r in results.renders}, 0
    for each in experiment.pins:
        if not (render := present.get((each.scene, each.arm, each.seed))):
            results.breaches.append(
                f"{each.scene} {each.arm} seed {each.seed} is pinned, but no longer rendered. Pin again."
            )
        elif render.record and render.record.prompt_id == each.prompt_id:
            unchanged += 1
        elif render.clip:
            pictures, sounds = ([f for f in each.files if f.role == role] for role in ("clip", "audio"))
            paths = [(experiment.folder / GOLDEN / file.name).absolute() for file in (*pictures, *sounds)]
            stem = f"{file_stem(results.name, each.scene, f'pinned {each.arm}', each.seed)}_{each.prompt_id[:8]}"
            pinned = RenderResult(each.scene, f"pinned {each.arm}", each.seed, "done", stem)
            pinned.clip = Clip(tuple(paths[: len(pictures)]), paths[-1] if sounds else None)
            pinned.content_id = id_of(file.sha256 for file in (*pictures, *sounds))
            results.replays.append(PairResult(pinned, render))
    if unchanged:
        results.notes.append(
            f"{unchanged} renders are the pinned ones themselves. To render them again, pass --replay."
        )
