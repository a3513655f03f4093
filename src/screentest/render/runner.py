"""Renders what the plan lacks, keeping the GPU busy. Each step is recorded first, so a rerun can resume."""

import logging
import time
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from screentest.errors import ServiceFailed
from screentest.experiment.budget import Budget
from screentest.experiment.graph import model_names
from screentest.experiment.plan import Cell, Group, results_of, standing
from screentest.experiment.secrets import Secrets
from screentest.render.client import Json
from screentest.render.collect import DamagedClip, adopt, fetch
from screentest.render.download import NoClip, download
from screentest.render.events import CLOSING, Listener
from screentest.render.host import Host, Launch
from screentest.render.job import Job, Refused
from screentest.render.lost_records import carried, recover_records
from screentest.render.outcome import outcome_of
from screentest.render.probe import with_probe_figures
from screentest.render.submission import Submission, prepare
from screentest.render.vram import VramWatch
from screentest.render.warmth import Weights, left_loaded, weights_of
from screentest.store.files import remove_scratch
from screentest.store.records import Environment, JobText, Render, State
from screentest.store.store import Store

log = logging.getLogger(__name__)
MAX_ATTEMPTS = 3


@dataclass(frozen=True)
class RunOptions:
    cold: bool = False
    warm_up: bool = False
    retry: bool = False
    replay: bool = False
    environment: str | None = None
    """This is the label of the declared environment that the host now is."""
    wait_s: float = 300
    commit: str | None = None
    budget: Budget | None = None
    keeps_warm: bool = False
    """It warms up only where the host's last job did not leave the weights loaded."""
    before_post: Callable[[], None] = lambda: None
    """It raises if the host is no longer this run's."""
    on_record: Callable[[], None] = lambda: None
    may_lose_store: bool = False
    """Each job then carries its record, and a later run looks for such jobs on the host."""


