"""What a check learns of an experiment, and the plan of what is left to render, with its cost."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, median

from screentest.archive.server import Server
from screentest.experiment.claims import claim_id
from screentest.experiment.experiment import Experiment
from screentest.experiment.graph import model_names
from screentest.experiment.plan import Cell, Group, results_of, standing, timed_together
from screentest.experiment.references import STEP_COST_POWERS, sequence_length
from screentest.measure.registry import Registry
from screentest.render.evidence import check_evidence
from screentest.render.host import Host
from screentest.render.runner import RunOptions
from screentest.settings import Settings
from screentest.store.records import Entry, Environment, Render
from screentest.store.store import Store

log = logging.getLogger(__name__)
_GUESSED_CLIP_BYTES = 3 * 2**20  # five seconds of H3 at 1344x768 take about half of this
_FILES_PER_CLIP = 4  # the original, its labelled copy, and its half of a side-by-side, with room to spare


@dataclass
class Plan:
    to_render: list[Cell] = field(default_factory=list)
    reused: list[Cell] = field(default_factory=list)
    stale: list[Cell] = field(default_factory=list)
    elsewhere: list[Cell] = field(default_factory=list)
    disowned: frozenset[str] = frozenset()
    outdated: frozenset[str] = frozenset()
    """Those of `disowned` whose model file has been replaced. They are not reported even if no new render is made."""
    replaced_models: Sequence[str] = ()
    hours: float | None = None
    needed_bytes: int = 0

    def __str__(self) -> str:
        lines = [f"Plan: {len(self.to_render)} to render, {len(self.reused)} reused"]
        if self.to_render:
            known = self.hours is not None and f"about {self.hours:.2f} hours ({self.hours * 3600:.0f} s)"
            lines[0] += f", {known or 'hours unknown until a render has been timed'}"
        if self.stale:
            lines.append(
                f"{len(self.stale)} finished before and must render again, because the host restarted or a model "
                "file changed, and a pair must share both: " + ", ".join(map(str, self.stale))
            )
        if self.replaced_models:
            names = ", ".join(self.replaced_models)
            lines.append(f"{len(self.outdated)} finished before and must render again: the host has a new {names}")
        lengths = Counter(sequence_length(cell.arm.graph) for cell in self.to_render)
        for length in sorted(lengths.keys() - {1}):
            low, high = (length**power for power in STEP_COST_POWERS)
            lines.append(
                f"{lengths[length]} have reference video, which makes the sequence about {length} times as long, and "
                f"each step {low:.1f} to {high:.1f} times as costly"
            )
        for environment, count in Counter(cell.arm.environment for cell in self.elsewhere).items():
            lines.append(f"{count} wait for a host in another environment: {environment}")
        return "\n".join(lines)


@dataclass
class Preflight:
    experiment: Experiment
    settings: Settings
    store: Store
    registry: Registry
    host: Host | None = None
    immich: Server | None = None
    sha256: dict[str, str] = field(default_factory=dict)
    """Each input file that could be found is here, by the name that workflows give it."""
    groups: list[Group] = field(default_factory=list)
    plan: Plan = field(default_factory=Plan)

    @property
    def cells(self) -> list[Cell]:
        return [cell for group in self.groups for cell in group]

    def remember(self) -> None:
        """Stores what later stages need to find this experiment's renders without the host."""
        name, inputs = self.experiment.name, self.experiment.inputs
        on_host = {used: sha256 for used, sha256 in self.sha256.items() if used in inputs and not inputs[used].local}
        self.store.remember_host_inputs(name, on_host)
        self.store.remember_keys(name, (cell.key for cell in self.cells))
        known = {id for entry in self.store.history(name) for id in entry.made}
        if made := [id for id in map(claim_id, self.experiment.settings.claims) if id not in known]:
            self.store.add_history(name, Entry(made=made))

    def _replaced_models(self, held: dict[Cell, list[Render]], now: Environment) -> dict[Cell, list[str]]:
        """The newest render of a key is the one that is reported, so that one must be of the host's present files."""
        here = {c: renders[-1].environment for c, renders in held.items() if renders and c.scene.can_render(c.arm, now)}
        replaced = {cell: names for cell, then in here.items() if (names := then.models_replaced_in(now))}
        for then in (then for cell, then in here.items() if cell not in replaced):
            for name in then.models_unlike(now):
                self.experiment.warn(f"Renders from {then.host} are reused, though its {name} had another date.")
        return replaced

    def _timed_apart(self, held: dict[Cell, list[Render]]) -> list[Render]:
        claimed = (self.registry.metrics[claim.metric] for claim in self.experiment.settings.claims)
        if all(metric.kind != "time" for metric in claimed):
            return []
        pairs = (
            (group[0], cell, renders)
            for group in self.groups
            for cell, renders in standing(group, held.__getitem__, None).pairs.items()
            if cell.arm.environment == group[0].arm.environment
        )
        return [r for baseline, cell, two in pairs if not timed_together(*two) for r in (*held[baseline], *held[cell])]

    def make_plan(self, options: RunOptions) -> Plan:
        now = self.host.launch().environment(model_names(self.experiment.graphs)) if self.host else None
        held = {cell: results_of(self.store, cell) for cell in self.cells}
        again = [r for cell in held for r in held[cell] if options.retry and _is_worth_retrying(cell, r)]
        pinned = {(pin.scene, pin.arm, pin.seed) for pin in self.experiment.pins}
        for cell, renders in held.items():
            is_pinned = renders and now and (cell.scene.name, cell.arm.name, cell.seed) in pinned
            if is_pinned and now and cell.scene.can_render(cell.arm, now):
                again += renders if options.replay or renders[-1].environment.version != now.version else []
        again += self._timed_apart(held) if options.retry else []
        replaced = self._replaced_models(held, now) if now else {}
        outdated = frozenset(render.prompt_id for cell in replaced for render in held[cell])
        self.plan = _plan(self.groups, held, now, outdated.union(render.prompt_id for render in again))
        self.plan.outdated = frozenset(
            r.prompt_id for cell in replaced for r in held[cell] if now and r.environment.models_replaced_in(now)
        )
        self.plan.replaced_models = sorted({name for names in replaced.values() for name in names})
        return self.plan


