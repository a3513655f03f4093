"""Peak memory since the last reading. A meter lives for one job."""

import threading
import time
from typing import Any

from .nvml import Nvml

_INTERVAL_S = 0.05  # at 0.02, the wake-ups alone took 0.8% of a core


class TorchMeter:
    """The allocator's own high-water marks, which miss no spike."""

    def __init__(self, cuda: Any, device: object) -> None:
        self._cuda, self._device = cuda, device
        cuda.reset_peak_memory_stats(device)

    def take(self) -> dict[str, int]:
        self._cuda.synchronize(self._device)  # or a node's last kernels would be timed as the next node's
        stats = self._cuda.memory_stats(self._device)
        self._cuda.reset_peak_memory_stats(self._device)
        return {
            name: max(stats[f"{kind}_bytes.all.peak"], stats[f"{kind}_bytes.all.current"])
            for name, kind in (("torch_peak_bytes", "allocated"), ("torch_reserved_bytes", "reserved"))
        }

    def close(self) -> dict[str, float]:
        return {}


class DeviceMeter:
    """The driver keeps no high-water mark for the device, so this is the highest of frequent readings."""

    def __init__(self, nvml: Nvml) -> None:
        self._nvml, self._began = nvml, time.perf_counter()
        self._idle = self._peak = nvml.used_bytes()
        self._readings = 0
        self._error: Exception | None = None
        self._lock, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._watch, name="screentest probe", daemon=True).start()

    def _watch(self) -> None:
        try:
            while not self._closed.wait(_INTERVAL_S):
                with self._lock:  # held while reading, so that no reading lands in the next node
                    self._peak = max(self._peak, self._nvml.used_bytes())
                    self._readings += 1
        except Exception as error:
            self._error = error

    def take(self) -> dict[str, int]:
        if self._error:
            raise self._error
        with self._lock:
            now = self._nvml.used_bytes()
            peak, self._peak = max(self._peak, now), now
        return {"device_peak_bytes": peak}

    def close(self) -> dict[str, float]:
        self._closed.set()
        return {
            "idle_bytes": self._idle,
            "capacity_bytes": self._nvml.capacity_bytes,
            "samples_per_s": round(self._readings / (time.perf_counter() - self._began), 2),
        }
