"""What Immich says above an album and beside a clip. It shows six lines of either, so those hold what matters."""

from collections.abc import Iterator, Sequence
from textwrap import shorten

from screentest.analysis.analysis import Analysis
from screentest.analysis.lines import Line, median_of
from screentest.analysis.records import PairResult, RenderResult
from screentest.archive.album import AlbumWanted
from screentest.archive.items import storable
from screentest.experiment.diff import Change
from screentest.measure.harm import KINDS
from screentest.report import morning, tables, verdicts
from screentest.report.headline import headline
from screentest.report.prose import without_title

_MAX_PROSE_CHARACTERS = 4000
_ALBUM_LINE, _CLIP_LINE = 150, 38  # characters, in a window 1344 px wide
_MOST_POPS = 6


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _one_line(parts: Sequence[str], joint: str, length: int) -> str:
    """What does not fit is counted, so that it is known to be there."""
    shown = 1
    while shown < len(parts) and len(joint.join(parts[: shown + 1])) <= length:
        shown += 1
    return _cut(joint.join(parts[:shown]), length) + (f" (+{len(parts) - shown} more)" if parts[shown:] else "")


def _change_words(change: Change) -> str:
    if change.kind == "changed":
        return f"{change.input} {shorten(str(change.after), _CLIP_LINE, placeholder='…')}"
    if change.kind == "added":
        values = ", ".join(f"{name} {value}" for name, value in (change.after or {}).items())
        return f"{values} ({change.class_type})" if values else change.class_type
    return f"no {change.class_type}" if change.kind == "removed" else f"{change.input} rewired"


def _setting(analysis: Analysis, render: RenderResult) -> str:
    changes = [each for each in analysis.changes.get((render.scene, render.arm), ()) if each.reaches_output]
    told = [each for each in changes if each.kind != "rewired"] or changes  # a new node rewires its neighbours
    if render.setting or not told:  # a sweep's arm is named by its setting
        return render.arm
    return f"{render.arm}, {_one_line([_change_words(each) for each in told], '; ', _CLIP_LINE * 3 // 2)}"


def _seconds(render: RenderResult) -> str:
    total = render.timing.total_s
    return "not timed" if total is None else f"{total:.{1 if total < 100 else 0}f} s" + " cold" * render.timing.cold


def _pops(render: RenderResult) -> str:
    clip = render.measurement
    if not clip or clip.popping.count is None:
        return "not measured"
    times = list(dict.fromkeys(f"{frame / clip.fps:.1f}" for frame in sorted(p.frame for p in clip.popping.events)))
    more = " and later" if times[_MOST_POPS:] else ""
    return f"{clip.popping.count}, at {', '.join(times[:_MOST_POPS])} s{more}" if times else "none found"


def _harm(pair: PairResult) -> str:
    if not pair.measurement or pair.values["harm"].number is None:
        return "not measured"
    kinds = ", ".join(KINDS.get(sign.kind, sign.kind) for sign in pair.measurement.harm.findings)
    return f"{pair.harm_score:.2f}, " + (f"flagged for {kinds}" if pair.harm_score >= 1 else "where 1 is harmed")


def _failed_gates(analysis: Analysis, render: RenderResult) -> list[str]:
    breaches = (*analysis.breaches, *analysis.excused)
    return list(dict.fromkeys(breach.gate for breach in breaches if breach.subject is render))


def is_flagged(analysis: Analysis, render: RenderResult, pair: PairResult | None) -> bool:
    return bool(_failed_gates(analysis, render) or (pair and pair.measurement and pair.harm_score >= 1))


def clip_lead(analysis: Analysis, render: RenderResult, pair: PairResult | None, beside: bool) -> dict[str, str | None]:
    """`pair` is the one of which it is the variant. With `beside`, the clip shows its baseline too."""
    return {
        "setting": _setting(analysis, render),
        "took": _seconds(render) + (f", baseline {_seconds(pair.baseline)}" if pair and pair.is_done else ""),
        "failed gates": ", ".join(_failed_gates(analysis, render)) or None,
        "harm": _harm(pair) if pair else None,
        "pops": _pops(render),
        "baseline's pops": _pops(pair.baseline) if pair and beside else None,
    }


def _pops_line(lines: Sequence[Line]) -> str:
    counted = [(line, arms) for line in lines if (arms := line.arms("popping.count"))]
    if not counted:
        return "Pops were not compared."
    worst_first = sorted((each for each in counted if any(each[1])), key=lambda each: each[1][0] - each[1][1])
    parts = [
        f"{morning.arrow(arms, '{:.1f}')} with {line.first.arm} in {line.first.scene}" for line, arms in worst_first
    ]
    return f"Pops a clip: {_one_line(parts, '; ', _ALBUM_LINE - 25)}." if parts else "No pops were found."


def _flagged_in(pairs: Sequence[PairResult]) -> str:
    flagged, worst = sum(pair.harm_score >= 1 for pair in pairs), max(pair.harm_score for pair in pairs)
    return f"{flagged} of {len(pairs)} pairs flagged, and the worst scores {worst:.2f}"


def _harm_and_pops(analysis: Analysis) -> Iterator[str]:
    """The settings that a search turned down are told apart, or their harm would seem to be its choice's."""
    pairs = [pair for pair in analysis.pairs if pair.measurement]
    choice = analysis.search and analysis.search.choice
    chosen = [pair for pair in pairs if choice and pair.variant.arm == choice.arm]
    if analysis.harms:
        yield _one_line(list(map(verdicts.harm_sentence, analysis.harms)), " ", _ALBUM_LINE - 10)
    elif chosen and (others := [pair for pair in pairs if pair not in chosen]):
        yield f"Harm at that setting: {_flagged_in(chosen)}, where 1 is harmed. At the others: {_flagged_in(others)}."
    elif pairs:
        yield f"Harm: {_flagged_in(pairs)}, where 1 is harmed."
    if analysis.pairs:
        yield _pops_line(analysis.lines)


def _details(analysis: Analysis) -> Iterator[str]:
    yield analysis.title
    yield from analysis.failed_gates[:10]
    yield from (f"{verdicts.harm_sentence(harm)} {verdicts.harm_details(harm)}" for harm in analysis.harms)
    yield from (*analysis.objections, *analysis.refuted_before)
    for judged in analysis.claims:
        yield " ".join([verdicts.sentence(judged), *(mark.text for mark in judged.marks)])
    summary = morning.table(analysis)
    for (scene, arm, *cells), line in zip(summary.rows, analysis.lines, strict=True):
        ssim = tables.shown(median_of(line.pairs, "ssim"), "{:.3f}")
        named = [*zip(summary.headings[2:], cells, strict=True), ("SSIM", ssim)]
        figures = (f"{name} {cell}" for name, cell in named if cell not in ("", tables.ABSENT))
        yield f"{scene}, {arm}: " + " · ".join(figures)


def album_of(analysis: Analysis) -> AlbumWanted:
    """Nothing here depends on the run that asks, so equal results give equal words."""
    done = sum(render.state == "done" for render in analysis.renders)
    gates = f"{len(analysis.failed_gates)} failed" if analysis.failed_gates else "passed"
    state = f"{done} of {len(analysis.renders)} renders done. Gates: {gates}."
    lead = "\n".join([headline(analysis).sentence, *_harm_and_pops(analysis)])
    details = "\n".join([state + " Rehearsal: no model ran." * analysis.rehearsal, "", *_details(analysis)])
    prose = _cut(without_title(analysis.prose, analysis.title), _MAX_PROSE_CHARACTERS)
    return AlbumWanted(storable(analysis.name), storable(lead), storable(f"{details}\n\n{prose}"))
