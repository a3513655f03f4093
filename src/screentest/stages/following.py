"""Follows a schedule: renders what its agenda wants next, in an order that seldom loads weights, within any budget."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from screentest.analysis.schedule.agenda import Agenda
from screentest.analysis.schedule.trials import Trial
from screentest.experiment.plan import Cell, Group, results_of
from screentest.render.runner import Runner
from screentest.stages.messages import StuckAlarm
from screentest.stages.outlook import Lookout
from screentest.stages.preflight import Preflight
from screentest.stages.progress import Progress
from screentest.stages.spending import Durations
from screentest.store.records import Render, SkipReason

log = logging.getLogger(__name__)
_WORTH_A_PROCESS_S = 0.75  # after a quicker render, the host is not kept waiting long by measuring in turn
_SPARE_JOBS = 4  # a pair that runs ahead, with a warm-up for each half


@dataclass(frozen=True)
class _Task:
    trial: Trial
    pair: Group
    lacking: Sequence[Cell]


class _Follower:
    def __init__(self, preflight: Preflight, runner: Runner, lookout: Lookout, alarm: StuckAlarm) -> None:
        self._preflight, self._runner, self._lookout, self._alarm = preflight, runner, lookout, alarm
        self._may_overlap = _may_overlap(preflight)
        self._pairs = {
            (cell.scene.name, cell.arm.name, cell.seed): list(dict.fromkeys([group[0], cell]))
            for group in preflight.groups
            for cell in group[1:] or group
        }
        scenes = {id(group[0].scene): None for group in preflight.groups}
        places = {scene: place for place, scene in enumerate(scenes)}
        # Arms take turns to go first, within each scene, so that drift and cold starts favour neither.
        self._backwards = {g[0]: bool((places[id(g[0].scene)] + g[0].index) % 2) for g in preflight.groups}
        groups = sorted(preflight.groups, key=lambda group: group[0].unit)
        turns = (reversed(group) if self._backwards[group[0]] else group for group in groups)
        self._order = {cell: place for place, cell in enumerate(cell for turn in turns for cell in turn)}
        self._durations = Durations({cell: results_of(preflight.store, cell) for cell in preflight.plan.reused})
        self._arms = list({id(cell.arm): cell for cell in preflight.cells}.values())
        self._allowance = preflight.plan.allowance
        self._begun: set[Cell] = set()
        self._progress = Progress(runner.step)
        runner.on_start, runner.on_end = self._started, self._ended

    def _tasks(self, trials: Iterable[Trial], baselines_only: bool = False) -> Iterator[_Task]:
        for trial in sorted(trials, key=lambda trial: self._order[self._pairs[trial.id][-1]]):
            pair = self._pairs[trial.id][: 1 if baselines_only else 2]
            if lacking := self._runner.lacking(pair):
                yield _Task(trial, pair, lacking)

    def _pick(self, tasks: Iterable[_Task]) -> tuple[_Task, Cell] | None:
        """Takes the first render whose weights are loaded, or else the first of all."""
        first = None
        for task in tasks:
            cells = sorted(task.lacking, key=self._order.__getitem__)
            first = first or (task, cells[0])
            if loaded := next(filter(self._runner.has_loaded, cells), None):
                return task, loaded
        return first

    def _has_unknown_cost(self, cell: Cell) -> bool:
        """Other weights may be far slower, so a budget in time has one pair timed before a run of halves."""
        if not (self._allowance and self._allowance.budget.seconds) or self._durations.is_timed(cell):
            return False
        return self._durations.of(cell) is None or not self._runner.has_loaded(cell)

    def _affordable(self, tasks: Iterable[_Task]) -> list[_Task]:
        """Returns the first of them for which the budget has whole pairs."""
        assert self._allowance
        kept: list[_Task] = []
        cells: dict[Cell, None] = {}
        for task in tasks:
            cells |= dict.fromkeys(task.lacking)
            jobs = [*cells, *self._runner.warm_ups(cells)]
            seconds = [self._durations.of(cell) for cell in jobs]
            is_blind = kept and any(map(self._has_unknown_cost, cells))
            if is_blind or self._allowance.after(len(jobs), sum(filter(None, seconds))).is_overdrawn:
                break
            kept.append(task)
        return kept

    def _within_budget(self, agenda: Agenda) -> list[_Task]:
        """Half a pair is finished first. Then comes the question that is likeliest to be decided for its cost."""
        tasks = list(self._tasks(agenda.wanted))
        halves = [task for task in tasks if task.pair[0] in self._begun and len(task.lacking) < len(task.pair)]
        may_suffice = not self._allowance or len(self._affordable(tasks)) == len(tasks)
        needs = [(list(self._tasks(need.trials)), need.chance) for need in agenda.needs]
        reachable = [(own, chance / len(own)) for own, chance in needs if own and self._affordable(own) == own]
        if may_suffice and not agenda.left_out:
            return tasks
        best = max(reachable, key=lambda each: each[1])[0] if reachable else tasks
        others = [task for task in best if task not in halves]
        return self._affordable([*halves, *others]) or halves[:1]

    def _is_tight(self, agenda: Agenda) -> bool:
        """A budget that covers all that could still be wanted need not steer the run, nor keep the host waiting."""
        if not self._allowance:
            return False
        if any(map(self._has_unknown_cost, self._arms)):
            return True
        slowest = max(filter(None, map(self._durations.of, self._arms)), default=None)
        left = max(0, agenda.most_renders - len(self._preflight.plan.reused) - self._progress.made)
        return (self._allowance.renders_left(slowest) or 0) < left + _SPARE_JOBS

    def _next(self) -> tuple[_Task, Cell] | None:
        """Waits for measuring only where its result could make the next render needless."""
        lookout = self._lookout
        while True:
            agenda = lookout.latest().agenda
            is_tight = self._is_tight(agenda)
            may_run_ahead = lookout.is_measuring and lookout.behind == 1 and not is_tight
            picked = self._pick(self._within_budget(agenda) if is_tight else self._tasks(agenda.wanted))
            is_settled = not agenda.left_out and len(agenda.firm) == len(agenda.wanted)
            if picked and picked[0].trial in agenda.firm and (is_settled or not is_tight):
                return picked
            if not lookout.behind or not (picked or agenda.left_out):
                return picked
            if may_run_ahead:
                spare = self._tasks(agenda.spare), self._tasks(agenda.spare_baselines, baselines_only=True)
                if picked := picked or self._pick(spare[0]) or self._pick(spare[1]):
                    return picked
            lookout.wait()

    def _started(self, cell: Cell, is_warm_up: bool) -> None:
        progress, outlook = self._progress, self._lookout.latest()
        progress.seconds_each = self._durations.of(cell)
        left = outlook.agenda.likely_renders - len(self._preflight.plan.reused) - progress.made
        affordable = self._allowance.renders_left(progress.seconds_each) if self._allowance else None
        progress.likely_left = max(1, left if affordable is None else min(left, affordable))
        progress.render, progress.began = "Warming up" if is_warm_up else f"Rendering {cell}", time.monotonic()
        progress.claims = outlook.claims
        count = "" if is_warm_up else f" ({progress.made + 1} of about {progress.made + progress.likely_left})"
        log.info("%s%s", progress.render, count, extra={"progress": progress})

    def _ended(self, cell: Cell, render: Render | None, seconds: float) -> None:
        if render:
            self._progress.made += 1
            self._alarm.render_has_ended()
            self._durations.add(cell, render)
        self._allowance = self._allowance and self._allowance.after(1, seconds)

    def _save_skips(self, agenda: Agenda, is_out_of_budget: bool = False) -> None:
        unpaid = {cell for task in self._tasks(agenda.wanted) for cell in task.lacking} if is_out_of_budget else set()
        reasons: dict[str, SkipReason] = {}
        for cell in self._preflight.cells:
            reason = agenda.skip_of((cell.scene.name, cell.arm.name, cell.seed), cell.planned_with)
            if reason or cell in unpaid:
                reasons[cell.key] = reason or "budget"
        self._preflight.save_skips(reasons, bool(unpaid and self._allowance and self._allowance.is_of_page))

    def run(self) -> None:
        try:
            while picked := self._next():
                task, cell = picked
                self._save_skips(self._lookout.latest().agenda)
                self._begun.add(task.pair[0])
                self._runner.complete(task.pair, cell)
                if len(task.pair) == len(self._pairs[task.trial.id]) and not self._runner.lacking(task.pair):
                    self._begun.discard(task.pair[0])
                    is_slow = (self._durations.of(task.pair[0]) or 0) >= _WORTH_A_PROCESS_S
                    self._lookout.add_pair(measures_beside=self._may_overlap and is_slow)
            self._save_skips(self._lookout.latest().agenda, is_out_of_budget=bool(self._allowance))
        finally:
            self._progress.is_over = True
            log.info("Rendered %s", self._progress.made, extra={"progress": self._progress})


def _may_overlap(preflight: Preflight) -> bool:
    """Measuring has the lowest priority, which is not enough where it would share the device that renders."""
    metrics, host = preflight.registry.metrics, preflight.host
    assert host
    if not (host.client.address.is_local and any(metric.is_cost for metric in preflight.judged_metrics)):
        return True
    may_take_gpu = (preflight.settings.get("device") or "cpu") != "cpu" or any(
        m.kind == "own" for m in metrics.values()
    )
    return not may_take_gpu and host.launch().environment([]).device_type != "cpu"


def follow_schedule(preflight: Preflight, runner: Runner, alarm: StuckAlarm) -> None:
    with closing(Lookout(preflight, runner.downloads)) as lookout:
        _Follower(preflight, runner, lookout, alarm).run()
