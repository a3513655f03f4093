"""The Python API. Each function calls what its command calls, and returns what `--json` would print."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from screentest.experiment.budget import budget_flag
from screentest.measure.measurement import ClipMeasurement
from screentest.render.runner import RunOptions
from screentest.report.documents import ClipComparison, Results, results_document
from screentest.settings import settings_from
from screentest.stages import compare as comparing
from screentest.stages.check import check_offline
from screentest.stages.report import report_stored

_Path = str | PathLike[str]


def analyze(clip: _Path, *, store: _Path | None = None, perception: bool = False) -> ClipMeasurement:
    """Measure one clip."""
    return comparing.analyze_clip(Path(clip), settings_from(store=store, perception=perception))


def compare(
    baseline: _Path, variant: _Path, *, out: _Path | None = None, store: _Path | None = None, perception: bool = False
) -> ClipComparison:
    """Measure two clips and how far they are apart. With `out`, write a report in that folder."""
    settings = settings_from(store=store, perception=perception)
    return comparing.compare_clips(Path(baseline), Path(variant), Path(out) if out else None, settings)


def compare_folders(
    baseline: _Path,
    variant: _Path,
    *,
    claims: _Path | None = None,
    store: _Path | None = None,
    perception: bool = False,
) -> Results:
    """Judge two folders of clips. `claims` is an EXPERIMENT.md with claims and gates."""
    page, settings = Path(claims) if claims else None, settings_from(store=store, perception=perception)
    return results_document(comparing.compare_folders(Path(baseline), Path(variant), page, settings))


def run(
    experiment: _Path,
    *,
    host: str | None = None,
    store: _Path | None = None,
    headers: Sequence[str] = (),
    ca_file: _Path | None = None,
    wait: float = 300,
    cold: bool = False,
    warm_up: bool = False,
    retry: bool = False,
    environment: str | None = None,
    replay: bool = False,
    archive: bool | None = None,
    immich_url: str | None = None,
    budget: str | int | None = None,
) -> Results:
    """Check, render, measure, report and archive an experiment. A failed gate or render raises nothing."""
    from screentest.stages.run import run  # Immich's client is slow to import

    settings = settings_from(store, host, headers, ca_file, immich_url)
    options = RunOptions(cold, warm_up, retry, replay, environment, wait, budget=budget_flag(budget))
    return results_document(run(Path(experiment), settings, options, archive))


def load(experiment: _Path, *, store: _Path | None = None) -> Results:
    """Read an experiment's results from the store, as `screentest report` does. It needs no host."""
    return results_document(report_stored(check_offline(Path(experiment), settings_from(store=store))))
