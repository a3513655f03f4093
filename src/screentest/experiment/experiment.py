"""An experiment folder, read and checked as far as is possible without a host."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import prod
from pathlib import Path

from screentest.errors import BadInput, Problems, suggestion
from screentest.experiment.claims import Comparison, Variant, comparisons_of
from screentest.experiment.clip_folders import Take, read_takes
from screentest.experiment.diff import diff_graphs
from screentest.experiment.fairness import is_declared, treatment_of, unfair_changes
from screentest.experiment.front_matter import Declared, Evidence, FrontMatter, title_of
from screentest.experiment.graph import Graph, Place, selects
from screentest.experiment.inputs import InputFile, file_inputs, locate
from screentest.experiment.limits import MAX_RENDERS
from screentest.experiment.matching import match_nodes
from screentest.experiment.outputs import (
    Treated,
    counterpart_savers,
    is_reached,
    measured_output,
    media_savers,
    uncollectable,
)
from screentest.experiment.page import read_experiment_md
from screentest.experiment.pairing import BASELINE, SUFFIX, find_child, fold, json_files, pair_files
from screentest.experiment.references import three_arms
from screentest.experiment.scenes import Arm, Scene
from screentest.experiment.secrets import Secrets, is_secret
from screentest.experiment.seed_checks import random_seeds, stuck_seed_problems, unmovable_seeds
from screentest.experiment.seeds import (
    find_seeds,
    moving_seeds,
    names_seed,
    with_seeds_of,
    writes_prompt,
)
from screentest.experiment.sweep import Swept, places_of, sweep, sweep_warnings
from screentest.experiment.workflow_file import read_workflow
from screentest.git.repository import Repository
from screentest.store.branch_records import Source
from screentest.store.files import sha256_of
from screentest.store.records import Golden, Pin
from screentest.store.store import read_record

REPEAT = "repeat"
GOLDEN, PINS = "golden", "pins.json"


@dataclass
class Experiment:
    """All that could be read. `problems` holds the rest, so that the host's can be reported with them."""

    name: str
    folder: Path
    settings: FrontMatter = field(default_factory=FrontMatter)
    prose: str = ""
    page: Path | None = None
    scenes: list[Scene] = field(default_factory=list)
    workflows: dict[Path, Graph] = field(default_factory=dict)
    inputs: dict[str, InputFile] = field(default_factory=dict)
    problems: Problems = field(default_factory=Problems)
    objections: list[str] = field(default_factory=list)
    """These stop new renders, but not the reading of what is stored, whose verdicts they mark."""
    warnings: list[str] = field(default_factory=list)
    pins: list[Pin] = field(default_factory=list)
    clip_folders: dict[str, Path] = field(default_factory=dict)
    takes: list[Take] = field(default_factory=list)
    """Finished clips, in place of scenes to render."""
    source: Source | None = None
    """Set when the folder is the store's copy of a branch's files."""

    def commit(self) -> str | None:
        """The commit of the repository around the folder is marked if the folder has changes that are not in it."""
        if self.source:
            return self.source.commit
        checkout = Repository(self.folder)
        commit = checkout.ask("rev-parse", "HEAD")
        is_dirty = commit and checkout.ask("status", "--porcelain", "--", ".", ":!.screentest")
        return f"{commit}-dirty" if is_dirty else commit

    @property
    def graphs(self) -> list[Graph]:
        return [arm.graph for scene in self.scenes for arm in scene.arms]

    @property
    def secrets(self) -> Secrets:
        return Secrets.of(self.workflows.values())

    @property
    def files(self) -> list[Path]:
        """These are all the files that it is made of."""
        pinned = [file.name for pin in self.pins for file in pin.files]
        golden = (self.folder / GOLDEN / name for name in ([*pinned, PINS] if pinned else []))
        inputs = (file.local for file in self.inputs.values())
        return list(filter(None, (self.page, *self.workflows, *inputs, *golden)))

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def use_page(self, path: Path) -> None:
        page = read_experiment_md(path)
        self.settings, self.prose = page.settings, page.prose
        self.objections += page.objections

    def use_clips(self, folders: Mapping[str, Path]) -> None:
        self.clip_folders = {BASELINE if fold(arm) == BASELINE else arm: folder for arm, folder in folders.items()}
        self.takes = read_takes(self.clip_folders)

    @property
    def variants(self) -> list[Variant]:
        variants = [
            Variant(s.name, a.name, a.plain_name, a.setting, len(s.seeds)) for s in self.scenes for a in s.variants
        ]
        for scene, seeds in Counter(take.scene for take in self.takes).items():
            variants += [Variant(scene, arm, arm, {}, seeds) for arm in self.clip_folders if arm != BASELINE]
        return variants

    @property
    def comparisons(self) -> list[Comparison]:
        return comparisons_of(self.settings.claims, self.variants)

    @property
    def title(self) -> str:
        return title_of(self.settings, self.prose) or self.name


