"""Each metric's value for a render, and its difference within a pair."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from screentest.report.results import PairResult, RenderResult
from screentest.verdict.metrics import CAPTURED, FAULTS, metric_named


def number_in(text: str) -> float | None:
    """The first: 13 in `13/27`."""
    found = re.search(r"-?[0-9]{1,15}(\.[0-9]+)?(e[-+]?[0-9]{1,2})?", text)
    return float(found[0]) if found else None


@lru_cache(1024)
def values_of(render: RenderResult) -> Mapping[str, float | None]:
    """Of the metrics that each clip has by itself. Cached, so ask only once it is measured and its votes counted."""
    timing = render.timing
    values = {"time.total_s": timing.total_s, "time.sampling_s": timing.sampling_s, "time.step_s": timing.step_s}
    if vram := render.vram:
        values |= {"vram.peak_gib": vram.device_peak_bytes / 2**30, "vram.torch_gib": vram.torch_peak_bytes / 2**30}
    if clip := render.measurement:
        values |= {"popping.count": clip.popping.count, "popping.severity": clip.popping.severity}
        values |= {kind: clip.share_of(kind) for kind in FAULTS}
        values |= {f"look.{name}": getattr(clip.look, name) for name in ("lightness", "contrast", "sharpness")}
    if render.adherence and render.adherence.share is not None:
        values |= {"adherence.share": render.adherence.share, "adherence.changes": len(render.adherence.changes)}
    values["votes.pops"] = render.confirmed_pops
    return values | {CAPTURED + name: number_in(text) for name, text in render.captured.items()}


def methods_of(render: RenderResult) -> dict[str, str]:
    """Of the metrics that there is more than one way to measure."""
    methods: dict[str, str] = {}
    if render.timing.sampling_s is not None:
        methods["time.sampling_s"] = render.timing.sampling_method
    if vram := render.vram:
        methods |= {"vram.peak_gib": vram.device_method, "vram.torch_gib": vram.torch_method}
    return methods


def by_one_method(name: str, pair: PairResult) -> bool:
    return methods_of(pair.baseline).get(name) == methods_of(pair.variant).get(name)


def of_pair(name: str, pair: PairResult) -> float | None:
    """For a metric that only a pair has."""
    return pair.preference if name == "votes.preference" else getattr(pair.measurement, name, None)


def difference(name: str, pair: PairResult) -> float | None:
    """The variant's against the baseline's."""
    metric = metric_named(name)
    if metric.of_twins is not None:
        value = of_pair(name, pair)
        return None if value is None else round(value - metric.of_twins, 9)
    renders = pair.baseline, pair.variant
    ours, theirs = (values_of(render).get(name) for render in renders)
    if ours is None or theirs is None or not by_one_method(name, pair):
        return None
    if name.startswith("vram.") and any(render.vram and render.vram.saturated for render in renders):
        # A full card says nothing about a saving, even by torch's exact peak: the host fits its work to the room left.
        return None
    if metric.is_ratio:
        return math.log(theirs / ours) if ours > 0 and theirs > 0 else None
    return round(theirs - ours, 9)  # so that a difference of just the margin is not tipped by rounding


def fit_to_time(name: str, pairs: Sequence[PairResult]) -> list[PairResult]:
    """Warm pairs that had the host to themselves, or failing that cold ones. A step's time leaves loading out."""
    alone = [p for p in pairs if not (p.baseline.timing.shared or p.variant.timing.shared)]
    timed = [pair for pair in alone if difference(name, pair) is not None]
    if name == "time.step_s":
        return timed
    warm, cold = (
        [p for p in timed if p.baseline.timing.cold == p.variant.timing.cold == is_cold] for is_cold in (0, 1)
    )
    return warm or cold