def tell_warnings(experiment: Experiment) -> None:
    for text in experiment.warnings:
        log.warning("warning: %s", text)


def _is_worth_retrying(cell: Cell, render: Render) -> bool:
    return render.state != "done" or not all(found.passed for found in check_evidence(cell.arm.evidence, render.text))


def _plan(
    groups: Sequence[Group], held: dict[Cell, list[Render]], now: Environment | None, disowned: frozenset[str]
) -> Plan:
    plan = Plan(disowned=disowned)
    for group in groups:
        found = standing(group, lambda cell: [r for r in held[cell] if r.prompt_id not in disowned], now)
        plan.to_render += found.to_render
        plan.reused += [cell for cell in group if cell not in (*found.to_render, *found.elsewhere)]
        plan.elsewhere += found.elsewhere
        plan.stale += found.stale

    # An arm that was never timed is taken to cost what its scene's other arms did, for a sequence of its length.
    weights = {cell: sequence_length(cell.arm.graph) ** fmean(STEP_COST_POWERS) for cell in held}
    seconds: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for cell, renders in held.items():
        for name in ((cell.scene.name, cell.arm.name), (cell.scene.name,)):
            seconds[name] += [render.timing.total_s / weights[cell] for render in renders if render.timing.total_s]
    typical = {name: median(times) for name, times in seconds.items() if times}
    each = [typical.get((c.scene.name, c.arm.name)) or typical.get((c.scene.name,)) for c in plan.to_render]
    costs = ((time or 0) * weights[cell] for time, cell in zip(each, plan.to_render, strict=True))
    plan.hours = sum(costs) / 3600 if all(each) else None
    sizes = [sum(file.size_bytes for file in r.files) for renders in held.values() for r in renders if r.files]
    plan.needed_bytes = len(plan.to_render) * _FILES_PER_CLIP * max(sizes, default=_GUESSED_CLIP_BYTES)
    return plan
