"""What a check learns of an experiment."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from screentest.analysis.schedule.choose import first_agenda
from screentest.archive.server import Server
from screentest.experiment.claims import claim_id, compared_metrics
from screentest.experiment.experiment import Experiment
from screentest.experiment.graph import digest, model_names
from screentest.experiment.plan import Cell, Group, results_of
from screentest.measure.metric import Metric
from screentest.measure.registry import Registry
from screentest.render.host import Host
from screentest.render.runner import RunOptions
from screentest.settings import Settings
from screentest.stages.plan import Plan, final_skips, plan_of
from screentest.stages.redoing import renders_to_redo
from screentest.stages.spending import allowance
from screentest.store.records import Entry, SkipReason, Skips
from screentest.store.store import Store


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

    @property
    def judged_metrics(self) -> list[Metric]:
        """These are claimed, gated or searched on."""
        settings = self.experiment.settings
        gated = (name for name, bounds in settings.gates.items() if not bounds.is_off)
        return [self.registry.metrics[name] for name in (*compared_metrics(settings), *gated)]

    def remember(self) -> None:
        """Stores what later stages need to find this experiment's renders without the host."""
        name, inputs = self.experiment.name, self.experiment.inputs
        on_host = {used: sha256 for used, sha256 in self.sha256.items() if used in inputs and not inputs[used].local}
        self.store.remember_host_inputs(name, on_host)
        self.store.remember_graphs(name, self.experiment.resolver.made)
        self.store.remember_keys(name, [cell.key for cell in self.cells])
        known = {id for entry in self.store.history(name) for id in entry.made}
        if made := [id for id in map(claim_id, self.experiment.settings.claims) if id not in known]:
            self.store.add_history(name, Entry(made=made))

    @property
    def _design(self) -> str:
        return digest([repr(self.experiment.settings), [cell.key for cell in self.cells]])[:16]

    def skips(self) -> Skips:
        """Those of other settings or workflows are void."""
        found = self.store.skips(self.experiment.name)
        return found if found and found.design == self._design else Skips(design=self._design)

    def save_skips(self, reasons: Mapping[str, SkipReason], is_budget_spent: bool = False) -> None:
        if reasons or self.store.skips(self.experiment.name):
            skips = Skips(design=self._design, reasons=dict(reasons), is_budget_spent=is_budget_spent)
            self.store.save_skips(self.experiment.name, skips)

    def make_plan(self, options: RunOptions) -> Plan:
        now = self.host.launch().environment(model_names(self.experiment.graphs)) if self.host else None
        held = {cell: results_of(self.store, cell) for cell in self.cells}
        redone = renders_to_redo(self.experiment, self.groups, self.registry.metrics, held, now, options)
        if options.retry:
            is_lost = self.store.is_lost
            cells = [renders for renders in held.values() if renders and is_lost(renders[-1])]
            lost = {render.prompt_id for renders in cells for render in renders if is_lost(render)}
            redone = replace(redone, disowned=redone.disowned | lost, lost=len(cells))
        agenda = first_agenda(self.experiment, self.groups, self.registry.metrics) if self.groups else None
        budget = allowance(self.experiment, options.budget, held)
        self.plan = plan_of(self.groups, held, now, redone, self.skips(), agenda, budget)
        return self.plan

    @property
    def settled(self) -> set[Cell]:
        """The schedule has left these out for good."""
        reasons = final_skips(self.skips())
        return {cell for cell in self.cells if cell.key in reasons}


@dataclass(frozen=True)
class Rendered:
    preflight: Preflight
    made: Collection[str] = ()
    """These are the prompt ids of this run's renders."""
    problems: Collection[str] = ()
