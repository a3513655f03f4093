"""What a render cost, as its record has it."""

from screentest.measure.meter import Figures, MeasuredRender, Meter
from screentest.measure.metric import Metric, Value
from screentest.measure.torch_peak import torch_peak_doubt

_NO_RECORD = "the clip has no record of its render"


class CostMeter(Meter[None]):
    name = "costs"
    metrics = (
        Metric("time.total_s", "job time", "s", is_ratio=True, kind="time", includes_loading=True),
        Metric("time.sampling_s", "sampling time", "s", is_ratio=True, kind="time", includes_loading=True),
        Metric("time.step_s", "step time", "s", is_ratio=True, kind="time"),
        Metric("vram.peak_gib", "peak VRAM in GiB", "GiB", kind="memory"),
        Metric("vram.torch_gib", "peak of torch's VRAM in GiB", "GiB", kind="memory"),
    )

    def of_render(self, render: MeasuredRender) -> Figures:
        if not (record := render.subject.record):
            return {metric.name: Value(absent=_NO_RECORD) for metric in self.metrics}
        timing, vram = record.timing, record.vram
        device = torch = Value(absent=record.vram_absent)
        if vram:
            # A full card says nothing about a saving, even by torch's exact peak: the host fits its work to the room.
            device = Value(vram.device_peak_bytes / 2**30, None, vram.device_method, not vram.saturated)
            torch = Value(vram.torch_peak_bytes / 2**30, None, vram.torch_method, not vram.saturated)
            if doubt := torch_peak_doubt(record.environment):
                torch = Value(absent=doubt)
        return {
            "time.total_s": Value(timing.total_s, timing.total_absent),
            "time.sampling_s": Value(timing.sampling_s, timing.sampling_absent, timing.sampling_method),
            "time.step_s": Value(timing.step_s, timing.sampling_absent or "the host told of too few steps"),
            "vram.peak_gib": device,
            "vram.torch_gib": torch,
        }
