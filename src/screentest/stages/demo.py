"""A whole experiment on the built-in rehearsal host."""

from pathlib import Path

from screentest.rehearsal.server import rehearsal_host
from screentest.render.runner import RunOptions
from screentest.report.results import Results
from screentest.stages.packaged import packaged
from screentest.stages.render import render
from screentest.stages.report import report
from screentest.stages.settings import Flags


def demo(store: Path) -> Results:
    with rehearsal_host() as url:
        rendered = render(packaged("experiments/demo"), Flags(store, url, use_settings=False), RunOptions())
    return report(rendered)
