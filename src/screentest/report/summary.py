"""A report in brief, for the register."""

from collections.abc import Iterator
from datetime import datetime

from screentest.analysis.analysis import Analysis
from screentest.analysis.lines import Line
from screentest.analysis.marks import AMENDMENTS
from screentest.experiment.graph import digest
from screentest.report import morning, search
from screentest.report.headline import headline
from screentest.report.prose import hypothesis_of
from screentest.report.verdicts import harm_sentence
from screentest.store.branch_records import Summary, claim_name
from screentest.store.records import Archive
from screentest.store.store import plan_id

_MAX_LINES = 4


def _refuted(analysis: Analysis) -> Iterator[str]:
    for judged in (each for each in analysis.claims if each.judgement.verdict == "refuted"):
        claim = judged.comparison.claim
        yield claim_name(claim.metric, claim.variant, claim.margin, judged.comparison.arm, claim.scene)


def _doubts(analysis: Analysis) -> Iterator[str]:
    if gates := dict.fromkeys(breach.gate for breach in analysis.breaches):
        yield f"Gates failed: {', '.join(gates)}."
    if lacking := len(analysis.failed_renders):
        yield f"{lacking} of {len(analysis.renders)} renders failed or are missing."
    yield from analysis.problems[:1]
    yield from analysis.doubts


def _line_figures(line: Line) -> str:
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
    if analysis.search:
        yield search.answer(analysis)
    yield from _harms(analysis)[:_MAX_LINES]
    if analysis.rehearsal:
        yield "rehearsal: no model ran"
    if analysis.breaches:
        yield f"gates failed: {len(analysis.breaches)}"
    if any(judged.has_mark(*AMENDMENTS) for judged in analysis.claims):
        yield "judged after a change: see the report"
    lines = [line for line in analysis.lines if line.first not in analysis.rejected]
    yield from map(_line_figures, lines[:_MAX_LINES])
    if len(lines) > _MAX_LINES:
        yield f"and {len(lines) - _MAX_LINES} more"


def summary_of(analysis: Analysis, archive: Archive) -> Summary:
    records = [render.record for render in analysis.renders if render.record]
    times = [
        analysis.planned_at,
        analysis.voted_at,
        *(datetime.fromisoformat(record.submitted_at) for record in records),
    ]
    keys = {render: render.key or render.stem for render in (*analysis.renders, *analysis.skipped)}
    finished = sorted(key for render, key in keys.items() if render.state in ("done", "rejected", "out_of_memory"))
    mark_kinds: set[str] = {mark.kind for judged in analysis.claims for mark in judged.marks}
    lead = headline(analysis)
    return Summary(
        name=analysis.name,
        hypothesis=hypothesis_of(analysis.title if analysis.title != analysis.name else None, analysis.prose),
        as_of=max(filter(None, times), default=None),
        verdict=analysis.verdict,
        sentence=lead.sentence,
        short=lead.short,
        tone=lead.tone,
        prose=analysis.prose,
        answer=search.answer(analysis) if analysis.search else None,
        harm=next(iter(_harms(analysis)), None),
        figures=list(_figures(analysis)),
        gpu_s=round(sum(record.timing.total_s or 0 for record in records), 3),
        album_url=archive.album_url,
        doubts=list(_doubts(analysis)),
        refuted=list(_refuted(analysis)),
        recalled_entries=len(analysis.history) if "refuted_before" in mark_kinds else 0,
        design=digest([repr(analysis.settings), analysis.prose, sorted(keys.values())])[:16],
        planned=plan_id(render.key for render in keys if render.key),
        commit=analysis.commit,
        planned_at=analysis.planned_at,
        voted_at=analysis.voted_at,
        finished=len(finished),
        finished_keys=finished,
    )
