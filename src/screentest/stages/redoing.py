"""The finished renders that must be made again, though their keys have not changed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from screentest.experiment.experiment import Experiment
from screentest.experiment.plan import Cell, Group, standing, timed_together
from screentest.measure.metric import Metric
from screentest.render.evidence import check_evidence
from screentest.render.runner import RunOptions
from screentest.store.records import Environment, Render

Held = Mapping[Cell, Sequence[Render]]


@dataclass(frozen=True)
class Redone:
    disowned: frozenset[str] = frozenset()
    """These are their prompt ids."""
    outdated: frozenset[str] = frozenset()
    """These are of a replaced model file. They are not reported even if no new render is made."""
    replaced_models: Sequence[str] = ()
    lost: int = 0
    """So many were pruned, and are not in Immich."""


def _is_worth_retrying(cell: Cell, render: Render) -> bool:
    return render.state != "done" or not all(found.passed for found in check_evidence(cell.arm.evidence, render.text))


def _timed_apart(groups: Sequence[Group], held: Held) -> Iterator[Render]:
    for baseline, *variants in groups:
        for cell, pair in standing([baseline, *variants], held.__getitem__, None).pairs.items():
            if cell.arm.environment == baseline.arm.environment and not timed_together(*pair):
                yield from (*held[baseline], *held[cell])


def _replayed(experiment: Experiment, held: Held, now: Environment, always: bool) -> Iterator[Render]:
    pinned = {(pin.scene, pin.arm, pin.seed) for pin in experiment.pins}
    for cell, renders in held.items():
        is_pinned = (cell.scene.name, cell.arm.name, cell.seed) in pinned
        if is_pinned and (always or renders[-1].environment.version != now.version):
            yield from renders


def _replaced_models(experiment: Experiment, held: Held, now: Environment) -> dict[Cell, list[str]]:
    """The newest render of a key is the one that is reported, so that one must be of the host's present files."""
    newest = {cell: renders[-1].environment for cell, renders in held.items()}
    replaced = {cell: names for cell, then in newest.items() if (names := then.models_replaced_in(now))}
    for then in (then for cell, then in newest.items() if cell not in replaced):
        for name in then.models_unlike(now):
            experiment.warn(f"Renders from {then.host} are reused, though its {name} had another date.")
    return replaced


def renders_to_redo(
    experiment: Experiment,
    groups: Sequence[Group],
    metrics: Mapping[str, Metric],
    held: Held,
    now: Environment | None,
    options: RunOptions,
) -> Redone:
    again = [r for cell in held for r in held[cell] if options.retry and _is_worth_retrying(cell, r)]
    if options.retry and any(metrics[claim.metric].kind == "time" for claim in experiment.settings.claims):
        again += _timed_apart(groups, held)
    if not now:
        return Redone(frozenset(render.prompt_id for render in again))
    here = {cell: renders for cell, renders in held.items() if renders and cell.scene.can_render(cell.arm, now)}
    replaced = _replaced_models(experiment, here, now)
    older = [render for cell in replaced for render in held[cell]]
    return Redone(
        frozenset(render.prompt_id for render in (*again, *older, *_replayed(experiment, here, now, options.replay))),
        frozenset(render.prompt_id for render in older if render.environment.models_replaced_in(now)),
        sorted({name for names in replaced.values() for name in names}),
    )
