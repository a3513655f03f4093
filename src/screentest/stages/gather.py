"""Reads from the store where every planned render stands. Each ends in a named state."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice, pairwise
from pathlib import Path

from screentest.analysis.records import PairResult, Records, RenderResult, State
from screentest.experiment.experiment import GOLDEN, Experiment
from screentest.experiment.inputs import file_inputs
from screentest.experiment.pairing import BASELINE
from screentest.experiment.plan import Cell, Group, file_stem, results_of, standing, timed_together
from screentest.measure.measurer import content_id
from screentest.media.decode import Clip
from screentest.render.collect import clip_of
from screentest.render.download import NoClip
from screentest.render.evidence import captured, check_evidence
from screentest.render.instruments import has_instruments
from screentest.stages.preflight import Rendered
from screentest.stages.saved_clips import other_clips, with_measured_clip
from screentest.store.files import id_of, link_or_copy, short_stem
from screentest.store.records import JobText, Pin, Render
from screentest.store.store import Store

_SPREAD_PAIRS = 3
_RETRY = "It is kept as a result; pass --retry to render it again."


def _named_original(store: Store, cell: Cell, record: Render, stem: str) -> Clip:
    """Makes links in the experiment's folder and under its name: the render may first have served another one."""
    clip, is_pruned = clip_of(store, record), store.is_pruned(record)
    if not (is_pruned or store.has_files(record)):  # a pipeline's schedule goes by what was measured of it before
        return clip

    def linked(source: Path, tail: str = "") -> Path:
        target = store.experiment_folder(cell.experiment) / "originals" / f"{stem}{tail}{source.suffix}"
        if not is_pruned:
            link_or_copy(source, target)
        return target

    tails = [f"_{n + 1:05}" if len(clip.pictures) > 1 else "" for n in range(len(clip.pictures))]
    return Clip(tuple(map(linked, clip.pictures, tails)), clip.audio and linked(clip.audio, "_audio"))


def _stem(of_cell: str, record: Render) -> str:
    return f"{short_stem(of_cell) if record.has_short_names else of_cell}_{record.prompt_id[:8]}"


def _planned(cell: Cell, state: State, stem: str, error: str | None, record: Render | None) -> RenderResult:
    return RenderResult(
        scene=cell.scene.name,
        arm=cell.arm.name,
        plain_arm=cell.arm.plain_name,
        setting=cell.arm.setting,
        seed=cell.seed,
        key=cell.key,
        output=cell.output,
        unit=cell.unit,
        group=cell.planned_with,
        is_control=bool(cell.arm.repeats),
        state=state,
        stem=stem,
        error=error,
        record=record,
    )


def _finished(rendered: Rendered, cell: Cell, record: Render) -> RenderResult:
    preflight, experiment = rendered.preflight, rendered.preflight.experiment
    stem, reused = _stem(cell.file_stem, record), record.prompt_id not in rendered.made
    if record.state == "out_of_memory":
        return replace(
            _planned(cell, record.state, stem, f"out of memory: {record.error} {_RETRY}", record), reused=reused
        )
    if any(file.role == "extra" for file in record.files) and preflight.store.is_pruned(record):
        return _planned(
            cell, "missing", stem, "it was pruned, and its several files must be here to be told apart", record
        )
    try:
        stored, record = record, with_measured_clip(preflight.store, cell, record)
    except NoClip:
        why = f"{cell.scene.output_words} saved no clip. Name another saver as `output`."
        return _planned(cell, "failed", stem, why, record)
    if record.content_id != stored.content_id:  # what was made from the other clip must not stand for this one
        stem = f"{short_stem(cell.file_stem)}_{record.content_id[:8]}"
    said = JobText(**cell.arm.secrets.masked(record.text.model_dump()))  # earlier releases stored it unmasked
    figures = captured(experiment.settings.capture, said)
    if caches := [each for each in record.instruments if each.skipped is not None]:
        skipped, forwards = sum(each.skipped or 0 for each in caches), sum(each.forwards for each in caches)
        figures.setdefault("skipped", f"{skipped}/{forwards}")
    evidence = tuple(check_evidence(cell.arm.evidence, said))
    unmet = "; ".join(check.text for check in evidence if not check.passed)
    error = f"evidence failed: {unmet}. {_RETRY}" if unmet else None
    loaded = filter(None, map(experiment.inputs.get, file_inputs(cell.arm.graph).values()))
    return replace(
        _planned(cell, "rejected" if unmet else "done", stem, error, record),
        reused=reused,
        clip=_named_original(preflight.store, cell, record, stem),
        content_id=record.content_id,
        captured=figures,
        evidence=evidence,
        expect=experiment.settings.expected_in(cell.scene.name),
        prompt=cell.arm.prompt,
        inputs={file.local: preflight.sha256[file.name] for file in loaded if file.local},
    )


