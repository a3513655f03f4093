"""A whole experiment on the built-in rehearsal host."""

from pathlib import Path

from screentest.packaged import packaged
from screentest.rehearsal.server import rehearsal_host
from screentest.render.runner import RunOptions
from screentest.report.outcome import Outcome
from screentest.settings import Settings
from screentest.stages.run import run


def demo(store: Path) -> Outcome:
    with rehearsal_host() as url:
        settings = Settings({"store": store, "comfyui_url": url}, flags_only=True)
        return run(packaged("experiments/demo"), settings, RunOptions(), archiving=False)