class Runner:
    def __init__(self, host: Host, store: Store, local_inputs: Mapping[str, tuple[Path, str]], options: RunOptions):
        """`local_inputs` gives the path and checksum for each name that a workflow loads."""
        self._host, self._client, self._store = host, host.client, store
        self._local_inputs, self._options = local_inputs, options
        self._id = uuid.uuid4().hex[:12]
        self._loaded: Weights = frozenset()
        self._weights: dict[tuple[int, str], Weights] = {}
        self._models: set[str] = set()
        self._present: tuple[Launch, Environment] | None = None
        self._held: dict[str, list[Render]] = {}
        self._attempts: Counter[Cell] = Counter()
        self._failed: set[Cell] = set()
        self._models_unloaded = False
        self._listener = Listener(host.client)
        self._downloads = ThreadPoolExecutor(1)
        self._fetching: list[Future[None]] = []
        self._disowned: frozenset[str] = frozenset()
        self.made: dict[str, Render] = {}
        """This run's attempts, by prompt id."""
        self.on_start: Callable[[Cell, bool], None] = lambda cell, is_warm_up: None
        self.on_end: Callable[[Cell, Render | None, float], None] = lambda cell, render, seconds: None
        """A warm-up has no render. The seconds are the host's."""
        self.on_quiet: Callable[[float, str], None] = lambda seconds, what: None

    def close(self) -> None:
        self._listener.close()
        self._downloads.shutdown(wait=False, cancel_futures=True)

    def resume(self, cells: Sequence[Cell]) -> None:
        """Finish what a killed run began, and fetch again any clip that went missing from the store."""
        if self._options.may_lose_store:
            self._client.patiently(partial(recover_records, self._client, self._store, cells))
        for cell in cells:
            for render in self._store.renders(cell.key):
                if render.state == "done" and not self._store.is_kept(render):
                    log.warning("%s is damaged or gone in the store, so it is fetched or rendered again.", cell)
                    with suppress(NoClip):
                        fetch(self._client, self._store, render)
                # Another experiment's run may be alive, and at work on its own.
                elif render.state in ("submitted", "rendered") and render.experiment == cell.experiment:
                    log.info("Looking for %s, which an earlier run began", cell)
                    self._resume(render, cell.arm.secrets)
                    self._options.on_record()

    def bring_back(self, cells: Sequence[Cell]) -> None:
        """A pipeline's store starts without clips, and a schedule must measure those that an earlier task did not."""
        finished = (render for cell in cells for render in results_of(self._store, cell))
        for render in (each for each in finished if not self._store.has_files(each)):
            with suppress(NoClip):  # another host made it, and what was measured of it then stands in
                for file in render.files:
                    path = self._store.render_folder(render) / file.name
                    self._client.patiently(partial(download, self._client, file.on_host, path, file.sha256))

    def _resume(self, render: Render, secrets: Secrets) -> None:
        def settle(found: Render) -> None:  # what this host does not know of, the one that took it still may
            if found.state == "done" or render.environment.host == self._client.url:
                self._store.save(found)

        remove_scratch(self._store.render_folder(render))
        if render.state == "submitted":
            job = self._new_job(render.prompt_id, render.environment.launch, render)
            with job.cancelled_on_interrupt():
                finished = job.wait(late_history_s=1)
            if finished is None or finished.interrupted:
                settle(self._adopted_or_abandoned(render))
                return
            unwatched = {"vram_absent": "the run that began this render was stopped"}
            render = _masked(outcome_of(render, finished, job), secrets).model_copy(update=unwatched)
            render = self._store.save(with_probe_figures(self._host, render))
        if render.state == "rendered":
            try:
                self._store.save(fetch(self._client, self._store, render))
            except (NoClip, DamagedClip) as error:
                settle(_ended(render, "failed", str(error)))

    def _adopted_or_abandoned(self, render: Render) -> Render:
        adopted = adopt(self._client, self._store, render)
        return adopted or _ended(render, "abandoned", "the host forgot the job, as after a crash or a restart")

    @contextmanager
    def rendering(self, cells: Sequence[Cell], disowned: frozenset[str]) -> Iterator[None]:
        """`disowned` are the prompt ids of results to render again."""
        self._disowned, self._models = disowned, model_names({id(c.arm): c.arm.graph for c in cells}.values())
        try:
            yield
        except ServiceFailed:
            self.downloads()()
            raise
        self.downloads()()

    def downloads(self) -> Callable[[], None]:
        """Returns a function that waits for those that have begun."""
        begun = list(self._fetching)

        def wait() -> None:
            for each in begun:
                each.result()

        return wait

    def step(self) -> tuple[int, int] | None:
        events = (event for event in reversed(list(self._listener.events)) if event.type == "progress")
        return next(((event.data.get("value", 0), event.data.get("max", 0)) for event in events), None)

    def _results(self, cell: Cell) -> list[Render]:
        if cell.key not in self._held:
            self._held[cell.key] = [r for r in results_of(self._store, cell) if r.prompt_id not in self._disowned]
        return self._held[cell.key]

    def _look(self) -> tuple[Launch, Environment]:
        launch = self._client.patiently(self._host.launch)
        if not self._present and not self._options.warm_up:
            self._loaded = self._client.patiently(lambda: left_loaded(launch))
        self._present = launch, self._client.patiently(lambda: launch.environment(self._models))
        return self._present

    def lacking(self, pair: Group) -> list[Cell]:
        """Returns what this host can still render of it, as the host was last seen."""
        if standing(pair, self._results, None).is_complete:
            return []
        state = standing(pair, self._results, (self._present or self._look())[1])
        waiting = [c for c in state.to_render if c not in self._failed and self._attempts[c] < MAX_ATTEMPTS]
        has_partner = any(cell in waiting or cell in state.unpaired for cell in pair[1:])
        return [cell for cell in waiting if has_partner or cell not in state.stale]

    def _weights_of(self, cell: Cell) -> Weights:
        launch, _ = self._present or self._look()
        if (name := (id(cell.arm), launch.id)) not in self._weights:
            self._weights[name] = weights_of(cell.arm.graph, launch)
        return self._weights[name]

    def has_loaded(self, cell: Cell) -> bool:
        return self._weights_of(cell) <= self._loaded

    def warm_ups(self, cells: Collection[Cell]) -> list[Cell]:
        """Returns one of them for each warm-up that they would take."""
        options, (_, now) = self._options, self._present or self._look()
        is_wanted = options.warm_up or (options.keeps_warm and "--cache-none" not in now.arguments)
        cold = {self._weights_of(cell): cell for cell in cells if not self.has_loaded(cell)}
        return list(cold.values()) if is_wanted and not options.cold else []

    def complete(self, pair: Group, first: Cell) -> None:
        """Renders `first`, and then the rest of the pair unless that would load other weights."""
        while True:
            # Asked before every render: a restart or a new model file makes a finished half useless.
            launch, now = self._look()
            waiting = [cell for cell in self.lacking(pair) if self._weights_of(cell) == self._weights_of(first)]
            if not waiting:
                return
            # What the host forgot goes first: if it crashes the host again, no partner was wasted on it.
            cell = first if first in waiting else waiting[0]
            self._attempts[cell] += 1
            render = self._render(cell, launch, now)
            first = cell if render.state == "abandoned" else first
            if render.state == "failed":
                self._failed.add(cell)
            elif render.state != "abandoned":
                self._held[cell.key] = [*self._results(cell), render]

    def _render(self, cell: Cell, launch: Launch, now: Environment) -> Render:
        def prepared(stem: str) -> Submission:
            return self._client.patiently(
                lambda: prepare(cell, stem, launch, now, self._local_inputs, self._options.commit, self._id)
            )

        submission, warm_up_s = prepared(cell.file_stem), None
        self._options.before_post()
        if self._options.cold:
            self._client.patiently(self._unload_models)
            barrier = {"1": {"class_type": "PreviewAny", "inputs": {"source": uuid.uuid4().hex}}}
            self._run_unrecorded(launch, barrier)
        elif self.warm_ups([cell]):
            self.on_start(cell, True)
            warm_up_s = self._run_unrecorded(launch, prepared("warm-up").graph)
            self.on_end(cell, None, warm_up_s)
            self._models_unloaded = False

        self._options.before_post()
        self.on_start(cell, False)
        began = time.monotonic()
        submission = replace(submission, render=submission.render.model_copy(update={"warm_up_s": warm_up_s}))
        self._keep(submission.render)
        render = _masked(self._watch(submission), cell.arm.secrets)
        if self._models_unloaded:
            render = render.model_copy(update={"timing": render.timing.model_copy(update={"cold": True})})
        # Out of memory, the host unloads every model, though their loaders stay cached.
        self._models_unloaded = render.state == "out_of_memory"
        self._loaded = frozenset() if self._models_unloaded else self._weights_of(cell)
        self._keep(render)
        self.on_end(cell, render, render.timing.total_s or time.monotonic() - began)
        if render.state == "rendered":
            self._fetching.append(self._downloads.submit(self._fetch, render))
        elif render.error:
            log.warning("%s: %s", cell, render.error)
        return render

    def _keep(self, render: Render) -> Render:
        self.made[render.prompt_id] = self._store.save(render)
        self._options.on_record()
        return render

    def _new_job(self, prompt_id: str, launch: str, render: Render | None = None) -> Job:
        seed = "" if render is None or render.seed is None else f", seed {render.seed}"
        what = f"The render of {render.scene}, {render.arm}{seed}" if render else "A job before a render"
        return Job(self._host, prompt_id, launch, self._listener, lambda seconds: self.on_quiet(seconds, what))

    def _watch(self, submission: Submission) -> Render:
        render = submission.render
        if not self._listener.is_open:
            self._listener = Listener(self._client)
        job = self._new_job(render.prompt_id, render.environment.launch, render)
        vram = VramWatch(self._client, render.environment.device_type)
        try:
            with job.cancelled_on_interrupt():
                job.post(submission.graph, submission.embedded, carried(render) if self._options.may_lose_store else {})
                finished = job.wait()
        except Refused as refusal:
            return _ended(render, "failed", str(refusal))
        finally:
            vram.stop()
        if not self._listener.heard(*CLOSING):
            self._listener.close()  # silent or stalled: the next job gets a new one
        if finished is None:
            return self._adopted_or_abandoned(render)
        peak = vram.during(finished, job.posted_at)
        seen = {"vram": peak, "vram_absent": None if peak else vram.absent}
        return with_probe_figures(self._host, outcome_of(render, finished, job).model_copy(update=seen))

    def _fetch(self, render: Render) -> None:
        try:
            self._keep(fetch(self._client, self._store, render))
        except NoClip as error:
            self._store.save(_ended(render, "failed", str(error)))
        except ServiceFailed as error:  # still `rendered`, so that a rerun fetches instead of rendering
            self._store.save(_ended(render, "rendered", str(error)))

    def _unload_models(self) -> None:
        self._client.request("POST", "/free", json={"unload_models": True, "free_memory": True})

    def _run_unrecorded(self, launch: Launch, graph: Json) -> float:
        """A warm-up, or a barrier: /free is only a request, carried out between two jobs."""
        job = self._new_job(str(uuid.uuid4()), launch.id)
        began = time.monotonic()
        with job.cancelled_on_interrupt(), suppress(Refused):
            job.post(graph, {})
            job.wait()
        return round(time.monotonic() - began, 3)


def _masked(render: Render, secrets: Secrets) -> Render:
    """A node may show, log or raise what it was given."""
    text = JobText(**secrets.masked(render.text.model_dump()))
    return render.model_copy(update={"text": text, "error": secrets.masked(render.error)})


def _ended(render: Render, state: State, error: str) -> Render:
    return render.model_copy(update={"state": state, "error": error})
