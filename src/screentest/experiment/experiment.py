"""An experiment folder, read and checked as far as is possible without a host."""

import re
import subprocess
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from screentest.errors import BadInput, Problems
from screentest.experiment.diff import Change, diff_graphs
from screentest.experiment.fairness import is_declared, unfair_changes
from screentest.experiment.front_matter import Evidence, FrontMatter, read_experiment_md, suggestion, title_of
from screentest.experiment.graph import Graph, Place
from screentest.experiment.inputs import InputFile, file_inputs, locate
from screentest.experiment.limits import MAX_RENDERS
from screentest.experiment.matching import match_nodes
from screentest.experiment.pairing import BASELINE, SUFFIX, find_child, fold, json_files, pair_files
from screentest.experiment.seeds import (
    Seed,
    find_seeds,
    moving_seeds,
    names_seed,
    shifted,
    with_seeds_of,
    writes_prompt,
)
from screentest.experiment.workflow_file import read_workflow
from screentest.store.records import Source


@dataclass(frozen=True)
class Arm:
    name: str
    path: Path
    graph: Graph
    seeds: list[Seed]
    evidence: Evidence
    changes: list[Change]
    savers: list[str]
    """In the baseline's order, so that the same one gives the clip in every arm."""

    @property
    def own_seed(self) -> int | None:
        return self.seeds[0].value if self.seeds else None


@dataclass(frozen=True)
class Scene:
    name: str
    arms: list[Arm]
    seeds: Sequence[int | None]
    """The seed of each pair. None leaves each arm at its own."""

    def graph_at(self, arm: Arm, seed: int | None) -> Graph:
        first = self.arms[0].own_seed
        if seed is None or first is None:
            return arm.graph
        return arm.graph.with_inputs(shifted(arm.seeds, first, seed))


@dataclass
class Experiment:
    """All that could be read. `problems` holds the rest, so that the host's can be reported with them."""

    name: str
    folder: Path
    settings: FrontMatter = field(default_factory=FrontMatter)
    prose: str = ""
    scenes: list[Scene] = field(default_factory=list)
    workflows: dict[Path, Graph] = field(default_factory=dict)
    inputs: dict[str, InputFile] = field(default_factory=dict)
    problems: Problems = field(default_factory=Problems)
    warnings: list[str] = field(default_factory=list)
    source: Source | None = None
    """Set when the folder is the store's copy of a branch's files."""

    def commit(self) -> str | None:
        """That of the repository around the folder, marked if the folder has changes that are not in it."""
        if self.source:
            return self.source.commit
        commit = _git(self.folder, "rev-parse", "HEAD")
        return commit and commit + "-dirty" * bool(
            _git(self.folder, "status", "--porcelain", "--", ".", ":!.screentest")
        )

    @property
    def title(self) -> str:
        return title_of(self.settings, self.prose) or self.name


def _git(folder: Path, *arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    try:
        said = subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL, timeout=20)
    except (OSError, subprocess.SubprocessError):
        return None
    return said.decode(errors="replace").strip()


def name_of(folder: Path) -> str:
    """Its folder's name or, at the root of a checkout, its branch's."""
    branch = (folder / ".git").exists() and _git(folder, "branch", "--show-current")
    return branch or folder.resolve().name


def read_experiment(path: Path, name: str | None = None) -> Experiment:
    folder = path.parent if fold(path.name) == "experiment.md" and path.is_file() else path
    if not folder.is_dir():
        raise BadInput(f"{folder}: no such experiment folder. Start one with `screentest new NAME --from WORKFLOW`.")
    experiment = Experiment(name or name_of(folder), folder)
    problems = experiment.problems
    page = find_child(folder, "EXPERIMENT.md")
    with problems.gather():
        if page is None:
            raise BadInput(f"{folder}: no EXPERIMENT.md. Write one: a sentence of hypothesis is enough.")
        experiment.settings, experiment.prose = read_experiment_md(page)
    experiment.warnings += _overlooked(experiment)
    with problems.gather():
        settings = experiment.settings
        named_scenes = [*settings.scenes, *(claim.scene for claim in settings.claims if claim.scene)]
        files = pair_files(folder, named_scenes, problems)
        seeds = settings.seeds or 1
        renders = sum(map(len, files.values())) * (len(seeds) if isinstance(seeds, list) else seeds)
        if renders > MAX_RENDERS:
            raise BadInput(f"{page}: {renders:,} renders is over the limit of {MAX_RENDERS:,}. Use fewer seeds.")
        for scene, arms in files.items():
            _read_scene(experiment, scene, arms)
        arm_names = {arm for arms in files.values() for arm in arms}
        problems += _unknown(f"{page}: evidence", "arm", settings.evidence, arm_names)
        problems += _unknown(str(page), "scene", named_scenes, files)
        if len(experiment.scenes) == len(files):
            _check_selectors(experiment, str(page))
    return experiment


def _overlooked(experiment: Experiment) -> Iterator[str]:
    """What was probably meant to count, and does not."""
    for path in json_files(experiment.folder):
        with suppress(BadInput):
            if not fold(path.name).endswith(SUFFIX) and read_workflow(path):
                yield f"{path} is a workflow, but is left out. To render it, name it SCENE_ARM{SUFFIX}."
    if re.search(r"^--- *\n(.+\n)*(seeds|varies|evidence):", re.split("^```", experiment.prose, flags=re.M)[0], re.M):
        yield "EXPERIMENT.md has settings below its first line, which count as prose. Move them to the top."


