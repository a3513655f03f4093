"""The morning table: a line for each scene and setting. Then its distances beside their floors, and a sweep's grid."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median

from screentest.report.results import PairResult, RenderResult, Results
from screentest.report.tables import ABSENT, Table, absences, shown
from screentest.report.values import by_one_method, difference, fit_to_time, number_in, values_of
from screentest.verdict.statistics import interval

SPEED_UPS = {"time.step_s": "Step", "time.sampling_s": "Sampling", "time.total_s": "Job"}
DISTANCES = {
    "psnr_db": ("PSNR", "{:.1f} dB"),
    "ssim": ("SSIM", "{:.3f}"),
    "mean_abs_diff": ("Mean difference", "{:.2f}"),
    "pct_over_8": ("Pixels off by over 8", "{:.1f}%"),
    "audio_rms_ratio": ("Audio RMS ratio", "{:.3f}"),
    "spectral_distance_db": ("Spectral distance", "{:.1f} dB"),
}


def median_of(pairs: Iterable[PairResult], name: str) -> float | None:
    values = [value for pair in pairs if (value := getattr(pair.measurement, name, None)) is not None]
    return median(values) if values else None


@dataclass(frozen=True)
class SpeedUp:
    ratio: float
    low: float | None
    high: float | None
    n: int
    cold: bool

    def __str__(self) -> str:
        span = "" if self.low is None else f"{self.low:.2f}–{self.high:.2f}, "
        return f"{self.ratio:.2f}× ({span}n={self.n}{', cold' * self.cold})"


@dataclass
class Line:
    """One variant of one scene, over its seeds."""

    renders: list[RenderResult]
    pairs: list[PairResult]
    """Those that are done."""
    repeats: list[PairResult]
    spreads: list[PairResult]

    @property
    def first(self) -> RenderResult:
        return self.renders[0]

    @cached_property
    def _values(self) -> list[tuple[dict[str, float | None], dict[str, float | None]]]:
        return [(values_of(pair.baseline), values_of(pair.variant)) for pair in self.pairs]

    def arms(self, name: str) -> tuple[float, float] | None:
        """The baseline's and the variant's. Means, so that a rare pop shows; medians for memory."""
        known = [
            (a, b)
            for pair, (ours, theirs) in zip(self.pairs, self._values, strict=True)
            if (a := ours.get(name)) is not None and (b := theirs.get(name)) is not None and by_one_method(name, pair)
        ]
        centre = median if name.startswith("vram.") else fmean
        return (centre([a for a, _ in known]), centre([b for _, b in known])) if known else None

    def speed_up(self, name: str) -> SpeedUp | None:
        if not (fit := fit_to_time(name, self.pairs)):
            return None
        gains = [-(difference(name, pair) or 0) for pair in fit]
        low, high = (math.exp(end) if math.isfinite(end) else None for end in interval(gains))
        return SpeedUp(
            math.exp(median(gains)), low, high, len(fit), name != "time.step_s" and fit[0].variant.timing.cold
        )

    @property
    def votes(self) -> tuple[int, int, int] | None:
        """Pairs in which the variant was preferred, neither was, and the baseline was."""
        cast = [pair.preference for pair in self.pairs if pair.preference is not None]
        return (sum(v > 0 for v in cast), cast.count(0), sum(v < 0 for v in cast)) if cast else None

    def captured(self, name: str) -> str | None:
        texts = {pair.variant.captured[name] for pair in self.pairs if name in pair.variant.captured}
        ordered = sorted(texts, key=lambda text: (number_in(text) or 0, text))
        return " to ".join(dict.fromkeys(ordered[:1] + ordered[-1:])) or None


def lines_of(results: Results) -> list[Line]:
    lines: dict[tuple[str, str], Line] = {}
    for render in results.renders:
        if render.plain_arm != "baseline" and not render.is_control:
            lines.setdefault((render.scene, render.arm), Line([], [], [], [])).renders.append(render)
    for pair in results.pairs:
        if pair.is_done:
            lines[pair.variant.scene, pair.variant.arm].pairs.append(pair)
    for line in lines.values():
        baselines = {(pair.baseline.scene, pair.baseline.arm) for pair in line.pairs}
        line.repeats, line.spreads = (
            [pair for pair in floors if pair.is_done and (pair.baseline.scene, pair.baseline.arm) in baselines]
            for floors in (results.repeats, results.spreads)
        )
    return list(lines.values())


def _arrow(arms: tuple[float, float] | None, pattern: str) -> str:
    return " → ".join(map(pattern.format, arms)) if arms else ABSENT


def _cells(line: Line, captures: Iterable[str]) -> dict[str, str]:
    identical = sum(pair.measurement.identical for pair in line.pairs if pair.measurement)
    saturated = any(r.vram and r.vram.saturated for pair in line.pairs for r in (pair.baseline, pair.variant))
    return {
        "Scene": line.first.scene,
        "Arm": line.first.arm,
        "Pairs": f"{len(line.pairs)} of {len(line.renders)}" + f", {identical} identical" * bool(identical),
        **{f"{words} speed-up": str(line.speed_up(name) or ABSENT) for name, words in SPEED_UPS.items()},
        "Peak VRAM": _arrow(line.arms("vram.peak_gib"), "{:.2f} GiB") + " (saturated)" * saturated,
        "Audio RMS ratio": shown(median_of(line.pairs, "audio_rms_ratio"), "{:.3f}"),
        "Pops a clip": _arrow(line.arms("popping.count"), "{:.1f}"),
        "Confirmed pops": _arrow(line.arms("votes.pops"), "{:.1f}"),
        "Adherence": _arrow(line.arms("adherence.share"), "{:.0%}"),
        "Votes": "{} better, {} same, {} worse".format(*line.votes) if line.votes else ABSENT,
        **{f"Host: {name}": line.captured(name) or ABSENT for name in captures},
    }


def table(results: Results) -> Table:
    rows = [_cells(line, results.captures) for line in lines_of(results)]
    notes = ["Arrows go from baseline to variant. Pops and adherence are means over seeds; the rest are medians."]
    if any(render.record for render in results.renders):
        notes.append(
            "From five pairs on, a speed-up has its 90% interval. It leaves out pairs that shared the host, or of "
            "which one render was cold: see --warm-up."
        )
    counted = [render for render in results.renders if render.adherence]
    notes += absences(counted, "Adherence", lambda render: render.adherence.absent if render.adherence else None)
    return Table(list(rows[0]) if rows else [], [list(row.values()) for row in rows], notes).without_empty_columns()


def _distance_row(words: Sequence[str], pairs: Sequence[PairResult]) -> list[str]:
    measured = [pair.measurement for pair in pairs if pair.measurement]
    readings = ", ".join(dict.fromkeys(each.reading for each in measured if each.reading))
    cells = (shown(median_of(pairs, name), pattern) for name, (_, pattern) in DISTANCES.items())
    return [*words, str(len(measured)), readings or ABSENT, *cells]


def _floor_rows(line: Line) -> list[list[str]]:
    floors = {"floor, the same seed again": line.repeats, "floor, another seed": line.spreads}
    return [_distance_row([line.first.scene, words], pairs) for words, pairs in floors.items() if pairs]


def floors(line: Line) -> list[str]:
    """In words, to stand beside a single pair's distances."""
    names = [words for words, _ in DISTANCES.values()]
    figures = ((words, zip(names, cells, strict=True)) for _, words, _, _, *cells in _floor_rows(line))
    texts = ((words, ", ".join(f"{name} {cell}" for name, cell in cells if cell != ABSENT)) for words, cells in figures)
    return [f"{words.capitalize()}: {text}." for words, text in texts]


