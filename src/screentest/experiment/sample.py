"""Where scenes are the sample: their order, and the seeds of each."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice

from screentest.errors import BadInput
from screentest.experiment.design import Design
from screentest.experiment.graph import Graph, digest
from screentest.experiment.pairing import fold
from screentest.experiment.prompt import prompt_of
from screentest.experiment.scene_list import Recipe
from screentest.experiment.seeds import moving_seeds
from screentest.verdict.statistics import fewest_seeds

_SEEDS_BELOW = 10**6
_SEVERAL_PROMPTS, _MANY_SCENES = 3, 5


def _drawn(recipe: Recipe, own_seed: int, taken: set[int]) -> Iterator[int]:
    """They follow from the scene alone, so that adding, removing or sorting prompts keeps the others' renders."""
    for number in count():
        seed = int(digest([own_seed, recipe.prompt or fold(recipe.name), number]), 16) % _SEEDS_BELOW
        if seed not in taken:
            taken.add(seed)
            yield seed


def own_seeds(design: Design, recipes: Sequence[Recipe], baselines: Mapping[str, Graph]) -> dict[str, list[int]]:
    """Returns each scene's seeds, and none where its graph has no seed to move. `baselines` is by file scene."""
    settings, listed = design.settings, design.settings.seeds
    if isinstance(listed, list) and len(listed) != len(recipes):
        raise BadInput(
            f"{design.page}: seeds: with `unit: scene` a list gives one seed to each scene, but there are "
            f"{len(listed)} seeds and {len(recipes)} scenes. Remove `seeds`, or give a count for each scene."
        )
    movable = {base: moving_seeds(graph, settings.fixed_seeds) for base, graph in baselines.items()}
    seeds: dict[str, list[int]] = {}
    taken: set[int] = set()
    for place, recipe in enumerate(recipes):
        if not (own := movable.get(recipe.base)):
            seeds[recipe.name] = []
        elif isinstance(listed, list):
            seeds[recipe.name] = [listed[place]]
        else:
            seeds[recipe.name] = list(islice(_drawn(recipe, own[0].value, taken), settings.seeds_per_scene))
    if not all(seeds.values()) and (isinstance(listed, list) or settings.seeds_per_scene > 1):
        design.warn("A scene whose graph has no seed that can be moved is rendered once, whatever `seeds` says.")
    return seeds


def sampled(design: Design, recipes: Sequence[Recipe], baselines: Mapping[str, Graph]) -> list[Recipe]:
    """A file may be sorted by difficulty, so what can stop early shuffles it. `baselines` is by scene."""
    settings = design.settings
    if not settings.stops_early:
        return list(recipes)

    def rank(recipe: Recipe) -> tuple[str, str]:
        return digest(recipe.prompt or prompt_of(baselines[recipe.name])), digest(fold(recipe.name))

    if len(recipes) > settings.seed_count:
        design.warn(
            f"At most {settings.seed_count} of the {len(recipes):,} scenes are rendered, drawn as if by chance. "
            "For more, raise `seeds: {up_to: N}`."
        )
    return sorted(recipes, key=rank)[: settings.seed_count]


def sample_problems(design: Design) -> Iterator[str]:
    for number, claim in enumerate(design.settings.claims):
        if claim.scene:
            yield (
                f"{design.page}: claims.{number}: with `unit: scene` a claim is about all the scenes, and one scene is "
                "a sample of one. Remove its `scene`, or remove `unit`."
            )


def sample_advice(design: Design, swept_prompts: int) -> Iterator[str]:
    """Tells what `unit: scene` would buy a design that lacks it, or that it has nothing to work on."""
    settings, scenes = design.settings, len({scene.name for scene in design.scenes if scene.variants})
    if settings.unit == "scene":
        if scenes == 1:
            yield "With `unit: scene` the scenes are the sample, and there is one. Add `prompts`, or remove `unit`."
        return
    has_few_seeds = settings.seed_count < fewest_seeds(max(1, len(settings.claims)))
    if scenes and swept_prompts >= _SEVERAL_PROMPTS:
        fault, size = f"Each of the {swept_prompts} prompts is judged apart, on seeds of its own", swept_prompts
    elif scenes >= _MANY_SCENES and has_few_seeds:
        fault, size = f"The {scenes} scenes share too few seeds for a verdict", scenes
    else:
        return
    yield (
        f"{fault}. With `unit: scene` they are the sample: {size} pairs, at one seed each, give each claim one "
        "verdict about prompts like these."
    )
