"""The morning table: a line for each scene and setting. Then its distances beside their floors, and a sweep's grid."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from screentest.experiment.scenes import spelt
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


def median_of(pairs: Sequence[PairResult], name: str) -> float | None:
    values = [value for pair in pairs if (value := getattr(pair.measurement, name, None)) is not None]
    if name == "psnr_db":  # absent for equal pictures, which are the closest of all
        values += [math.inf for pair in pairs if pair.measurement and pair.measurement.video_identical]
    return median(values) if values and math.isfinite(median(values)) else None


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

    def arms(self, name: str) -> tuple[float, float] | None:
        """The baseline's and the variant's. Means, so that a rare pop shows; medians for memory."""
        alike = (pair for pair in self.pairs if by_one_method(name, pair))
        both = ((values_of(pair.baseline).get(name), values_of(pair.variant).get(name)) for pair in alike)
        known = [(a, b) for a, b in both if a is not None and b is not None]
        if name == "votes.pops" and len(known) < len(self.pairs):
            return None  # the pairs that need no judging have no pops, so a part would flatter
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


_Cells = dict[tuple[tuple[str, str], ...], list[RenderResult]]
_ARM = ""  # the name of the factor that tells arms apart


def _words(setting: Iterable[tuple[str, str]]) -> list[str]:
    return [text.removeprefix("=") for text in spelt(setting)]


def _grid_cell(renders: Sequence[RenderResult]) -> str:
    clips = [render.measurement for render in renders if render.measurement]
    pops = [clip.popping.count for clip in clips if clip.popping.count is not None]
    parts = [
        f"{sum(map(_is_faulty, renders))} of {len(clips)}" * bool(clips),
        f"{fmean(pops):.1f} pops" if pops else "",
        ", ".join(sorted({fault.kind for clip in clips for fault in clip.faults} - {"no_audio"})),
        f"{len(renders) - len(clips)} without a clip" * (len(clips) < len(renders)),
    ]
    return "; ".join(filter(None, parts)) or ABSENT


def _cause(cells: _Cells) -> Iterator[str]:
    if not all(render.measurement for renders in cells.values() for render in renders):
        return
    bad = {setting for setting, renders in cells.items() if 2 * sum(map(_is_faulty, renders)) > len(renders)}
    common = set.intersection(*map(set, bad)) - set.intersection(*map(set, cells)) if bad else set()
    if common and bad == {setting for setting in cells if common <= set(setting)}:
        yield f"Most clips are affected with {' together with '.join(_words(sorted(common)))}, and in no other cell."


def _cells_of(variants: Sequence[RenderResult], baselines: Sequence[RenderResult]) -> _Cells:
    """The last factor is the table's columns: one that moves the baseline too, if there is one."""
    settings = [render.setting for render in variants]
    # A baseline is a corner of the table, or a row beside the variant's, or no part of it.
    corners = [r for r in baselines if r.setting.keys() == settings[0].keys() and r.setting not in settings]
    row = [] if corners else [r for r in baselines if r.setting]
    top = list((row or variants)[0].setting)[-1]
    cells: _Cells = defaultdict(list)
    for render in (*corners, *row, *variants):
        factors = sorted(render.setting.items(), key=lambda factor: factor[0] == top)
        cells[(*[(_ARM, render.plain_arm)] * bool(row), *factors)].append(render)
    return cells


def grids(results: Results) -> Iterator[tuple[str, Table]]:
    """For crossed factors: which of them brings a fault."""
    arms: dict[tuple[str, str], list[RenderResult]] = defaultdict(list)
    for render in results.renders:
        if render.setting and not render.is_control:
            arms[render.scene, render.plain_arm].append(render)
    for (scene, arm), variants in arms.items():
        cells = {} if arm == "baseline" else _cells_of(variants, arms.get((scene, "baseline"), []))
        sides, tops = dict.fromkeys(setting[:-1] for setting in cells), dict.fromkeys(setting[-1] for setting in cells)
        if len(sides) > 1 and len(tops) > 1:
            rows = [[" ".join(_words(s)), *(_grid_cell(cells.get((*s, top), [])) for top in tops)] for s in sides]
            notes = [*_cause(cells), "Each cell: the clips with a fault or a pop, and the mean of their pops."]
            yield f"{scene}, {arm}: by setting", Table(["Setting", *_words(tops)], rows, notes)
