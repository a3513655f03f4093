"""The morning table: a line for each scene and setting. Then its named metrics, and its distances."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from screentest.analysis.analysis import Analysis
from screentest.analysis.lines import Line, median_of
from screentest.analysis.records import PairResult, RenderResult
from screentest.measure.metric import Metric
from screentest.report.tables import ABSENT, Table, absences, shown, worst_of
from screentest.report.verdicts import SKIPS

_Group = tuple[Sequence[str], Sequence[PairResult]]
SPEED_UPS = {"time.step_s": "Step", "time.sampling_s": "Sampling", "time.total_s": "Job"}
DISTANCES = {
    "psnr_db": ("PSNR", "{:.1f} dB"),
    "ssim": ("SSIM", "{:.3f}"),
    "mean_abs_diff": ("Mean difference", "{:.2f}"),
    "pct_over_8": ("Pixels off by over 8", "{:.1f}%"),
    "audio_rms_ratio": ("Audio RMS ratio", "{:.3f}"),
    "spectral_distance_db": ("Spectral distance", "{:.1f} dB"),
}


def arrow(arms: tuple[float, float] | None, pattern: str) -> str:
    return " → ".join(map(pattern.format, arms)) if arms else ABSENT


def pair_count(line: Line) -> str:
    identical = sum(pair.measurement.identical for pair in line.pairs if pair.measurement)
    counts = {"identical": identical, "collapsed": len(line.collapsed), "skipped": len(line.skipped)}
    parts = (f", {count} {what}" for what, count in counts.items() if count)
    return f"{len(line.pairs)} of {len(line.renders) + len(line.skipped)}{''.join(parts)}"


def _with_count(figure: str, line: Line, name: str) -> str:
    """A figure that rests on fewer pairs than its line has says on how many."""
    count = line.count(name)
    return f"{figure} (n={count})" if figure != ABSENT and count < len(line.pairs) else figure


def _arms(line: Line, name: str, pattern: str) -> str:
    return _with_count(arrow(line.arms(name), pattern), line, name)


def _harm(line: Line) -> str:
    if (score := median_of(line.pairs, "harm")) is None:
        return ABSENT
    return _with_count(f"{score:.2f}", line, "harm") + (
        "" if (spread := seed_spread(line)) is None else f" (seeds: {spread:.2f})"
    )


def seed_spread(line: Line) -> float | None:
    return median_of(line.spreads, "harm")


def _cells(line: Line, captures: Iterable[str]) -> dict[str, str]:
    loudness = median_of(line.pairs, "audio_rms_ratio")
    saturated = any(r.vram and r.vram.saturated for pair in line.pairs for r in (pair.baseline, pair.variant))
    return {
        "Scene": line.first.scene,
        "Arm": line.first.arm,
        "Pairs": pair_count(line),
        "Stopped since": SKIPS[line.stopped_for] if line.stopped_for else "",
        "Harm": _harm(line),
        **{f"{words} speed-up": str(line.speed_up(name) or ABSENT) for name, words in SPEED_UPS.items()},
        "Peak VRAM": _arms(line, "vram.peak_gib", "{:.2f} GiB") + (" (saturated)" if saturated else ""),
        "Audio RMS ratio": _with_count(shown(loudness, "{:.3f}"), line, "audio_rms_ratio"),
        "Pops a clip": _arms(line, "popping.count", "{:.1f}"),
        "Confirmed pops": _arms(line, "votes.pops", "{:.1f}"),
        "Adherence": _arms(line, "adherence.share", "{:.0%}"),
        "Votes": "{} better, {} same, {} worse".format(*line.votes) if line.votes else ABSENT,
        **{f"Host: {name}": line.captured(name) or ABSENT for name in captures},
    }


def _subject(line: Line) -> PairResult | RenderResult:
    return worst_of(line.pairs) or line.first


def table(analysis: Analysis) -> Table:
    rows = [_cells(line, analysis.captures) for line in analysis.lines]
    notes = ["Arrows go from baseline to variant. Pops and adherence are means over seeds; the rest are medians."]
    if any(line.spreads for line in analysis.lines):
        notes.append("A harm of 1 is harmed. Beside it is the score of one baseline seed against another.")
    if any(render.record for render in analysis.renders):
        notes.append(
            "From five pairs on, a speed-up has its 90% interval. It leaves out pairs that shared the host, or of "
            "which one render was cold or collapsed."
        )
    notes += absences("Adherence", [render.adherence.absent for render in analysis.renders if render.adherence])
    cells, subjects = [list(row.values()) for row in rows], list(map(_subject, analysis.lines))
    return Table(list(rows[0]) if rows else [], cells, notes, subjects).without_empty_columns()


def _metric_cells(line: Line, metric: Metric) -> list[str]:
    pattern, known = "{:.4g}", line.count(metric.name)
    if metric.is_of_pair:
        centre = median_of(line.pairs, metric.name)
        return [str(known), "infinite" if known and centre is None else shown(centre, pattern)]
    ruin = " (collapsed)" if metric.is_cost and line.collapsed else ""
    return [str(known), arrow(line.arms(metric.name), pattern) + ruin]


def named_metrics(analysis: Analysis) -> Table:
    rows = [
        [metric.name, line.first.scene, line.first.arm, *_metric_cells(line, metric), metric.unit]
        for metric in analysis.named_metrics
        for line in analysis.lines
    ]
    notes = ["These are claimed, gated or the lab's own. Costs and a pair's metrics are medians; the rest are means."]
    clips = [render.values for render in analysis.renders if render.measurement]
    for metric in analysis.named_metrics:
        every = [pair.values for pair in analysis.pairs] if metric.is_of_pair else clips
        notes += absences(metric.name, [values[metric.name].absent for values in every])
    subjects = list(map(_subject, analysis.lines)) * len(analysis.named_metrics)
    return Table(["Metric", "Scene", "Arm", "n", "Value", "Unit"], rows, notes, subjects).without_empty_columns()


def _distance_row(words: Sequence[str], pairs: Sequence[PairResult]) -> list[str]:
    measured = [pair.measurement for pair in pairs if pair.measurement]
    readings = ", ".join(dict.fromkeys(each.reading for each in measured if each.reading))
    counts = {name: sum(pair.values[name].number is not None for pair in pairs) for name in DISTANCES}
    most, cells = max(counts.values()), []
    for name, (_, pattern) in DISTANCES.items():
        cell = shown(median_of(pairs, name), pattern)
        cells.append(f"{cell} (n={counts[name]})" if cell != ABSENT and counts[name] < most else cell)
    return [*words, str(most), readings or ABSENT, *cells]


def _floor_groups(line: Line) -> list[_Group]:
    floors = {"floor, the same seed again": line.repeats, "floor, another seed": line.spreads}
    return [([line.first.scene, words], pairs) for words, pairs in floors.items() if pairs]


def floors(line: Line) -> list[str]:
    """Puts them in words, to stand beside a single pair's distances."""
    names = [words for words, _ in DISTANCES.values()]
    rows = (_distance_row(*group) for group in _floor_groups(line))
    figures = ((words, zip(names, cells, strict=True)) for _, words, _, _, *cells in rows)
    texts = ((words, ", ".join(f"{name} {cell}" for name, cell in cells if cell != ABSENT)) for words, cells in figures)
    return [f"{words.capitalize()}: {text}." for words, text in texts]


