"""A report on two finished clips, with no experiment and no host."""

from collections.abc import Sequence
from pathlib import Path

from screentest.errors import BadInput
from screentest.experiment.experiment import Experiment
from screentest.experiment.front_matter import read_experiment_md
from screentest.measure.records import ClipMeasurement, PairMeasurement
from screentest.media.decode import Clip
from screentest.report.results import PairResult, RenderResult, Results
from screentest.report.write import REPORT_FILES, SIGNATURE
from screentest.stages.check import check
from screentest.stages.measurements import Measurements, content_id
from screentest.stages.report import finish, report_stored
from screentest.stages.settings import Flags
from screentest.store.files import safe_name


def write_comparison(
    folder: Path, clips: Sequence[Clip], measured: tuple[ClipMeasurement, ClipMeasurement, PairMeasurement]
) -> Path | None:
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder}: this is not a folder. Pass another --out.")
    for path in (folder / name for name in REPORT_FILES):
        if path.exists() and SIGNATURE.encode() not in path.read_bytes():
            raise BadInput(f"{path}: screentest did not write this, and will not replace it. Pass another --out.")
    renders = []
    for arm, clip, measurement in zip(("baseline", "variant"), clips, measured[:2], strict=True):
        stem = f"{safe_name(clip.path.stem)}_{arm}_{content_id(clip)[:8]}"
        renders.append(
            RenderResult(clip.path.name, arm, None, "done", stem, clip=clip, measurement=measurement, plain_arm=arm)
        )
    title = " and ".join(clip.path.name for clip in clips)
    pair = PairResult(renders[0], renders[1], measured[2])
    return finish(Results("", title, folder.resolve(), renders=renders, pairs=[pair]), Measurements(None)).report


def compare_folders(baseline: Path, variant: Path, page: Path | None, flags: Flags) -> Results:
    """As an experiment with `clips` would be judged. `page` is an EXPERIMENT.md with the claims."""
    names = baseline.resolve().name, variant.resolve().name
    arm = names[1] if names[1].casefold() not in (names[0].casefold(), "baseline") else "variant"
    experiment = Experiment(" and ".join(names), Path())
    if page:
        experiment.settings, experiment.prose = read_experiment_md(page / "EXPERIMENT.md" if page.is_dir() else page)
    experiment.use_clips({"baseline": baseline, arm: variant})
    experiment.check_claims(str(page))
    return report_stored(check(experiment, flags, offline=True))