def name_of(folder: Path) -> str:
    """Its folder's name or, at the root of a checkout, its branch's."""
    branch = (folder / ".git").exists() and Repository(folder).ask("branch", "--show-current")
    return branch or folder.resolve().name


def read_experiment(path: Path, name: str | None = None, with_pins: bool = True) -> Experiment:
    folder = path.parent if fold(path.name) == "experiment.md" and path.is_file() else path
    if not folder.is_dir():
        raise BadInput(f"{folder}: no such experiment folder. Start one with `screentest new NAME --from WORKFLOW`.")
    experiment = Experiment(name or name_of(folder), folder)
    problems = experiment.problems
    page = experiment.page = find_child(folder, "EXPERIMENT.md")
    with problems.gather():
        if page is None:
            raise BadInput(f"{folder}: no EXPERIMENT.md. Write one: a sentence of hypothesis is enough.")
        experiment.use_page(page)
    experiment.warnings += _overlooked(experiment)
    with problems.gather():
        if experiment.settings.clips:
            experiment.use_clips({arm: folder / name for arm, name in experiment.settings.clips.items()})
        else:
            _read_scenes(experiment, str(page))
    with problems.gather():
        if with_pins:
            _read_pins(experiment)
    return experiment


def _read_scenes(experiment: Experiment, page: str) -> None:
    settings, problems = experiment.settings, experiment.problems
    named_scenes = [*settings.scenes, *(claim.scene for claim in settings.claims if claim.scene)]
    files = pair_files(experiment.folder, named_scenes, problems)
    each_file = settings.seed_count * prod(len(factor.levels) for factor in settings.sweep.values())
    from_one_file = len({BASELINE, *map(fold, settings.environments)})
    _refuse_too_many(sum(len(arms) if len(arms) > 1 else from_one_file for arms in files.values()) * each_file, page)
    for selector, factor in settings.sweep.items():
        if any(is_secret(selector, level) for level in factor.levels):
            raise BadInput(f"{page}: sweep: {selector} is a secret, and a sweep's values name its clips. Remove it.")
    for scene, arms in files.items():
        _read_scene(experiment, scene, arms)
    _refuse_too_many(sum(scene.render_count for scene in experiment.scenes), page)
    arm_names = {arm for arms in files.values() for arm in arms}
    arm_names |= {arm.plain_name for scene in experiment.scenes for arm in scene.variants}
    problems += _unknown(f"{page}: evidence", "arm", settings.evidence, arm_names)
    problems += _unknown(page, "scene", named_scenes, files)
    if len({scene.name for scene in experiment.scenes}) == len(files):
        problems += _unknown(f"{page}: environments", "arm", settings.environments, arm_names)
        _check_selectors(experiment, page)


def _refuse_too_many(renders: int, page: str) -> None:
    if renders > MAX_RENDERS:
        raise BadInput(f"{page}: {renders:,} renders is over the limit of {MAX_RENDERS:,}. Use fewer seeds or arms.")


def _read_pins(experiment: Experiment) -> None:
    folder = experiment.folder / GOLDEN
    if (folder / PINS).exists():
        experiment.pins = read_record(folder / PINS, Golden).pins
    elif experiment.settings.golden is not None:
        experiment.warnings.append("`golden` is set, but nothing is pinned yet. After this run: screentest pin")
    for file in (file for pin in experiment.pins for file in pin.files):
        if not (folder / file.name).is_file() or sha256_of(folder / file.name) != file.sha256:
            experiment.problems.append(
                f"{folder / file.name} is gone, or is not what was pinned. Restore it, or pin again."
            )


