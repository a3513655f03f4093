"""One job on the host, from posting to its entry in the history."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from screentest.errors import ServiceFailed
from screentest.render.client import HostSilent, Json
from screentest.render.events import CLOSING, Event, Listener
from screentest.render.history import FinishedJob, refusal_of
from screentest.render.host import Host
from screentest.render.host_log import LogWatch

log = logging.getLogger(__name__)
_POLL_S = 0.5
LATE_HISTORY_S = 10.0  # how long a job may be in neither queue nor history before it counts as forgotten
_ANNOUNCED_FACTOR = 6  # longer, if the socket said that it finished
_LATE_EVENTS_S = 0.2


class Refused(Exception):
    pass


class Job:
    def __init__(
        self,
        host: Host,
        prompt_id: str,
        launch: str,
        listener: Listener,
        on_quiet: Callable[[float], None] = lambda seconds: None,
    ) -> None:
        """While it is waited for, `on_quiet` is told the seconds since its last node or step."""
        self._on_quiet = on_quiet
        self._host, self._client, self._launch, self._listener = host, host.client, launch, listener
        self.prompt_id = prompt_id
        self.log = LogWatch(host.client)
        self.posted_at = 0.0
        self._others_seen = False
        listener.follow(prompt_id)

    @contextmanager
    def cancelled_on_interrupt(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            try:
                self._client.cancel(self.prompt_id)
            except ServiceFailed:
                log.warning("The host did not take the cancellation. A rerun will pick the job up.")
            raise

    def post(self, graph: Json, embedded: Json, extra: Json | None = None) -> None:
        """Savers write `embedded` into their files. The host keeps `extra` with the job."""
        extra = (extra or {}) | ({"extra_pnginfo": embedded} if embedded else {})
        body = {"prompt": graph, "prompt_id": self.prompt_id, "client_id": self._listener.client_id}
        try:
            answer = self._client.submit({**body, "extra_data": extra})
        except HostSilent:
            # The host runs duplicates, so never post twice: waiting will show whether it arrived.
            answer = {}
        self.posted_at = time.monotonic()
        if refusal := refusal_of(answer):
            with suppress(ServiceFailed):
                self._client.cancel(self.prompt_id)
            raise Refused(refusal)

    def wait(self, late_history_s: float | None = None) -> FinishedJob | None:
        """The finished job, or None if the host forgot it. A render may take as long as it likes."""
        missing_since, began = None, time.monotonic()
        while True:
            ended = self._listener.job_ended.is_set()
            is_queued, entry = self._client.patiently(self._look)
            if entry:
                if self._listener.is_open and self._listener.heard("execution_start"):
                    self._listener.job_ended.wait(_LATE_EVENTS_S)
                self._client.patiently(self.log.read)
                self.log.add(e for event in self.events for e in event.data.get("entries", []))
                return FinishedJob(entry)
            missing_since = None if is_queued else missing_since or time.monotonic()
            if missing_since:
                allowed_s = (late_history_s or LATE_HISTORY_S) * (
                    _ANNOUNCED_FACTOR if self._listener.heard(*CLOSING) else 1
                )
                restarted = self._client.patiently(self._host.launch).id != self._launch
                if restarted or time.monotonic() - missing_since > allowed_s:
                    return None
            self._client.patiently(self.log.read)
            own = (event.arrived for event in reversed(self.events) if event.type not in ("logs", "status"))
            self._on_quiet(time.monotonic() - next(own, began))
            if ended:
                time.sleep(_POLL_S / 5)
            else:
                self._listener.job_ended.wait(_POLL_S)

    def _look(self) -> tuple[bool, Json | None]:
        jobs = self._client.queue().jobs  # the queue first, since a job moves from there to the history
        self._others_seen |= bool(jobs - {self.prompt_id})
        return self.prompt_id in jobs, self._client.history(self.prompt_id)

    @property
    def events(self) -> list[Event]:
        return list(self._listener.events)

    @property
    def shared_the_host(self) -> bool:
        statuses = (event.data.get("status") for event in self.events if event.type == "status")
        waiting = (status.get("exec_info", {}).get("queue_remaining", 0) for status in statuses if status)
        return self._others_seen or any(count > 1 for count in waiting)