def distances(analysis: Analysis) -> Table:
    by_baseline: dict[tuple[str, str], list[Line]] = defaultdict(list)
    for line in (line for line in analysis.lines if line.pairs):
        by_baseline[line.first.scene, line.pairs[0].baseline.arm].append(line)
    groups: list[_Group] = []
    for lines in by_baseline.values():
        groups += [([line.first.scene, line.first.arm], line.pairs) for line in lines] + _floor_groups(lines[0])
    alone = [pair for pair in analysis.repeats if (pair.baseline.scene, pair.baseline.arm) not in by_baseline]
    for pair in (*alone, *analysis.replays):
        groups.append(([pair.variant.scene, f"{pair.variant.arm} against {pair.baseline.arm}"], [pair]))
    notes = [
        "Medians. A distance says how far two clips are apart, not which is better; a floor, how far two baselines are."
    ]
    if not analysis.repeats and any(render.record for render in analysis.renders):
        notes[0] += " For the same seed's floor, set controls: {repeat: 1}."
    headings = ["Scene", "Against the baseline", "n", "Video", *(words for words, _ in DISTANCES.values())]
    rows, subjects = [_distance_row(*group) for group in groups], [pairs[0].variant for _, pairs in groups]
    return Table(headings, rows, notes, subjects).without_empty_columns()
