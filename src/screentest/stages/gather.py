"""Reads from the store where every planned render stands. Each ends in a named state."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import count, islice, pairwise
from pathlib import Path

from screentest.experiment.experiment import Experiment
from screentest.experiment.pairing import BASELINE
from screentest.experiment.plan import Cell, Group, file_stem, results_of, standing
from screentest.media.decode import Clip
from screentest.render.collect import clip_of
from screentest.render.evidence import captured, check_evidence
from screentest.render.instruments import has_instruments
from screentest.report.results import PairResult, RenderResult, Results, State
from screentest.stages.golden import add_replays
from screentest.stages.measurements import content_id
from screentest.stages.render import Rendered
from screentest.store.files import link_or_copy
from screentest.store.records import Render
from screentest.store.store import Store

_SPREAD_PAIRS = 3
_RETRY = "It is kept as a result; pass --retry to render it again."


def _named_original(store: Store, cell: Cell, record: Render, stem: str) -> Clip:
    """Links in the experiment's folder and under its name: the render may first have served another one."""
    clip = clip_of(store, record)

    def linked(source: Path, tail: str = "") -> Path:
        target = store.experiment_folder(cell.experiment) / "originals" / f"{stem}{tail}{source.suffix}"
        link_or_copy(source, target)
        return target

    tails = [f"_{n + 1:05}" if len(clip.pictures) > 1 else "" for n in range(len(clip.pictures))]
    return Clip(tuple(map(linked, clip.pictures, tails)), clip.audio and linked(clip.audio, "_audio"))


def _stem(of_cell: str, record: Render) -> str:
    return f"{of_cell}_{record.prompt_id[:8]}"


def _planned(
    cell: Cell, state: State, stem: str, error: str | None = None, record: Render | None = None
) -> RenderResult:
    arm = cell.arm
    result = RenderResult(
        cell.scene.name, arm.name, cell.seed, state, stem, error, record=record, key=cell.key, unit=cell.index
    )
    result.plain_arm, result.setting, result.is_control = arm.plain_name, arm.setting, bool(arm.repeats)
    return result


def _result(rendered: Rendered, cell: Cell, record: Render) -> RenderResult:
    stem = _stem(cell.file_stem, record)
    result = _planned(cell, "done", stem, record=record)
    result.reused = record.prompt_id not in rendered.made
    if record.state == "out_of_memory":
        result.state, result.error = "out_of_memory", f"out of memory: {record.error} {_RETRY}"
        return result
    result.clip = _named_original(rendered.preflight.store, cell, record, stem)
    result.content_id = record.content_id
    result.captured = captured(rendered.preflight.experiment.settings.capture, record.text)
    if caches := [each for each in record.instruments if each.skipped is not None]:
        skipped, forwards = sum(each.skipped or 0 for each in caches), sum(each.forwards for each in caches)
        result.captured.setdefault("skipped", f"{skipped}/{forwards}")
    result.evidence = check_evidence(cell.arm.evidence, record.text)
    if unmet := [finding.text for finding in result.evidence if not finding.passed]:
        result.state, result.error = "rejected", f"evidence failed: {'; '.join(unmet)}. {_RETRY}"
    return result


def without_result(store: Store, cell: Cell) -> RenderResult:
    last = next(reversed(store.renders(cell.key)), None)
    state: State
    if last is None:
        is_declared = len({arm.environment for arm in cell.scene.arms}) > 1
        state, error = "missing", "not rendered yet" + f"; its environment is: {cell.arm.environment}" * is_declared
    elif last.error:
        state, error = "failed", last.error
    elif last.state == "done":
        state, error = "missing", "its clip is gone from the store, or has changed"
    else:
        state, error = "unfinished", "begun, but not collected; run again to pick it up"
    return _planned(cell, state, cell.file_stem, error, last)


