"""Makes the scenes to render from an experiment's workflow files and settings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path

from screentest.errors import BadInput, Problems
from screentest.experiment.arms import arm_of, find_inputs, output_of
from screentest.experiment.counted_files import counted_files
from screentest.experiment.design import Design
from screentest.experiment.edited_arms import edited_arms, unedited_copy, unsteady_ids
from screentest.experiment.graph import Graph, digest
from screentest.experiment.limits import MAX_RENDERS
from screentest.experiment.matching import match_nodes
from screentest.experiment.name_checks import check_selectors, unknown_names
from screentest.experiment.outputs import uncollectable
from screentest.experiment.pairing import BASELINE, fold, pair_files
from screentest.experiment.references import three_arms
from screentest.experiment.sample import own_seeds, sample_advice, sample_problems, sampled
from screentest.experiment.scene_edits import SceneEditor
from screentest.experiment.scene_list import (
    GraphsByScene,
    PromptSet,
    Recipe,
    graphs_for,
    list_scenes,
    prompt_factors,
    take_prompts,
)
from screentest.experiment.scenes import Arm, Scene
from screentest.experiment.secrets import is_secret
from screentest.experiment.seeds import with_seeds_of
from screentest.experiment.sweep import Moves, factor_targets, sweep, sweep_warnings
from screentest.experiment.targets import holds_secret

REPEAT = "repeat"
Files = Mapping[str, Mapping[str, Path]]
"""For each scene that has files, the file of each arm. An arm that is an edit has the baseline's."""


def read_scenes(design: Design, page: str) -> None:
    problems = design.problems
    named = [*design.settings.scenes, *(claim.scene for claim in design.settings.claims if claim.scene)]
    files = pair_files(design.folder, counted_files(design), named, problems)
    graphs_of = {scene: graphs for scene, arms in files.items() if BASELINE in (graphs := _read_files(design, arms))}
    _add_edited_arms(design, files, graphs_of)
    prompts = take_prompts(design, graphs_of)
    recipes = list_scenes(design, list(files), named, prompts)
    _refuse_too_many(_planned_renders(design, recipes, files), page)
    _refuse_secret_factors(design, graphs_of)
    _refuse_unsearchable(design, files)
    edited = _edited_graphs(design, recipes, graphs_of, prompts)
    _add_scenes(design, recipes, edited, graphs_of, files)
    _refuse_too_many(sum(scene.render_count for scene in design.scenes), page)

    settings = design.settings
    arm_names = {arm for arms in files.values() for arm in arms}
    arm_names |= {arm.plain_name for scene in design.scenes for arm in scene.variants}
    problems += unknown_names(f"{page}: evidence", "arm", settings.evidence, arm_names)
    problems += unknown_names(page, "scene", named, [recipe.name for recipe in recipes])
    if len(edited) == len(recipes):
        problems += unknown_names(f"{page}: environments", "arm", settings.environments, arm_names)
        for text in (text for g in graphs_of.values() for each in settings.sweep for text in sweep_warnings(each, g)):
            design.warn(text)
        check_selectors(design, page, [graph for graphs in graphs_of.values() for graph in graphs.values()])
        swept_prompts = (len(settings.sweep[selector].values) for selector in prompt_factors(design, graphs_of))
        design.warnings += sample_advice(design, max(swept_prompts, default=0))


def _add_edited_arms(
    design: Design, files: Mapping[str, dict[str, Path]], graphs_of: Mapping[str, dict[str, Graph]]
) -> None:
    problems = Problems(unsteady_ids(design, [graphs[BASELINE] for graphs in graphs_of.values()]))
    for scene, graphs in graphs_of.items():
        if copy := unedited_copy(graphs, design.settings):
            del graphs[copy]
            path = files[scene].pop(copy)
            # As `new` wrote it, it is no news. One that was saved again may lack a change that was meant.
            if path.read_bytes() != files[scene][BASELINE].read_bytes():
                design.warn(f"{path.name} equals its baseline, and the page makes the variants, so it is left out.")
        with problems.gather():
            made = edited_arms(design, graphs[BASELINE], files[scene])
            graphs |= made
            files[scene].update(dict.fromkeys(made, files[scene][BASELINE]))
    problems.raise_if_any()


def _planned_renders(design: Design, recipes: Sequence[Recipe], files: Files) -> int:
    """This is counted before any graph is made, so that a huge design is refused at once."""
    settings = design.settings
    from_one_file = len({BASELINE, *map(fold, settings.environments)})
    arms = [count if (count := len(files[recipe.base])) > 1 else from_one_file for recipe in recipes]
    kept = arms[: settings.seed_count] if settings.unit == "scene" and settings.stops_early else arms
    return sum(kept) * settings.seeds_per_scene * prod(len(factor.levels) for factor in settings.sweep.values())


def _refuse_too_many(renders: int, page: str) -> None:
    if renders > MAX_RENDERS:
        raise BadInput(f"{page}: {renders:,} renders is over the limit of {MAX_RENDERS:,}. Use fewer seeds or arms.")


def _refuse_secret_factors(design: Design, graphs_of: GraphsByScene) -> None:
    for selector, factor in design.settings.sweep.items():
        arms = ((g[arm], at) for g in graphs_of.values() for arm, at in factor_targets(selector, g).items())
        is_fed_to_one = any(holds_secret(targets, graph, factor.levels[0]) for graph, targets in arms)
        if is_fed_to_one or any(is_secret(selector, level) for level in factor.levels):
            raise BadInput(
                f"{design.page}: sweep: {selector} is a secret, and a sweep's values name its clips. Remove it."
            )


