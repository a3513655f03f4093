"""Makes the scenes to render from an experiment's workflow files and settings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path

from screentest.errors import BadInput, Problems
from screentest.experiment.arms import arm_of, find_inputs, output_of
from screentest.experiment.design import Design
from screentest.experiment.front_matter import FrontMatter
from screentest.experiment.limits import MAX_RENDERS
from screentest.experiment.matching import match_nodes
from screentest.experiment.name_checks import check_selectors, unknown_names
from screentest.experiment.outputs import (
    uncollectable,
)
from screentest.experiment.pairing import BASELINE, fold, pair_files
from screentest.experiment.references import three_arms
from screentest.experiment.scenes import Arm, Scene
from screentest.experiment.secrets import is_secret
from screentest.experiment.seeds import (
    with_seeds_of,
)
from screentest.experiment.sweep import Moves, sweep
from screentest.experiment.workflow_file import read_workflow

REPEAT = "repeat"


def read_scenes(design: Design, page: str) -> None:
    settings, problems = design.settings, design.problems
    named_scenes = [*settings.scenes, *(claim.scene for claim in settings.claims if claim.scene)]
    files = pair_files(design.folder, named_scenes, problems)
    each_file = settings.seed_count * prod(len(factor.levels) for factor in settings.sweep.values())
    from_one_file = len({BASELINE, *map(fold, settings.environments)})
    _refuse_too_many(sum(len(arms) if len(arms) > 1 else from_one_file for arms in files.values()) * each_file, page)
    for selector, factor in settings.sweep.items():
        if any(is_secret(selector, level) for level in factor.levels):
            raise BadInput(f"{page}: sweep: {selector} is a secret, and a sweep's values name its clips. Remove it.")
    _refuse_unsearchable(settings, files, page)
    for scene, arms in files.items():
        _read_scene(design, scene, arms)
    _refuse_too_many(sum(scene.render_count for scene in design.scenes), page)
    arm_names = {arm for arms in files.values() for arm in arms}
    arm_names |= {arm.plain_name for scene in design.scenes for arm in scene.variants}
    problems += unknown_names(f"{page}: evidence", "arm", settings.evidence, arm_names)
    problems += unknown_names(page, "scene", named_scenes, files)
    if len({scene.name for scene in design.scenes}) == len(files):
        problems += unknown_names(f"{page}: environments", "arm", settings.environments, arm_names)
        check_selectors(design, page)


def _refuse_too_many(renders: int, page: str) -> None:
    if renders > MAX_RENDERS:
        raise BadInput(f"{page}: {renders:,} renders is over the limit of {MAX_RENDERS:,}. Use fewer seeds or arms.")


def _refuse_unsearchable(settings: FrontMatter, files: Mapping[str, Mapping[str, Path]], page: str) -> None:
    if not settings.find:
        return
    for key in ("references", "environments"):
        if getattr(settings, key):
            raise BadInput(f"{page}: `find` cannot search under `{key}`. Remove one of them.")
    if not settings.sweep and all(len(arms) < 3 for arms in files.values()):
        raise BadInput(
            f"{page}: `find` has nothing to choose among. Add a sweep, such as "
            "`sweep: {EasyCache.reuse_threshold: [0.1, 0.2, 0.3]}`, or several variant files."
        )


def _read_workflow(design: Design, path: Path) -> None:
    graph = design.workflows[path] = read_workflow(path)
    if not graph.savers:
        design.problems.append(f"{path}: no node saves a file. Add one, such as SaveVideo, and export again.")
    design.objections += (f"{path}: {why}" for why in uncollectable(graph))
    if not design.settings.sweep:  # which may replace a file's name
        find_inputs(design, path, graph)


def _read_scene(design: Design, name: str, files: dict[str, Path]) -> None:
    settings, problems = design.settings, design.problems
    for path in files.values():
        with problems.gather():
            _read_workflow(design, path)
    graphs = {arm: graph for arm, path in files.items() if (graph := design.workflows.get(path)) and graph.savers}
    if BASELINE not in graphs:
        return
    if settings.references and len(graphs) == len(files):
        graphs = three_arms(graphs, settings.references)
    elif len(files) == 1:  # the environments are then the only treatment
        graphs |= {arm: graphs[BASELINE] for arm in settings.environments if fold(arm) != BASELINE}
    moves: Moves = "variants" if settings.find else "all" if settings.references else "as_files_suggest"
    if settings.find:  # A setting may be the baseline's in all but the seed that the editor drew.
        baseline = graphs[BASELINE]
        graphs |= {a: with_seeds_of(baseline, g, match_nodes(g, baseline)) for a, g in graphs.items() if a != BASELINE}
    for swept in sweep(graphs, settings.sweep, moves):
        arms: list[Arm] = []
        for each in swept:
            arms.append(arm_of(design, each, files.get(each.arm, files[BASELINE]), arms[0] if arms else None))
        if settings.controls.repeat:
            if REPEAT in map(fold, graphs):
                problems.append(f"{design.folder}: `controls` makes an arm named {REPEAT}. Rename yours.")
            again = REPEAT + arms[0].name.removeprefix(BASELINE)
            arms.append(replace(arms[0], name=again, plain_name=REPEAT, repeats=settings.controls.repeat))
        seeds = _pair_seeds(arms[0], settings, problems)
        design.scenes.append(Scene(name, arms, seeds, output_of(design, name, arms)))


def _pair_seeds(baseline: Arm, settings: FrontMatter, problems: Problems) -> Sequence[int | None]:
    first = baseline.own_seed
    if not settings.find and (settings.seeds is None or (first is None and settings.seeds == 1)):
        return [None]
    if first is None:
        problems.append(
            f"{baseline.path}: `seeds` is set, but this graph has no seed that can be moved. "
            "Give its sampler a plain number as seed, or remove `seeds`."
        )
        return [None]
    return settings.seeds if isinstance(settings.seeds, list) else range(first, first + settings.seed_count)
