"""Which scenes there are: those of the files, and those that `set` and prompts make from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from screentest.errors import BadInput
from screentest.experiment.design import Design
from screentest.experiment.graph import Graph
from screentest.experiment.located import about
from screentest.experiment.pairing import BASELINE, fold
from screentest.experiment.prompt_file import locate_prompts, read_prompts
from screentest.experiment.prompt_names import named_prompts
from screentest.experiment.prompt_table import PromptRow
from screentest.experiment.scene_edits import SceneEditor, is_prompt
from screentest.experiment.sweep import factor_targets, unlike_baseline
from screentest.experiment.targets import Target, with_values

GraphsByScene = Mapping[str, Mapping[str, Graph]]


@dataclass(frozen=True)
class Recipe:
    """One scene, before any sweep."""

    name: str
    base: str
    """The scene whose files it is made from."""
    edits: Mapping[str, str]
    prompt: str | None = None


@dataclass(frozen=True)
class PromptSet:
    prompts: Mapping[str, str]
    """By their scenes' names."""
    input: str | None
    source: str
    """The setting that gave them."""


def prompt_factors(design: Design, graphs_of: GraphsByScene) -> list[str]:
    """Returns the sweep's conditions over prompts. A prompt in which the arms differ is a treatment."""

    def is_condition(selector: str, graphs: Mapping[str, Graph]) -> bool:
        targets = factor_targets(selector, graphs)
        return is_prompt(targets[BASELINE], graphs[BASELINE]) and not unlike_baseline(targets, graphs)

    factors = (selector for selector, factor in design.settings.sweep.items() if factor.values)
    return [each for each in factors if graphs_of and all(is_condition(each, g) for g in graphs_of.values())]


def take_prompts(design: Design, graphs_of: GraphsByScene) -> PromptSet | None:
    """Where scenes are the sample, a condition over prompts leaves the sweep, and gives scenes."""
    settings = design.settings
    if settings.prompts:
        with about(f"{design.page}: prompts"):
            design.prompt_file = locate_prompts(settings.prompts.file, design.folder)
        entries = read_prompts(design.prompt_file, design.warn)
        return PromptSet(named_prompts(entries), settings.prompts.input, "prompts")
    if settings.unit != "scene" or not (factors := prompt_factors(design, graphs_of)):
        return None
    selector, rest = factors[0], {name: each for name, each in settings.sweep.items() if name != factors[0]}
    design.settings = settings.model_copy(update={"sweep": rest})
    entries = [PromptRow(f"value {n}", text) for n, text in enumerate(settings.sweep[selector].values, 1)]
    return PromptSet(named_prompts(entries), selector, "sweep")


def list_scenes(design: Design, files: Sequence[str], named: Sequence[str], prompts: PromptSet | None) -> list[Recipe]:
    """A file scene that others are made from is left out, unless it is `named`."""
    edits = {fold(name): scene.set for name, scene in design.settings.scenes.items()}
    made: dict[str, str | None] = dict(prompts.prompts) if prompts else {}
    known = {*map(fold, files), *map(fold, made)}
    made |= {name: None for name, scene in design.settings.scenes.items() if scene.set and fold(name) not in known}
    if made and len(files) > 1:
        where = prompts.source if prompts else f"scenes.{next(iter(made))}"
        raise BadInput(
            f"{design.page}: {where}: a new scene is made from the one baseline, and this folder has {len(files)}: "
            f"{', '.join(files)}. Keep one, or give the others an experiment of their own."
        )
    wanted = set(map(fold, named)) - set(map(fold, made))
    recipes = [Recipe(name, name, edits.get(fold(name), {})) for name in files if not made or fold(name) in wanted]
    if files:
        recipes += (Recipe(name, files[0], edits.get(fold(name), {}), prompt) for name, prompt in made.items())
    return recipes


def graphs_for(design: Design, recipe: Recipe, editor: SceneEditor, prompts: PromptSet | None) -> dict[str, Graph]:
    """Returns the scene's graph for each arm that has a file."""
    values: dict[str, dict[Target, object]] = {arm: {} for arm in editor.graphs}
    if prompts and recipe.prompt is not None:
        with about(": ".join(filter(None, (str(design.page), prompts.source, prompts.input)))):
            values = editor.prompt_values(prompts.input, recipe.prompt)
        for text in editor.warnings(prompts.input):
            design.warn(text)
    for selector, text in recipe.edits.items():
        with about(f"{design.page}: scenes.{recipe.name}.set: {selector}"):
            more = editor.values(selector, text)
            if more[BASELINE].keys() & values[BASELINE].keys():
                raise BadInput("this scene sets that input twice. Remove one.")
            if design.settings.unit == "scene" and editor.is_seed(selector):
                raise BadInput("`unit: scene` gives each scene its seed. To choose them, list one each under `seeds`.")
        values = {arm: values[arm] | more[arm] for arm in values}
        for warning in editor.warnings(selector):
            design.warn(warning)
    return {arm: with_values(graph, values[arm]) if values[arm] else graph for arm, graph in editor.graphs.items()}