def without_result(store: Store, cell: Cell) -> RenderResult:
    last = next(reversed(store.renders(cell.key)), None)
    state: State
    if last is None:
        is_declared = len({arm.environment for arm in cell.scene.arms}) > 1
        state, error = (
            "missing",
            "not rendered yet" + (f"; its environment is: {cell.arm.environment}" if is_declared else ""),
        )
    elif last.error:
        state, error = "failed", last.error
    elif last.state == "done":
        state, error = (
            "missing",
            "its clip is gone from the store, has changed, or is of a replaced model file",
        )
    else:
        state, error = "unfinished", "begun, but not collected; run again to pick it up"
    return _planned(cell, state, cell.file_stem, error, last)


def _of_group(rendered: Rendered, group: Group) -> Records:
    store, outdated = rendered.preflight.store, rendered.preflight.plan.redone.outdated
    found = standing(group, lambda cell: [r for r in results_of(store, cell) if r.prompt_id not in outdated], None)
    renders: list[RenderResult] = []
    for cell in group:
        renders += [_finished(rendered, cell, record) for record in found.renders_of(cell)] or [
            without_result(store, cell)
        ]
    by_id = {render.record.prompt_id: render for render in renders if render.record}
    pairs = [PairResult(by_id[a.prompt_id], by_id[b.prompt_id]) for a, b in found.pairs.values()]
    apart = [
        by_id[b.prompt_id].name
        for cell, (a, b) in found.pairs.items()
        if cell.arm.environment == group[0].arm.environment and not timed_together(a, b)
    ]
    notes = [
        f"{cell}: it shares a launch with its baseline, so their environments may be the same."
        for cell, (a, b) in found.pairs.items()
        if cell.arm.environment != group[0].arm.environment and a.environment.launch == b.environment.launch
    ]
    problems = [
        f"{cell}: its baseline is from another launch or other models, so they are no pair. Run again."
        for cell in group[1:]
        if cell in found.unpaired and not found.to_render
    ]
    others = _of_other_clips(store, group, renders, pairs)
    return Records(renders=renders, pairs=pairs, others=others, timed_apart=apart, notes=notes, problems=problems)


def _of_other_clips(
    store: Store, group: Group, renders: Sequence[RenderResult], pairs: Sequence[PairResult]
) -> Records:
    cells = {cell.key: cell for cell in group}
    others = {
        render: {
            words: replace(render, record=each, clip=clip_of(store, each), content_id=each.content_id, saver=words)
            for words, each in other_clips(store, cells[render.key], render.record)
        }
        for render in renders
        if render.record and render.clip
    }
    both = ((others.get(pair.baseline, {}), others.get(pair.variant, {})) for pair in pairs)
    return Records(
        renders=[each for by_words in others.values() for each in by_words.values()],
        pairs=[PairResult(ours[words], theirs[words]) for ours, theirs in both for words in ours if words in theirs],
    )


def _of_takes(experiment: Experiment) -> Iterator[Records]:
    numbers: dict[str, Iterator[int]] = defaultdict(count)
    for take in experiment.takes:
        arms, unit = {}, next(numbers[take.scene])  # scenes that number their seeds apart still share them, in order
        unit = list(numbers).index(take.scene) if experiment.settings.unit == "scene" else unit
        for arm, folder in experiment.clip_folders.items():
            stem = file_stem(experiment.name, take.scene + f" {take.name}".rstrip(), arm, take.seed)
            render = RenderResult(
                scene=take.scene,
                arm=arm,
                plain_arm=arm,
                seed=take.seed,
                stem=stem,
                unit=unit,
                take=take.name,
                group=f"{take.scene} {unit}",
            )
            if path := take.clips.get(arm):
                id, expect = content_id(clip := Clip.of(path.absolute())), experiment.settings.expected_in(take.scene)
                arms[arm] = replace(render, clip=clip, content_id=id, stem=f"{stem}_{id[:8]}", expect=expect)
            else:
                error = f"{folder} has no partner for {next(iter(take.clips.values())).name}"
                arms[arm] = replace(render, state="missing", error=error)
        pairs = (PairResult(arms[BASELINE], render) for arm, render in arms.items() if arm != BASELINE)
        yield Records(renders=list(arms.values()), pairs=[p for p in pairs if p.baseline.clip and p.variant.clip])