def _overlooked(experiment: Experiment) -> Iterator[str]:
    """What was probably meant to count, and does not."""
    for path in json_files(experiment.folder):
        with suppress(BadInput):
            if not fold(path.name).endswith(SUFFIX) and read_workflow(path):
                yield f"{path} is a workflow, but is left out. To render it, name it SCENE_ARM{SUFFIX}."


def _unknown(where: str, kind: str, names: Iterable[str], known: Collection[str]) -> Iterator[str]:
    for name in names:
        if fold(name) not in map(fold, known):
            options = suggestion(name, known) or f" There are: {', '.join(sorted(known))}."
            yield f"{where}: no {kind} is named {name}.{options}"


def _read_workflow(experiment: Experiment, path: Path) -> None:
    graph = experiment.workflows[path] = read_workflow(path)
    if not graph.savers:
        experiment.problems.append(f"{path}: no node saves a file. Add one, such as SaveVideo, and export again.")
    experiment.objections += (f"{path}: {why}" for why in uncollectable(graph))
    if not experiment.settings.sweep:  # which may replace a file's name
        _find_inputs(experiment, path, graph)


def _find_inputs(experiment: Experiment, path: Path, graph: Graph) -> None:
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
    graphs = {arm: graph for arm, path in files.items() if (graph := experiment.workflows.get(path)) and graph.savers}
    if BASELINE not in graphs:
        return
    if settings.references and len(graphs) == len(files):
        graphs = three_arms(graphs, settings.references)
    elif len(files) == 1:  # the environments are then the only treatment
        graphs |= {arm: graphs[BASELINE] for arm in settings.environments if fold(arm) != BASELINE}
    for swept in sweep(graphs, settings.sweep, in_all=bool(settings.references)):
        arms: list[Arm] = []
        for each in swept:
            arms.append(_arm(experiment, each, files.get(each.arm, files[BASELINE]), arms[0] if arms else None))
        if settings.controls.repeat:
            if REPEAT in map(fold, graphs):
                problems.append(f"{experiment.folder}: `controls` makes an arm named {REPEAT}. Rename yours.")
            again = REPEAT + arms[0].name.removeprefix(BASELINE)
            arms.append(replace(arms[0], name=again, plain_name=REPEAT, repeats=settings.controls.repeat))
        seeds = _pair_seeds(arms[0], settings, problems)
        experiment.scenes.append(Scene(name, arms, seeds, _output(experiment, name, arms)))


def _output(experiment: Experiment, scene: str, arms: Sequence[Arm]) -> list[str]:
    baseline, selector = arms[0].graph, experiment.settings.output
    variants = [(arm, Treated(arm.graph, arm.changes, arm.outputs)) for arm in arms[1:] if not arm.repeats]
    try:
        output = measured_output(baseline, [treated for _, treated in variants], selector)
    except BadInput as error:
        experiment.problems.append(f"{experiment.page}: {error}")
        return []
    if not output:
        return []
    measured, others = baseline.describe(output[0]), [id for id in media_savers(baseline) if id not in output]
    if others and not selector:
        experiment.warn(
            f"{scene}: of {len(others) + 1} saved clips, that of {measured} is measured, and the others are checked "
            f"for faults and harm. To measure {' or '.join(map(baseline.describe, others))}, name it as `output`."
        )
    for arm, treated in variants:
        if output[0] not in arm.outputs:
            experiment.objections.append(f"{arm.path}: it lacks the baseline's {measured}, whose clip is measured.")
        elif any(c.reaches_output for c in arm.changes) and not any(is_reached(id, baseline, treated) for id in output):
            text = f"{arm.path}: its change cannot reach {measured}, whose clip is measured."
            if selector:
                experiment.warn(f"{text} Only its times and its other clips can differ.")
            else:
                experiment.objections.append(f"{text} Wire it in, or choose the clip with `output`.")
    return output