def distances(results: Results) -> Table:
    by_baseline: dict[tuple[str, str], list[Line]] = defaultdict(list)
    for line in (line for line in lines_of(results) if line.pairs):
        by_baseline[line.first.scene, line.pairs[0].baseline.arm].append(line)
    rows = []
    for lines in by_baseline.values():
        rows += [_distance_row([line.first.scene, line.first.arm], line.pairs) for line in lines] + _floor_rows(
            lines[0]
        )
    alone = [pair for pair in results.repeats if (pair.baseline.scene, pair.baseline.arm) not in by_baseline]
    for pair in (*alone, *results.replays):
        rows.append(_distance_row([pair.variant.scene, f"{pair.variant.arm} against {pair.baseline.arm}"], [pair]))
    notes = [
        "Medians. A distance says how far two clips are apart, not which is better; a floor, how far two baselines are."
    ]
    if not results.repeats and any(render.record for render in results.renders):
        notes[0] += " For the same seed's floor, set controls: {repeat: 1}."
    headings = ["Scene", "Against the baseline", "n", "Video", *(words for words, _ in DISTANCES.values())]
    return Table(headings, rows, notes).without_empty_columns()


def _is_faulty(render: RenderResult) -> bool:
    clip = render.measurement
    return bool(clip and (clip.popping.count or any(fault.kind != "no_audio" for fault in clip.faults)))


def _grid_cell(renders: Sequence[RenderResult]) -> str:
    clips = [render.measurement for render in renders if render.measurement]
    kinds = ", ".join(sorted({fault.kind for clip in clips for fault in clip.faults} - {"no_audio"}))
    pops = fmean(clip.popping.count or 0 for clip in clips)
    return f"{sum(map(_is_faulty, renders))} of {len(clips)}; {pops:.1f} pops" + f"; {kinds}" * bool(kinds)


def _cause(cells: dict[tuple[tuple[str, str], ...], list[RenderResult]]) -> Iterator[str]:
    bad = {setting for setting, renders in cells.items() if 2 * sum(map(_is_faulty, renders)) > len(renders)}
    common = sorted(set.intersection(*map(set, bad))) if bad else []
    if common and bad == {setting for setting in cells if set(common) <= set(setting)}:
        yield f"Most clips are affected with {' together with '.join(map('='.join, common))}, and in no other cell."


def grids(results: Results) -> Iterator[tuple[str, Table]]:
    """For crossed factors: which of them brings a fault."""
    found: dict[tuple[str, str], dict[tuple[tuple[str, str], ...], list[RenderResult]]] = defaultdict(dict)
    crossed = [
        r for r in results.renders if len(r.setting) > 1 and r.measurement and r.state == "done" and not r.is_control
    ]
    for scene, arm, factors in dict.fromkeys(
        (r.scene, r.plain_arm, tuple(r.setting)) for r in crossed if r.plain_arm != "baseline"
    ):
        for render in crossed:
            if render.scene == scene and render.plain_arm in (arm, "baseline") and tuple(render.setting) == factors:
                found[scene, arm].setdefault(tuple(render.setting.items()), []).append(render)
    for (scene, arm), cells in found.items():
        sides, tops = dict.fromkeys(setting[:-1] for setting in cells), dict.fromkeys(setting[-1] for setting in cells)
        rows = [
            [
                " ".join(map("=".join, side)),
                *(_grid_cell(c) if (c := cells.get((*side, top))) else ABSENT for top in tops),
            ]
            for side in sides
        ]
        notes = [*_cause(cells), "Each cell: the clips with a fault or a pop, and the mean of their pops."]
        yield f"{scene}, {arm}: by setting", Table(["Setting", *map("=".join, tops)], rows, notes)
