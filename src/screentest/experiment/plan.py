"""Which renders an experiment needs, and which of them the store already holds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from screentest.errors import Problems
from screentest.experiment.experiment import Experiment
from screentest.experiment.graph import Graph, digest
from screentest.experiment.inputs import file_inputs
from screentest.experiment.scenes import Arm, Scene
from screentest.store.files import safe_name
from screentest.store.records import Environment, Render
from screentest.store.store import Store

# Raise this whenever the same workflow would get another key, and keep finding renders under the old one.
_KEY_VERSION = 1
_SHORT_BREAK = timedelta(hours=1)


def render_key(graph: Graph, input_sha256: Mapping[str, str], declared: Mapping[str, object] = {}) -> str:
    """A hash of what decides the pixels: all that feeds a saver, inputs as their bytes, and what is `declared`."""
    files = {place: input_sha256.get(name, name) for place, name in file_inputs(graph).items()}
    graph = graph.with_inputs(files)
    saved = sorted(graph.hashes[id] for id, node in graph.nodes.items() if node.saves)
    return f"v{_KEY_VERSION}-{digest([saved, declared] if declared else saved)[:32]}"


def _declared(experiment: Experiment, arm: Arm) -> dict[str, object]:
    commits = sorted(pack.commit[:7] for pack in experiment.settings.packs if pack.commit)
    facts = {**arm.environment.facts, "repeat": int(bool(arm.repeats)), "packs": commits}
    return {name: value for name, value in facts.items() if value}


def file_stem(experiment: str, scene: str, arm: str, seed: int | None) -> str:
    return "_".join([*map(safe_name, (experiment, scene, arm)), *([] if seed is None else [f"seed{seed}"])])


@dataclass(frozen=True, eq=False)
class Cell:
    """One arm of one scene at one seed."""

    experiment: str
    scene: Scene
    arm: Arm
    pair_seed: int | None
    key: str
    index: int = 0
    """Of its seed, among the scene's."""
    planned_with: str = ""
    """It is equal for the cells of one group, and changes with any of them."""

    @property
    def graph(self) -> Graph:
        return self.scene.graph_at(self.arm, self.pair_seed)

    @property
    def seed(self) -> int | None:
        return self.arm.own_seed if self.pair_seed is None else self.pair_seed

    @property
    def unit(self) -> int:
        """It is equal for the cells that count as one of the sample."""
        return self.index if self.scene.unit is None else self.scene.unit

    @property
    def output(self) -> str | None:
        return self.arm.outputs.get(self.scene.output[0]) if self.scene.output else None

    @property
    def file_stem(self) -> str:
        return file_stem(self.experiment, self.scene.name, self.arm.name, self.seed)

    def __str__(self) -> str:
        return f"{self.scene.name} {self.arm.name}" + ("" if self.seed is None else f" seed {self.seed}")


Group = list[Cell]
"""The arms of one scene at one seed, the baseline first."""


def _group(experiment: Experiment, scene: Scene, index: int, input_sha256: Mapping[str, str]) -> Group:
    seed, arms = scene.seeds[index], scene.arms_at(index)
    keys = [render_key(scene.graph_at(arm, seed), input_sha256, _declared(experiment, arm)) for arm in arms]
    together = digest([experiment.name, scene.name, keys])[:16]
    return [Cell(experiment.name, scene, arm, seed, key, index, together) for arm, key in zip(arms, keys, strict=True)]


def plan_groups(experiment: Experiment, input_sha256: Mapping[str, str]) -> list[Group]:
    """Seed by seed, so that a night cut short still covers every scene."""
    seeds = ((scene, index) for scene in experiment.scenes for index in range(len(scene.seeds)))
    groups = [_group(experiment, scene, index, input_sha256) for scene, index in seeds]
    problems = Problems()
    for group in groups:
        first_with_key: dict[str, Arm] = {}
        for cell in group:
            if (twin := first_with_key.setdefault(cell.key, cell.arm)) is not cell.arm:
                problems.append(
                    f"{cell.arm.origin}: {cell.arm.name} would render just what {twin.name} ({twin.path.name}) "
                    "does, from the same graph and input bytes. Change one of them, or remove it."
                )
    problems.raise_if_any()
    return sorted(groups, key=lambda group: group[0].index)


def same_conditions(a: Environment, b: Environment) -> bool:
    """H3 repeats exactly only within one launch, so only such renders make a pair."""
    return a.launch == b.launch and not a.models_unlike(b)


def timed_together(a: Render, b: Render) -> bool:
    """A run that was stopped and soon picked up again still counts as one."""
    if not (a.run or b.run):  # the first releases kept no more than this
        return (a.experiment, a.commit) == (b.experiment, b.commit)
    apart = abs(datetime.fromisoformat(a.submitted_at) - datetime.fromisoformat(b.submitted_at))
    return a.run == b.run or (a.planned_with == b.planned_with and apart < _SHORT_BREAK)


def results_of(store: Store, cell: Cell) -> list[Render]:
    """Renders that need not be made again, oldest first. Running out of memory is a result too."""
    finished = (render for render in store.renders(cell.key) if render.state in ("done", "out_of_memory"))
    return [render for render in finished if store.is_kept(render)]


@dataclass
class Standing:
    """Where one group stands."""

    pairs: dict[Cell, tuple[Render, Render]] = field(default_factory=dict)
    """For each variant, its baseline's render and its own."""
    unpaired: dict[Cell, Render] = field(default_factory=dict)
    to_render: list[Cell] = field(default_factory=list)
    stale: list[Cell] = field(default_factory=list)
    """Those of `to_render` whose earlier render cannot be paired."""
    elsewhere: list[Cell] = field(default_factory=list)
    """Those that wait for a host in another declared environment."""
    is_complete: bool = False

    def renders_of(self, cell: Cell) -> list[Render]:
        """A baseline has several if its variants were rendered on different launches."""
        held = [*(render for pair in self.pairs.values() for render in pair), *self.unpaired.values()]
        return list({render.prompt_id: render for render in held if render.key == cell.key}.values())


def standing(group: Group, results: Callable[[Cell], Sequence[Render]], now: Environment | None) -> Standing:
    """Without `now`, the host's present state, nothing is taken to be stale."""
    held = {cell: results(cell) for cell in group}
    baseline, *variants = group
    found = Standing()
    # Arms in two declared environments cannot share a launch, and need not.
    bound = [cell for cell in variants if cell.arm.environment == baseline.arm.environment]
    for cell in variants:
        # The newest variant that has a partner, since a later render exists only because it was asked for.
        for variant in reversed(held[cell]):
            is_free, launch = cell not in bound, variant.environment
            if partners := [r for r in held[baseline] if is_free or same_conditions(r.environment, launch)]:
                done = [partner for partner in partners if partner.state == "done"] or partners
                found.pairs[cell] = (done[-1], variant)
                break
    waiting = [cell for cell in variants if cell not in found.pairs]
    for cell in [baseline, *waiting] if waiting or not variants else []:
        is_here = now is None or cell.scene.can_render(cell.arm, now)
        is_bound = is_here and any(each in bound and cell in (baseline, each) for each in waiting)
        usable = [r for r in held[cell] if not is_bound or now is None or same_conditions(r.environment, now)]
        if not (usable or is_here):
            found.elsewhere.append(cell)
        elif not usable:
            found.to_render.append(cell)
            if held[cell]:
                found.stale.append(cell)
        elif now is not None or cell is not baseline or not found.pairs:
            found.unpaired[cell] = usable[-1]
    found.is_complete = not (waiting or found.to_render or found.elsewhere)
    return found
