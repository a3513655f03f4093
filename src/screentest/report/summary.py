"""A report in brief, for the register."""

from collections.abc import Iterator
from datetime import datetime

from screentest.analysis.analysis import Analysis
from screentest.analysis.lines import Line
from screentest.analysis.marks import AMENDMENTS
from screentest.report import morning
from screentest.report.prose import hypothesis_of
from screentest.report.verdicts import harm_sentence
from screentest.store.branch_records import Summary
from screentest.store.records import Archive

_MAX_LINES = 4


def _headline(line: Line) -> str:
    figures = {
        "pairs": morning.pair_count(line),
        "sampling": line.speed_up("time.sampling_s"),
        "job": line.speed_up("time.total_s"),
        "pops": (pops := line.arms("popping.count")) and morning.arrow(pops, "{:.1f}"),
    }
    return f"{line.first.scene}, {line.first.arm}: " + ", ".join(f"{k} {text}" for k, text in figures.items() if text)


def _harms(analysis: Analysis) -> list[str]:
    """A variant that is a little shorter has only a mark to tell of it."""
    marks = (mark.text for judged in analysis.claims for mark in judged.marks if mark.kind == "harmed")
    return [*map(harm_sentence, analysis.harms)] or list(dict.fromkeys(marks))


def _figures(analysis: Analysis) -> Iterator[str]:
    yield from _harms(analysis)[:_MAX_LINES]
    if analysis.rehearsal:
        yield "rehearsal: no model ran"
    if analysis.breaches:
        yield f"gates failed: {len(analysis.breaches)}"
    if any(judged.has_mark(*AMENDMENTS) for judged in analysis.claims):
        yield "judged after a change: see the report"
    yield from map(_headline, analysis.lines[:_MAX_LINES])
    if len(analysis.lines) > _MAX_LINES:
        yield f"and {len(analysis.lines) - _MAX_LINES} more"


def summary_of(analysis: Analysis, archive: Archive) -> Summary:
    records = [render.record for render in analysis.renders if render.record]
    times = [
        analysis.planned_at,
        analysis.voted_at,
        *(datetime.fromisoformat(record.submitted_at) for record in records),
    ]
    return Summary(
        name=analysis.name,
        hypothesis=hypothesis_of(analysis.title if analysis.title != analysis.name else None, analysis.prose),
        as_of=max(filter(None, times), default=None),
        verdict=analysis.verdict,
        harm=next(iter(_harms(analysis)), None),
        figures=list(_figures(analysis)),
        gpu_s=round(sum(record.timing.total_s or 0 for record in records), 3),
        album_url=archive.album_url,
    )
