"""Peak VRAM by polling /system_stats. It is a lower bound: a spike between two readings is missed."""

import threading
import time
from contextlib import suppress

from screentest.errors import ServiceFailed
from screentest.render.client import Client, Json
from screentest.render.history import FinishedJob
from screentest.store.records import Vram, VramSample

_INTERVAL_S = 0.25
_SATURATED = 0.95  # of capacity: from here the host evicts weights, so a saving shows as speed, not as a peak


def is_saturated(peak_bytes: int, capacity_bytes: int) -> bool:
    return peak_bytes >= _SATURATED * capacity_bytes


def _sample(at_s: float, device: Json) -> VramSample:
    # `vram_free` counts what torch has reserved and is not using.
    return VramSample(
        at_s=at_s,
        device_bytes=device["vram_total"] - device["vram_free"] + device["torch_vram_free"],
        torch_bytes=device["torch_vram_total"] - device["torch_vram_free"],
    )


class VramWatch:
    """Reads the idle level at once, then goes on reading until it is stopped."""

    def __init__(self, client: Client, device_type: str | None) -> None:
        self._client = client
        self._samples: list[VramSample] = []
        self._stopped = threading.Event()
        self.absent = "the job ended between two readings"
        if device_type in (None, "cpu", "mps"):  # these report the machine's RAM in the same fields
            self.absent = "the host has no GPU memory of its own"
            return
        self._idle = client.patiently(lambda: client.get("/system_stats"))["devices"][0]
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        while not self._stopped.wait(_INTERVAL_S):
            with suppress(ServiceFailed):
                device = self._client.get("/system_stats")["devices"][0]
                self._samples.append(_sample(time.monotonic(), device))

    def stop(self) -> None:
        self._stopped.set()

    def during(self, job: FinishedJob, posted_at: float) -> Vram | None:
        """`posted_at` is on this machine's monotonic clock. Time in the queue is another job's."""
        if not (job.started_s and (seconds := job.seconds)):
            return None
        start = posted_at + job.started_s - (job.created_s or job.started_s)
        samples = [
            sample | {"at_s": round(sample["at_s"] - start, 2)}
            for sample in self._samples
            if start <= sample["at_s"] <= start + seconds
        ]
        if not samples:
            return None
        peak = max(sample["device_bytes"] for sample in samples)
        return Vram(
            device_peak_bytes=peak,
            torch_peak_bytes=max(sample["torch_bytes"] for sample in samples),
            idle_bytes=_sample(0, self._idle)["device_bytes"],
            capacity_bytes=self._idle["vram_total"],
            saturated=is_saturated(peak, self._idle["vram_total"]),
            samples_per_s=round(len(samples) / seconds, 2),
            samples=samples,
        )