def _unknown(where: str, kind: str, names: Iterable[str], known: Collection[str]) -> Iterator[str]:
    for name in names:
        if fold(name) not in map(fold, known):
            options = suggestion(name, known) or f" There are: {', '.join(sorted(known))}."
            yield f"{where}: no {kind} is named {name}.{options}"


def _read_workflow(experiment: Experiment, path: Path) -> None:
    graph = experiment.workflows[path] = read_workflow(path)
    if not graph.savers:
        experiment.problems.append(f"{path}: no node saves a file. Add one, such as SaveVideo, and export again.")
    for (id, input), name in file_inputs(graph).items():
        try:
            if _is_used(graph, id):
                experiment.inputs[name] = locate(name, experiment.folder)
        except BadInput as error:
            experiment.problems.append(f"{path}: {graph.describe(id)}, input {input}: {error}")


def _is_used(graph: Graph, id: str) -> bool:
    return id in graph.ancestors(other for other, node in graph.nodes.items() if node.saves or node.displays)


def _read_scene(experiment: Experiment, name: str, files: dict[str, Path]) -> None:
    settings, problems = experiment.settings, experiment.problems
    for path in files.values():
        with problems.gather():
            _read_workflow(experiment, path)
    graphs = {arm: experiment.workflows.get(path) for arm, path in files.items()}
    baseline = graphs[BASELINE]
    if baseline is None or not baseline.savers:
        return
    evidence = {fold(arm): rules for arm, rules in settings.evidence.items()}
    arms = []
    for arm, graph in graphs.items():
        if graph is None or not graph.savers:
            continue
        changes, counterpart = [], match_nodes(graph, baseline)
        if arm != BASELINE:
            if settings.seeds is not None:
                graph = with_seeds_of(baseline, graph, counterpart)
            changes = diff_graphs(baseline, graph)
            problems += (f"{files[arm]}: {why}" for why in unfair_changes(baseline, graph, changes, settings.varies))
        seeds = moving_seeds(graph, settings.fixed_seeds)
        problems += (
            f"{files[arm]}: {graph.describe(seed.place.node)}, input {seed.place.input}: -1 asks for a random "
            "seed, so the arms would not share one. Give a number."
            for seed in find_seeds(graph)
            if seed.value == -1
        )
        savers = _in_order_of(baseline.savers, graph.savers, counterpart)
        arms.append(Arm(arm, files[arm], graph, seeds, evidence.get(fold(arm), Evidence()), changes, savers))
        experiment.warnings += _seed_warnings(arms[-1], settings)
    experiment.scenes.append(Scene(name, arms, _pair_seeds(arms[0], settings, problems)))


def _in_order_of(theirs: list[str], ours: list[str], counterpart: dict[str, str]) -> list[str]:
    places = {id: index for index, id in enumerate(theirs)}
    return sorted(ours, key=lambda id: places.get(counterpart.get(id, ""), len(places)))


def _pair_seeds(baseline: Arm, settings: FrontMatter, problems: Problems) -> Sequence[int | None]:
    first = baseline.own_seed
    if settings.seeds is None or (first is None and settings.seeds == 1):
        return [None]
    if first is None:
        problems.append(
            f"{baseline.path}: `seeds` is set, but this graph has no seed that can be moved. "
            "Give its sampler a plain number as seed, or remove `seeds`."
        )
        return [None]
    return settings.seeds if isinstance(settings.seeds, list) else range(first, first + settings.seeds)


def _seed_warnings(arm: Arm, settings: FrontMatter) -> Iterator[str]:
    changed = {Place(c.node_b, c.input) for c in arm.changes if c.node_b and c.input and c.kind == "changed"}
    for seed in arm.seeds:
        where = f"{arm.path.name}: {arm.graph.describe(seed.place.node)}, input {seed.place.input}"
        if seed.place in changed:
            yield (
                f"{where} differs from the baseline's seed, so the two clips are different takes. "
                "Set `seeds: 1` to render both at the baseline's."
            )
        if settings.seeds not in (None, 1) and arm.name == BASELINE and writes_prompt(arm.graph, seed):
            class_type = arm.graph.nodes[seed.users[0].node].class_type
            yield f"{where} drives a prompt writer. To keep one prompt, set `fixed_seeds: [{class_type}]`."


def _check_selectors(experiment: Experiment, page: str) -> None:
    seeds = [(graph, seed) for graph in experiment.workflows.values() for seed in find_seeds(graph)]
    for selector in experiment.settings.fixed_seeds:
        if not any(names_seed(selector, graph, seed) for graph, seed in seeds):
            options = sorted({f"{g.nodes[seed.place.node].class_type}.{seed.place.input}" for g, seed in seeds})
            experiment.problems.append(
                f"{page}: fixed_seeds: {selector} names no seed. The seeds are: {', '.join(options) or 'none'}."
            )
    changes = [(c, s.arms[0].graph, arm.graph) for s in experiment.scenes for arm in s.arms for c in arm.changes]
    for selector in experiment.settings.varies or []:
        if not any(is_declared(selector, *change) for change in changes):
            experiment.warnings.append(f"`varies` names {selector}, but no arm differs there.")