def _arm(experiment: Experiment, swept: Swept, path: Path, baseline: Arm | None) -> Arm:
    settings, problems, graph = experiment.settings, experiment.problems, swept.graph
    environments = {fold(arm): declared for arm, declared in settings.environments.items()}
    environment = environments.get(fold(swept.arm), baseline.environment if baseline else Declared())
    evidence = next((rules for arm, rules in settings.evidence.items() if fold(arm) == fold(swept.arm)), Evidence())
    changes, savers, outputs = [], graph.savers, {id: id for id in media_savers(graph)}
    if baseline:
        counterpart = match_nodes(graph, baseline.graph)
        if settings.seeds is not None or settings.find:
            graph = with_seeds_of(baseline.graph, graph, counterpart)
        changes = treatment_of(diff_graphs(baseline.graph, graph), graph)
        savers = _in_order_of(baseline.savers, savers, counterpart)
        outputs = counterpart_savers(baseline.graph, graph, {theirs: ours for ours, theirs in counterpart.items()})
        if changes or environment == baseline.environment:
            varies = settings.varies and [*settings.varies, *settings.sweep]
            problems += (f"{path}: {why}" for why in unfair_changes(baseline.graph, graph, changes, varies))
    stuck = stuck_seed_problems(graph, settings.fixed_seeds) if settings.seed_count > 1 else ()
    experiment.objections += (f"{path}: {why}" for why in (*random_seeds(graph), *stuck))
    _find_inputs(experiment, path, graph)
    seeds = moving_seeds(graph, settings.fixed_seeds)
    arm = Arm(swept.name, swept.arm, path, graph, seeds, evidence, changes, savers, outputs, swept.setting, environment)
    for text in _seed_warnings(arm, settings):
        experiment.warn(text)
    return arm


def _in_order_of(theirs: list[str], ours: list[str], counterpart: dict[str, str]) -> list[str]:
    places = {id: index for index, id in enumerate(theirs)}
    return sorted(ours, key=lambda id: places.get(counterpart.get(id, ""), len(places)))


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


def _seed_warnings(arm: Arm, settings: FrontMatter) -> Iterator[str]:
    changed = {Place(c.node_b, c.input) for c in arm.changes if c.node_b and c.input and c.kind == "changed"}
    for seed in arm.seeds:
        where = f"{arm.path.name}: {arm.graph.describe(seed.place.node)}, input {seed.place.input}"
        if seed.place in changed:
            yield (
                f"{where} differs from the baseline's seed, so the two clips are different takes. "
                "Set `seeds: 1` to render both at the baseline's."
            )
        if settings.seed_count > 1 and arm.plain_name == BASELINE and writes_prompt(arm.graph, seed):
            class_type = arm.graph.nodes[seed.users[0].node].class_type
            yield f"{where} drives a prompt writer. To keep one prompt, set `fixed_seeds: [{class_type}]`."


def _check_selectors(experiment: Experiment, page: str) -> None:
    graphs = experiment.workflows.values()
    seeds = [(graph, seed) for graph in graphs for seed in find_seeds(graph)]
    for selector in experiment.settings.fixed_seeds:
        is_stuck = any(selects(selector, g.nodes[id], name) for g in graphs for id, name in unmovable_seeds(g, ()))
        if not (is_stuck or any(names_seed(selector, graph, seed) for graph, seed in seeds)):
            options = sorted({f"{g.nodes[seed.place.node].class_type}.{seed.place.input}" for g, seed in seeds})
            experiment.problems.append(
                f"{page}: fixed_seeds: {selector} names no seed. The seeds are: {', '.join(options) or 'none'}."
            )
    experiment.warnings += dict.fromkeys(sweep_warnings(experiment.workflows.values(), experiment.settings.sweep))
    for selector in experiment.settings.sweep:
        if not any(places_of(selector, graph) for graph in experiment.workflows.values()):
            nodes = (node for graph in experiment.workflows.values() for node in graph.nodes.values())
            hint = suggestion(selector, (f"{node.class_type}.{name}" for node in nodes for name in node.values))
            experiment.problems.append(f"{page}: sweep: {selector} names no node that feeds the output.{hint}")
    changes = [(c, s.arms[0].graph, arm.graph) for s in experiment.scenes for arm in s.arms for c in arm.changes]
    for selector in experiment.settings.varies or []:
        if not any(is_declared(selector, *change) for change in changes):
            experiment.warnings.append(f"`varies` names {selector}, but no arm differs there.")