def _instrument_notes(renders: Sequence[RenderResult]) -> Iterator[str]:
    for render in renders:
        if render.clip and (record := render.record) and has_instruments(record):
            if not record.instruments:
                yield f"{render.name}: its nodes left no manifest that can be read."
            fallen = (each for each in record.instruments if each.fallback)
            yield from (f"{render.name}: the {each.kind} turned itself off: {each.fallback}." for each in fallen)


def _spreads(pairs: Sequence[PairResult]) -> Iterator[PairResult]:
    baselines: dict[tuple[str, str], dict[int, RenderResult]] = defaultdict(dict)
    for baseline in (pair.baseline for pair in pairs if pair.baseline.state == "done"):
        baselines[baseline.scene, baseline.arm][baseline.unit] = baseline
    for renders in baselines.values():
        yield from (PairResult(*two) for two in islice(pairwise(renders.values()), _SPREAD_PAIRS))


def _pinned(experiment: Experiment, pin: Pin) -> RenderResult:
    pictures, sounds = ([file for file in pin.files if file.role == role] for role in ("clip", "audio"))
    paths = [(experiment.folder / GOLDEN / file.name).absolute() for file in (*pictures, *sounds)]
    return RenderResult(
        scene=pin.scene,
        arm=f"pinned {pin.arm}",
        seed=pin.seed,
        stem=f"{file_stem(experiment.name, pin.scene, f'pinned {pin.arm}', pin.seed)}_{pin.prompt_id[:8]}",
        clip=Clip(tuple(paths[: len(pictures)]), paths[-1] if sounds else None),
        content_id=id_of(file.sha256 for file in (*pictures, *sounds)),
    )


def _replays(experiment: Experiment, renders: Sequence[RenderResult]) -> tuple[list[PairResult], list[str]]:
    present = {(render.scene, render.arm, render.seed): render for render in renders if render.clip}
    met = [(pin, render) for pin in experiment.pins if (render := present.get((pin.scene, pin.arm, pin.seed)))]
    new = [(pin, render) for pin, render in met if not (render.record and render.record.prompt_id == pin.prompt_id)]
    note = f"{len(met) - len(new)} renders are the pinned ones themselves. To render them again, pass --replay."
    return [PairResult(_pinned(experiment, pin), render) for pin, render in new], [note] if new != met else []


def superseded(experiment: str, records: Records, store: Store) -> list[RenderResult]:
    """Returns the experiment's finished renders that its present plan does not show."""
    shown = {render.record.prompt_id for render in records.renders if render.record and render.clip}
    earlier = (
        RenderResult(
            scene=r.scene,
            arm=r.arm,
            seed=r.seed,
            record=r,
            stem=_stem(file_stem(experiment, r.scene, r.arm, r.seed), r),
        )
        for r in store.made_for(experiment)
        if r.prompt_id not in shown
    )
    archive = store.archive(experiment)

    def is_given_up(render: RenderResult) -> bool:
        """It was pruned without being archived for this experiment, so there is nothing of it to archive."""
        assert render.record
        return store.is_pruned(render.record) and not all(archive.url_of(name) for _, name in render.originals)

    return [render for render in earlier if not is_given_up(render)]


def gather(rendered: Rendered) -> Records:
    experiment, store = rendered.preflight.experiment, rendered.preflight.store
    groups = sorted(rendered.preflight.groups, key=lambda group: group[0].scene.name)
    parts = [*(_of_group(rendered, group) for group in groups), *_of_takes(experiment)]
    renders = tuple(render for part in parts for render in part.renders)
    pairs = tuple(pair for part in parts for pair in part.pairs if not pair.variant.is_control)
    replays, replay_notes = _replays(experiment, renders)
    others = [part.others for part in parts if part.others]
    return Records(
        renders=renders,
        pairs=pairs,
        others=Records(
            renders=tuple(render for part in others for render in part.renders),
            pairs=tuple(pair for part in others for pair in part.pairs),
        ),
        timed_apart=frozenset(name for part in parts for name in part.timed_apart),
        repeats=tuple(pair for part in parts for pair in part.pairs if pair.variant.is_control),
        spreads=tuple(_spreads(pairs)),
        replays=tuple(replays),
        skips=rendered.preflight.skips().reasons,
        history=tuple(store.history(experiment.name)),
        problems=(*rendered.problems, *(problem for part in parts for problem in part.problems)),
        notes=(*(note for part in parts for note in part.notes), *_instrument_notes(renders), *replay_notes),
    )
