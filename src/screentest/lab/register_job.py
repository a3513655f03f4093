"""The pipeline's `register` job: it notes what was given up, pushes the register, and sends the messages."""

from pathlib import Path

from pydantic import TypeAdapter

from screentest.errors import BadInput
from screentest.lab.announcements import announce
from screentest.lab.lab import Lab
from screentest.lab.register import Snapshot
from screentest.lab.register_writing import Registered, push_register
from screentest.lab.watch import note_stalled
from screentest.settings import Settings


def _stalled_in(path: Path) -> dict[str, str]:
    try:
        return TypeAdapter(dict[str, str]).validate_json(path.read_bytes())
    except ValueError:
        raise BadInput(f"{path}: this is not the stalled.json of the resource `branches`.") from None


def run_register_job(lab: Lab, settings: Settings, stalled: Path | None) -> Registered:
    if branches := _stalled_in(stalled) if stalled else {}:
        note_stalled(lab, branches)
    registered = push_register(lab, reading := Snapshot(lab))
    if urls := settings.get("notify"):
        announce(registered, reading, lab.main_branch, urls, settings.get("site_url"))
    return registered
