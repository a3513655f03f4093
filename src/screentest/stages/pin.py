"""Keeps renders in the experiment's folder, for later ones to be gated against."""

import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from screentest.errors import BadInput
from screentest.experiment.experiment import GOLDEN, PINS
from screentest.experiment.pairing import fold
from screentest.settings import Settings
from screentest.stages.check import check_offline, read_folder
from screentest.stages.gather import gather
from screentest.stages.preflight import Preflight, Rendered
from screentest.stages.unpruning import kept_from_pruning, require_clips
from screentest.store.files import atomically
from screentest.store.records import Golden, Pin
from screentest.store.store import read_record, write_record


def pin(path: Path, settings: Settings, arms: Collection[str]) -> tuple[Path, int]:
    """The clips are copied, so that a replay needs neither this store nor the host that made them."""
    preflight = check_offline(read_folder(path, settings, with_pins=False), settings)
    with kept_from_pruning(preflight):
        require_clips(preflight)
        return _pin(preflight, arms)


def _pin(preflight: Preflight, arms: Collection[str]) -> tuple[Path, int]:
    folder, pins = preflight.experiment.folder / GOLDEN, {}
    for render in gather(Rendered(preflight)).renders:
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
