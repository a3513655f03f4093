"""Every stage, one after the other."""

from pathlib import Path

from screentest.render.runner import RunOptions
from screentest.report.outcome import Outcome
from screentest.settings import Settings
from screentest.stages.archive import archive
from screentest.stages.check import check
from screentest.stages.messages import telling_the_end
from screentest.stages.render import render
from screentest.stages.report import report
from screentest.stages.unpruning import kept_from_pruning


def run(path: Path, settings: Settings, options: RunOptions, archiving: bool | None) -> Outcome:
    def stages() -> Outcome:
        preflight = check(path, settings, options, needs_host=True, archive=archiving)
        with kept_from_pruning(preflight):
            outcome = report(render(preflight, options))
            return archive(preflight, outcome) if preflight.immich else outcome

    return telling_the_end(path, settings, stages)
