"""A whole experiment on the built-in rehearsal host."""

from pathlib import Path

import screentest
from screentest.rehearsal.server import rehearsal_host
from screentest.render.runner import RunOptions
from screentest.report.results import Results
from screentest.stages.render import render
from screentest.stages.report import report
from screentest.stages.settings import Flags


def _packaged(name: str) -> Path:
    """A part of the repository, which a wheel carries inside the package."""
    package = Path(screentest.__file__).parent
    return (package / "_packaged" if (package / "_packaged").is_dir() else package.parents[1]) / name


def demo(store: Path) -> Results:
    with rehearsal_host() as url:
        rendered = render(_packaged("experiments/demo"), Flags(store, url, use_settings=False), RunOptions())
    return report(rendered)
