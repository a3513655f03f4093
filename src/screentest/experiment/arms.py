"""One arm of a scene: how it differs from its baseline, what it loads, and which of its clips is measured."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from screentest.errors import BadInput
from screentest.experiment.design import Design
from screentest.experiment.diff import Change, diff_graphs
from screentest.experiment.fairness import treatment_of, unfair_changes
from screentest.experiment.front_matter import Declared, Evidence, FrontMatter
from screentest.experiment.graph import Graph, Place
from screentest.experiment.inputs import file_inputs, locate
from screentest.experiment.matching import match_nodes
from screentest.experiment.outputs import (
    Treated,
    counterpart_savers,
    is_reached,
    measured_output,
    media_savers,
)
from screentest.experiment.pairing import BASELINE, fold
from screentest.experiment.scenes import Arm, origin_of
from screentest.experiment.seed_checks import random_seeds, stuck_seed_problems
from screentest.experiment.seeds import (
    moving_seeds,
    with_seeds_of,
    writes_prompt,
)
from screentest.experiment.sweep import Swept
from screentest.experiment.switches import switched_off_changes

_IDLE_EDIT = "it is the same graph as its baseline, so there is nothing to test. Change the edit, or remove the arm."


def arm_of(design: Design, swept: Swept, path: Path, baseline: Arm | None) -> Arm:
    settings, problems, graph = design.settings, design.problems, swept.graph
    environments = {fold(arm): declared for arm, declared in settings.environments.items()}
    environment = environments.get(fold(swept.arm), baseline.environment if baseline else Declared())
    evidence = next((rules for arm, rules in settings.evidence.items() if fold(arm) == fold(swept.arm)), Evidence())
    is_edit = swept.arm in settings.arms
    origin = origin_of(path, swept.arm, is_edit)
    changes, savers, outputs = [], graph.savers, {id: id for id in media_savers(graph)}
    if baseline:
        counterpart = match_nodes(graph, baseline.graph)
        if settings.seeds is not None or settings.find or settings.unit == "scene":
            graph = with_seeds_of(baseline.graph, graph, counterpart)
        changes = treatment_of(diff_graphs(baseline.graph, graph), graph)
        savers = _in_order_of(baseline.savers, savers, counterpart)
        outputs = counterpart_savers(baseline.graph, graph, {theirs: ours for ours, theirs in counterpart.items()})
        if changes or environment == baseline.environment:
            by_title = (f"{graph.nodes[id].title}.{name}" for id, name in swept.places)
            # An edit declares what it varies.
            varies = None if is_edit else settings.varies and [*settings.varies, *settings.sweep, *by_title]
            unfair = unfair_changes(baseline.graph, graph, changes, varies) if changes or not is_edit else [_IDLE_EDIT]
            problems += (f"{origin}: {why}" for why in unfair)
        _check_switches(design, origin, baseline.graph, graph, changes, environment == baseline.environment)
    stuck = stuck_seed_problems(graph, settings.fixed_seeds) if settings.seeds_per_scene > 1 else ()
    design.objections += (f"{origin}: {why}" for why in (*random_seeds(graph), *stuck))
    find_inputs(design, origin, graph)
    seeds = moving_seeds(graph, settings.fixed_seeds)
    arm = Arm(
        swept.name,
        swept.arm,
        path,
        graph,
        seeds,
        evidence,
        changes,
        savers,
        outputs,
        swept.setting,
        environment,
        is_edit=is_edit,
    )
    for text in _seed_warnings(arm, settings):
        design.warn(text)
    return arm


def _check_switches(
    design: Design, origin: Path | str, baseline: Graph, graph: Graph, changes: Sequence[Change], is_same_host: bool
) -> None:
    """An arm that does nothing would cost its renders, and then pass as harmless."""
    idle = switched_off_changes(baseline, graph, changes)
    does_nothing = is_same_host and len(idle) == sum(change.reaches_output for change in changes)
    for change in idle:
        text = f"{origin}: {change.text}: a switch passes this over, so it has no effect. Flip the switch, or undo it."
        if does_nothing:
            design.objections.append(text)
        else:
            design.warn(text)


def _in_order_of(theirs: list[str], ours: list[str], counterpart: dict[str, str]) -> list[str]:
    places = {id: index for index, id in enumerate(theirs)}
    return sorted(ours, key=lambda id: places.get(counterpart.get(id, ""), len(places)))


def _seed_warnings(arm: Arm, settings: FrontMatter) -> Iterator[str]:
    changed = {Place(c.node_b, c.input) for c in arm.changes if c.node_b and c.input and c.kind == "changed"}
    for seed in arm.seeds:
        where = f"{arm.path.name}: {arm.graph.describe(seed.place.node)}, input {seed.place.input}"
        if seed.place in changed:
            yield (
                f"{where} differs from the baseline's seed, so the two clips are different takes. "
                "Set `seeds: 1` to render both at the baseline's."
            )
        if settings.seeds_per_scene > 1 and arm.plain_name == BASELINE and writes_prompt(arm.graph, seed):
            class_type = arm.graph.nodes[seed.users[0].node].class_type
            yield f"{where} drives a prompt writer. To keep one prompt, set `fixed_seeds: [{class_type}]`."


def find_inputs(design: Design, path: Path | str, graph: Graph) -> None:
    for (id, input), name in file_inputs(graph).items():
        try:
            if _is_used(graph, id):
                design.inputs[name] = locate(name, design.folder)
        except BadInput as error:
            design.problems.append(f"{path}: {graph.describe(id)}, input {input}: {error}")


def _is_used(graph: Graph, id: str) -> bool:
    return id in graph.ancestors(other for other, node in graph.nodes.items() if node.saves or node.displays)


def output_of(design: Design, scene: str, arms: Sequence[Arm]) -> list[str]:
    baseline, selector = arms[0].graph, design.settings.output
    variants = [(arm, Treated(arm.graph, arm.changes, arm.outputs)) for arm in arms[1:] if not arm.repeats]
    try:
        output = measured_output(baseline, [treated for _, treated in variants], selector)
    except BadInput as error:
        design.problems.append(f"{design.page}: {error}")
        return []
    if not output:
        return []
    measured, others = baseline.describe(output[0]), [id for id in media_savers(baseline) if id not in output]
    if others and not selector:
        design.warn(
            f"{scene}: of {len(others) + 1} saved clips, that of {measured} is measured, and the others are checked "
            f"for faults and harm. To measure {' or '.join(map(baseline.describe, others))}, name it as `output`."
        )
    for arm, treated in variants:
        if output[0] not in arm.outputs:
            design.objections.append(f"{arm.origin}: it lacks the baseline's {measured}, whose clip is measured.")
        elif any(c.reaches_output for c in arm.changes) and not any(is_reached(id, baseline, treated) for id in output):
            text = f"{arm.origin}: its change cannot reach {measured}, whose clip is measured."
            if selector:
                design.warn(f"{text} Only its times and its other clips can differ.")
            else:
                design.objections.append(f"{text} Wire it in, or choose the clip with `output`.")
    return output
