"""Measures and compares finished clips, with no host."""

import logging
from pathlib import Path

from screentest.analysis.analyse import describe
from screentest.analysis.records import PairResult, Records, RenderResult
from screentest.errors import BadInput, Problems
from screentest.experiment.experiment import Experiment
from screentest.experiment.front_matter import FrontMatter
from screentest.measure.extra import switch_problems
from screentest.measure.measurement import ClipMeasurement
from screentest.measure.measurer import content_id
from screentest.measure.meter import Bench
from screentest.measure.registry import built_in
from screentest.media.decode import Clip, timing
from screentest.report.documents import ClipComparison
from screentest.report.outcome import Outcome
from screentest.report.write import REPORT_FILES, SIGNATURE, write_report
from screentest.settings import Settings
from screentest.stages.check import check_offline
from screentest.stages.label import labelling, with_pictures
from screentest.stages.measure import Measuring
from screentest.stages.report import report_stored
from screentest.store.files import safe_name

log = logging.getLogger(__name__)


def _measured(settings: Settings, **paths: Path) -> Records:
    """`paths` are by arm. A look at a clip uses a store that is there, but does not start one unasked."""
    problems, renders = Problems(switch_problems(settings.perception)), []
    for arm, path in paths.items():
        with problems.gather():
            timing(clip := Clip.of(path))  # an unfit file is refused before its partner is measured
            id = content_id(clip)
            stem = f"{safe_name(path.stem)}_{arm}_{id[:8]}"
            renders.append(RenderResult(scene=path.name, arm=arm, plain_arm=arm, stem=stem, clip=clip, content_id=id))
    problems.raise_if_any()
    store = settings.open_store()
    bench = Bench(store if settings.flags.get("store") or store.root.is_dir() else None, settings)
    records = Records(renders=renders, pairs=[PairResult(renders[0], each) for each in renders[1:]])
    measuring = Measuring(records, built_in().with_perception(settings.perception), bench)
    measuring.run_frame_meters()
    measuring.run_model_meters()
    records = measuring.records()
    Problems(records.problems).raise_if_any()
    for note in records.notes:
        log.warning("warning: %s", note)
    return records


def analyze_clip(path: Path, settings: Settings) -> ClipMeasurement:
    measurement = _measured(settings, baseline=path).renders[0].measurement
    assert measurement
    return measurement


def _write_comparison(folder: Path, records: Records, perception: bool) -> Path | None:
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder}: this is not a folder. Pass another --out.")
    for path in (folder / name for name in REPORT_FILES):
        if path.exists() and SIGNATURE.encode() not in path.read_bytes():
            raise BadInput(f"{path}: screentest did not write this, and will not replace it. Pass another --out.")
    title = " and ".join(render.scene for render in records.renders)
    experiment = Experiment("", Path(), FrontMatter(title=title, perception=perception))
    analysis = describe(experiment, records, built_in().with_perception(perception).metrics)
    with labelling("", folder.resolve(), records) as labelled:
        outcome = write_report(labelled(with_pictures(Outcome(analysis, folder.resolve()))))
    Problems(outcome.problems).raise_if_any()
    return outcome.report


def compare_clips(baseline: Path, variant: Path, out: Path | None, settings: Settings) -> ClipComparison:
    records = _measured(settings, baseline=baseline, variant=variant)
    [pair] = records.pairs
    assert pair.baseline.measurement
    assert pair.variant.measurement
    assert pair.measurement
    report = _write_comparison(out, records, settings.perception) if out else None
    return ClipComparison(pair.baseline.measurement, pair.variant.measurement, pair.measurement, report)


def compare_folders(baseline: Path, variant: Path, page: Path | None, settings: Settings) -> Outcome:
    """They are judged as an experiment with `clips` would be. `page` is an EXPERIMENT.md with the claims."""
    names = baseline.resolve().name, variant.resolve().name
    arm = names[1] if names[1].casefold() not in (names[0].casefold(), "baseline") else "variant"
    experiment = Experiment(" and ".join(names), Path(), page=page)
    if page:
        experiment.use_page(page / "EXPERIMENT.md" if page.is_dir() else page)
    if settings.perception:
        experiment.settings = experiment.settings.model_copy(update={"perception": True})
    experiment.problems += [*experiment.objections, *switch_problems(experiment.settings.perception)]
    experiment.use_clips({"baseline": baseline, arm: variant})
    return report_stored(check_offline(experiment, settings))
