"""A report in brief, for the register."""

from datetime import datetime
from typing import Literal

from screentest.report import morning, tables
from screentest.report.prose import hypothesis_of
from screentest.report.results import Results
from screentest.store.records import Summary

_HEADLINES = {"Pairs": "pairs", "Pops a clip": "pops", "Sampling speed-up": "sampling", "Job speed-up": "job"}
_MAX_LINES = 4


def _figures(results: Results) -> list[str]:
    table, lines = morning.table(results), []
    for row in table.rows:
        cells = zip(table.headings, row, strict=True)
        figures = (f"{_HEADLINES[name]} {cell}" for name, cell in cells if name in _HEADLINES and cell != tables.ABSENT)
        lines.append(f"{row[0]}, {row[1]}: {', '.join(figures)}")
    more = [f"and {len(lines) - _MAX_LINES} more"] * (len(lines) > _MAX_LINES)
    gates = [f"gates failed: {len(results.failed_gates)}"] * bool(results.failed_gates)
    gates += ["judged after a change: see the report"] * any(judged.is_amended for judged in results.claims)
    return [*["rehearsal: no model ran"] * results.rehearsal, *gates, *lines[:_MAX_LINES], *more]


def _verdict(results: Results) -> Literal["confirmed", "refuted", "mixed", "undecided"] | None:
    found = {judged.judgement.verdict for judged in results.claims}
    if "refuted" in found:
        return "mixed" if "supported" in found else "refuted"
    return None if not found else "confirmed" if found == {"supported"} else "undecided"


def summary_of(results: Results) -> Summary:
    records = [render.record for render in results.renders if render.record]
    times = [results.planned_at, results.voted_at, *(datetime.fromisoformat(record.submitted_at) for record in records)]
    return Summary(
        name=results.name,
        hypothesis=hypothesis_of(results.title if results.title != results.name else None, results.prose),
        as_of=max(filter(None, times), default=None),
        verdict=_verdict(results),
        figures=_figures(results),
        gpu_s=round(sum(record.timing.total_s or 0 for record in records), 3),
        album_url=results.archive.album_url,
    )