def _add_group(results: Results, rendered: Rendered, group: Group) -> None:
    store = rendered.preflight.store
    found = standing(group, partial(results_of, store), None)
    by_id: dict[str, RenderResult] = {}
    for cell in group:
        own = {record.prompt_id: _result(rendered, cell, record) for record in found.renders_of(cell)}
        results.renders += own.values() or [without_result(store, cell)]
        by_id |= own
    for cell, (a, b) in found.pairs.items():
        (results.repeats if cell.arm.repeats else results.pairs).append(
            PairResult(by_id[a.prompt_id], by_id[b.prompt_id])
        )
        if cell.arm.environment != group[0].arm.environment and a.environment.launch == b.environment.launch:
            results.notes.append(
                f"{cell}: it shares a launch with its baseline, so their environments may be the same."
            )
    if not found.to_render:
        results.problems += [
            f"{cell}: its baseline is from another launch or other models, so they are no pair. Run again."
            for cell in group[1:]
            if cell in found.unpaired
        ]


def _instrument_notes(results: Results) -> Iterator[str]:
    for render in results.renders:
        if render.clip and (record := render.record) and has_instruments(record):
            yield from [f"{render.name}: its nodes left no manifest that can be read."] * (not record.instruments)
            fallen = (each for each in record.instruments if each.fallback)
            yield from (f"{render.name}: the {each.kind} turned itself off: {each.fallback}." for each in fallen)


def _add_takes(results: Results, experiment: Experiment) -> None:
    numbers: dict[str, Iterator[int]] = defaultdict(count)
    for take in experiment.takes:
        arms, unit = {}, next(numbers[take.scene])  # scenes that number their seeds apart still share them, in order
        for arm, folder in experiment.clip_folders.items():
            stem = file_stem(results.name, take.scene + f" {take.name}".rstrip(), arm, take.seed)
            render = RenderResult(take.scene, arm, take.seed, "done", stem, plain_arm=arm, unit=unit, take=take.name)
            arms[arm] = render
            if path := take.clips.get(arm):
                render.clip = Clip.of(path.absolute())
                render.content_id = content_id(render.clip)
                render.stem += f"_{render.content_id[:8]}"
            else:
                render.state, render.error = (
                    "missing",
                    f"{folder} has no partner for {next(iter(take.clips.values())).name}",
                )
        results.renders += arms.values()
        baseline = arms.pop(BASELINE)
        results.pairs += [PairResult(baseline, variant) for variant in arms.values() if baseline.clip and variant.clip]


def _add_spreads(results: Results) -> None:
    baselines: dict[tuple[str, str], dict[object, RenderResult]] = defaultdict(dict)
    for pair in results.pairs:
        if pair.baseline.state == "done":
            baselines[pair.baseline.scene, pair.baseline.arm][pair.baseline.unit] = pair.baseline
    for renders in baselines.values():
        results.spreads += [PairResult(*two) for two in islice(pairwise(renders.values()), _SPREAD_PAIRS)]


def superseded(results: Results, store: Store) -> list[RenderResult]:
    """The experiment's finished renders that its present plan does not show."""
    shown = {render.record.prompt_id for render in results.renders if render.record and render.clip}
    return [
        RenderResult(
            r.scene, r.arm, r.seed, "done", _stem(file_stem(r.experiment, r.scene, r.arm, r.seed), r), record=r
        )
        for r in store.made_for(results.name)
        if r.prompt_id not in shown
    ]


def gather(rendered: Rendered) -> Results:
    experiment, store = rendered.preflight.experiment, rendered.preflight.store
    results = Results(
        experiment.name,
        experiment.title,
        store.experiment_folder(experiment.name),
        experiment.prose,
        changes={(scene.name, arm.name): arm.changes for scene in experiment.scenes for arm in scene.variants},
        settings=experiment.settings,
        archive=store.archive(experiment.name),
        problems=list(rendered.problems),
        notes=list(experiment.warnings),
        planned_at=experiment.source.at if experiment.source else None,
    )
    for group in sorted(rendered.preflight.groups, key=lambda group: group[0].scene.name):
        _add_group(results, rendered, group)
    results.notes += _instrument_notes(results)
    _add_takes(results, experiment)
    _add_spreads(results)
    add_replays(results, experiment)
    return results