def _refuse_unsearchable(design: Design, files: Files) -> None:
    settings = design.settings
    if not settings.find:
        return
    for key in ("references", "environments"):
        if getattr(settings, key):
            raise BadInput(f"{design.page}: `find` cannot search under `{key}`. Remove one of them.")
    if not settings.sweep and all(len(arms) < 3 for arms in files.values()):
        raise BadInput(
            f"{design.page}: `find` has nothing to choose among. Add a sweep, such as "
            "`sweep: {EasyCache.reuse_threshold: [0.1, 0.2, 0.3]}`, or several variants."
        )


def _read_files(design: Design, files: Mapping[str, Path]) -> dict[str, Graph]:
    """Returns the graph of each arm that can be rendered."""
    may_rename_inputs = design.settings.sweep or any(scene.set for scene in design.settings.scenes.values())
    for path in files.values():
        with design.problems.gather():
            graph = design.read_workflow(path)
            if not graph.savers:
                design.problems.append(f"{path}: no node saves a file. Add one, such as SaveVideo, and export again.")
            design.objections += (f"{path}: {why}" for why in uncollectable(graph))
            if not may_rename_inputs:
                find_inputs(design, path, graph)
    return {arm: read for arm, path in files.items() if (read := design.workflows.get(path)) and read.savers}


def _edited_graphs(
    design: Design, recipes: Sequence[Recipe], graphs_of: GraphsByScene, prompts: PromptSet | None
) -> GraphsByScene:
    editors = {base: SceneEditor(graphs, design.settings.sweep) for base, graphs in graphs_of.items()}
    edited: dict[str, dict[str, Graph]] = {}
    first_with: dict[str, str] = {}
    for recipe in (recipe for recipe in recipes if recipe.base in editors):
        try:
            graphs = edited[recipe.name] = graphs_for(design, recipe, editors[recipe.base], prompts)
        except BadInput as error:
            design.problems += error.problems
            break  # The other scenes mostly share the mistake.
        nodes = graphs[BASELINE].nodes
        content = digest([recipe.base, {id: [node.values, node.links] for id, node in nodes.items()}])
        if (twin := first_with.setdefault(content, recipe.name)) != recipe.name:
            design.problems.append(f"{design.page}: the scenes {twin} and {recipe.name} are the same. Change one.")
    return edited


def _add_scenes(
    design: Design, recipes: Sequence[Recipe], edited: GraphsByScene, graphs_of: GraphsByScene, files: Files
) -> None:
    usable = [recipe for recipe in recipes if recipe.name in edited]
    if design.settings.unit == "seed":
        for recipe in usable:
            for arms in _swept_arms(design, edited[recipe.name], files[recipe.base], design.settings.controls.repeat):
                seeds: Sequence[int | None] = _shared_seeds(design, arms[0])
                design.scenes.append(Scene(recipe.name, arms, seeds, output_of(design, recipe.base, arms)))
        return
    design.problems += sample_problems(design)
    seeds_of = own_seeds(design, recipes, {base: graphs[BASELINE] for base, graphs in graphs_of.items()})
    for unit, recipe in enumerate(sampled(design, usable, {name: each[BASELINE] for name, each in edited.items()})):
        repeats = int(unit < design.settings.controls.repeat)
        for arms in _swept_arms(design, edited[recipe.name], files[recipe.base], repeats):
            own = seeds_of[recipe.name]
            seeds = own if own and arms[0].seeds else [None]
            design.scenes.append(Scene(recipe.name, arms, seeds, output_of(design, recipe.base, arms), unit))


def _swept_arms(
    design: Design, graphs: Mapping[str, Graph], files: Mapping[str, Path], repeats: int
) -> Iterator[list[Arm]]:
    """Yields a baseline and its variants for each of the sweep's conditions."""
    settings, baseline = design.settings, graphs[BASELINE]
    if settings.references and len(graphs) == len(files):
        graphs = three_arms(graphs, settings.references)
    elif len(files) == 1:  # the environments are then the only treatment
        graphs = {**graphs, **{arm: baseline for arm in settings.environments if fold(arm) != BASELINE}}
    if settings.find:  # A setting may be the baseline's in all but the seed that the editor drew.
        graphs = {
            arm: graph if arm == BASELINE else with_seeds_of(baseline, graph, match_nodes(graph, baseline))
            for arm, graph in graphs.items()
        }
    moves: Moves = "variants" if settings.find else "all" if settings.references else "as_files_suggest"
    for swept in sweep(graphs, settings.sweep, moves):
        arms: list[Arm] = []
        for each in swept:
            arms.append(arm_of(design, each, files.get(each.arm, files[BASELINE]), arms[0] if arms else None))
        if repeats:
            if REPEAT in map(fold, graphs):
                design.problems.append(f"{design.folder}: `controls` makes an arm named {REPEAT}. Rename yours.")
            again = REPEAT + arms[0].name.removeprefix(BASELINE)
            arms.append(replace(arms[0], name=again, plain_name=REPEAT, repeats=repeats))
        yield arms


def _shared_seeds(design: Design, baseline: Arm) -> Sequence[int | None]:
    settings, first = design.settings, baseline.own_seed
    if not settings.find and (settings.seeds is None or (first is None and settings.seeds == 1)):
        return [None]
    if first is None:
        design.problems.append(
            f"{baseline.path}: `seeds` is set, but this graph has no seed that can be moved. "
            "Give its sampler a plain number as seed, or remove `seeds`."
        )
        return [None]
    return settings.seeds if isinstance(settings.seeds, list) else range(first, first + settings.seed_count)
