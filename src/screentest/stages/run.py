"""Every stage, one after the other."""

from pathlib import Path

from screentest.render.runner import RunOptions
from screentest.report.results import Results
from screentest.stages.archive import archive
from screentest.stages.render import render
from screentest.stages.report import report
from screentest.stages.settings import Flags


def run(path: Path, flags: Flags, options: RunOptions) -> Results:
    rendered = render(path, flags, options)
    results = report(rendered)
    return archive(rendered.preflight, results, flags) if rendered.preflight.immich else results
