"""Line charts as small SVG files, which need no script and show in Markdown too."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from screentest.analysis.depth import Depth
from screentest.analysis.records import RenderResult
from screentest.measure.measurement import PairMeasurement
from screentest.store.files import safe_name

Points = Sequence[tuple[float, float | None]]
WIDTH, HEIGHT = 360, 150
LEFT, RIGHT, TOP, BOTTOM = 46, 350, 26, 126


def round_ticks(values: Sequence[float]) -> list[float]:
    """Returns round numbers that span the values."""
    low, high = min(values), max(values)
    rough = (max(high - low, abs(high) / 100, 1e-3) if low or high else 3) / 3
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first, last = math.floor(low / step), math.ceil(high / step)
    return [round(n * step, 6) for n in range(first, max(last, first + 1) + 1)]


class Axis:
    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        self.values, self._start, self._end = round_ticks(values), start, end
        self.ticks = [(self.at(value), f"{value:g}") for value in self.values]

    def at(self, value: float) -> float:
        share = (value - self.values[0]) / (self.values[-1] - self.values[0])
        return round(self._start + share * (self._end - self._start), 1)


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    x_unit: str
    series: Mapping[str, Points]
    """They are by role: baseline, variant or pair; presence or content."""

    @property
    def x_max(self) -> float:
        return max(x for points in self.series.values() for x, _ in points) or 1

    @property
    def y_ticks(self) -> list[float]:
        return round_ticks([y for points in self.series.values() for _, y in points if y is not None])

    def y_of(self, value: float, ticks: Sequence[float]) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    def path(self, points: Points) -> str:
        """The line breaks where a value is absent."""
        ticks, x_max, steps, is_drawing = self.y_ticks, self.x_max, [], False
        for x, y in points:
            if y is not None:
                at = f"{LEFT + (RIGHT - LEFT) * x / x_max:.1f} {self.y_of(y, ticks)}"
                steps.append(f"L{at}" if is_drawing else f"M{at}h0")
            is_drawing = y is not None
        return "".join(steps)


def charts_of(renders: Sequence[RenderResult], pair: PairMeasurement | None) -> list[Chart]:
    """`renders` are a baseline and its variant, or one render alone."""
    charts = []
    if pair:
        frames = pair.per_frame
        figures: list[tuple[str, str, Sequence[float | None]]] = [
            ("ssim", "SSIM", frames.ssim),
            ("psnr", "PSNR, dB", frames.psnr_db),
            ("difference", "Mean difference, of 255", frames.mean_abs_diff),
        ]
        charts = [Chart(name, title, "frame", {"pair": list(enumerate(values))}) for name, title, values in figures]
    arms = dict(zip(("baseline", "variant"), renders, strict=False)) if pair else {"pair": renders[0]}
    sounds = {role: r.measurement.audio for role, r in arms.items() if r.measurement and r.measurement.audio}
    loudness = {role: [((n + 1) / 10, v) for n, v in enumerate(sound.momentary_lufs)] for role, sound in sounds.items()}
    samples = {role: render.vram.samples for role, render in arms.items() if render.vram}
    vram = {role: [(s["at_s"], s["device_bytes"] / 2**30) for s in each] for role, each in samples.items()}
    charts += [
        Chart("loudness", "Loudness, LUFS", "seconds", loudness),
        Chart("vram", "VRAM, GiB", "seconds of the job", vram),
    ]
    return [chart for chart in charts if any(y is not None for points in chart.series.values() for _, y in points)]


def depth_charts(depths: Sequence[Depth]) -> list[Chart]:
    found: dict[tuple[str, str, int], dict[str, list[tuple[float, float | None]]]] = {}
    for each in depths:
        points = found.setdefault((each.scene, each.segment, each.step), {}).setdefault(each.effect, [])
        points.append((each.block, 100 * each.share))
    return [
        Chart(
            f"depth_{safe_name(scene)}_{safe_name(segment)}_{step}",
            f"{segment}, step {step}, %",
            f"block, in {scene}",
            series,
        )
        for (scene, segment, step), series in found.items()
    ]
