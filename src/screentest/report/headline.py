"""What leads a report, an album and a message: the answer in a sentence, and the moment to watch first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from screentest.analysis.analysis import Analysis
from screentest.analysis.records import PairResult
from screentest.analysis.standing import NOTABLE_SPEED_UP, Advice, Standing, standings
from screentest.measure.measurement import PairMeasurement
from screentest.measure.meters.popping.record import Pop
from screentest.report import search
from screentest.report.tables import fault_text

Tone = Literal["good", "bad", "unsure"]
_MOST_NAMED = 3
# A harmless pair is flagged now and then, so a few decide nothing. But nobody should be spared the look.
_AFTER_A_LOOK = "if its harmed pairs look right to you"
_SEEN_FAULTS = ("black", "frozen", "collapsed", "flicker")


@dataclass(frozen=True)
class Headline:
    sentence: str
    short: str
    tone: Tone
    """It is good only where nothing casts doubt on the result."""


@dataclass(frozen=True)
class Moment:
    pair: PairResult
    frame: int
    text: str


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _bought(standing: Standing) -> Iterator[str]:
    job, sampling = standing.speed_up(), standing.speed_up("time.sampling_s")
    if found := job or sampling:
        times = f"{found.ratio:.1f} times as fast" if found.ratio > 1 else f"{1 / found.ratio:.1f} times as slow"
        words = "not clearly faster" if found.may_be_none else times
        is_small = 1 / NOTABLE_SPEED_UP < found.ratio < NOTABLE_SPEED_UP
        yield ("about as fast" if is_small else words) + ("" if job else " at sampling")
    if peaks := standing.saved_vram:
        yield f"{peaks[0] - peaks[1]:.1f} GiB lighter on VRAM"


def _costs(standing: Standing) -> Iterator[str]:
    states, pairs = Counter(render.state for render in standing.renders), standing.pairs
    if states["out_of_memory"]:
        yield "out of memory"
    if states["rejected"]:
        yield "not shown to have run"
    if standing.collapsed:
        yield f"ruined in {standing.collapsed} of {_counted(len(pairs), 'pair')}"
    elif standing.harms:
        kinds = dict.fromkeys(kind for harm in standing.harms for kind in harm.words.split(", "))
        scenes = list(dict.fromkeys(scene for harm in standing.harms for scene in harm.scenes))
        where = _listed(scenes) if len(scenes) < _MOST_NAMED else _counted(len(scenes), "scene")
        yield f"harmed ({', '.join(kinds)})" + (f" in {where}" if len(standing.lines) > 1 else "")
    elif standing.flagged:
        yield f"harmed in {standing.flagged} of {_counted(len(pairs), 'pair')}"
    gates = dict.fromkeys(each.gate for each in standing.breaches if not each.is_ruin and each.gate != "evidence")
    if gates and not standing.collapsed:
        yield f"outside the gate on {_listed(list(gates))}"
    if pairs and all(pair.may_be_untreated for pair in pairs):
        yield "identical to the baseline, so the change may not have run"


def _how_sure(standing: Standing, unit: str) -> str:
    counts = Counter(judged.judgement.verdict for judged in standing.claims)
    units = len({pair.variant.unit for pair in standing.pairs})
    sample = _counted(units, unit) if all(render.record for render in standing.renders) else None
    verdicts = [f"{count} {verdict}" for verdict, count in sorted(counts.items(), reverse=True)]
    if len(verdicts) == 1:
        verdicts = [f"{_counted(len(standing.claims), 'claim')} {next(iter(counts))}"]
    elif verdicts:
        verdicts[0] = f"claims: {verdicts[0]}"
    return "; ".join(filter(None, [sample or _counted(len(standing.pairs), "pair"), ", ".join(verdicts)]))


def _clause(standing: Standing, unit: str) -> str:
    bought, costs = _listed(list(_bought(standing))), _listed(list(_costs(standing)))
    if not standing.pairs:
        return f"{standing.arm} is {costs}" if costs else f"{standing.arm} has no measured pair"
    if costs:
        found = f"is {bought} {'and' if 'as slow' in bought else 'but'} {costs}" if bought else f"is {costs}"
    else:
        found = f"is {bought} with no harm found" if bought else "has no harm found"
    return f"{standing.arm} {found} ({_how_sure(standing, unit)})"


def _doubts(analysis: Analysis, told: Sequence[Standing] = ()) -> Iterator[str]:
    """Yields what the clauses about `told` leave unsaid."""
    said = [breach for standing in told for breach in standing.breaches]
    if gates := list(dict.fromkeys(breach.gate for breach in analysis.breaches if breach not in said)):
        yield f"failed gates ({', '.join(gates)})"
    if lacking := sum(render.state != "out_of_memory" or not told for render in analysis.failed_renders):
        yield f"{_counted(lacking, 'render')} failed or missing"
    if analysis.problems:
        yield "files that could not be read"
    marks = {mark.text for judged in analysis.claims for mark in judged.marks if mark.kind not in ("harmed", "gated")}
    if count := len({*marks, *analysis.objections, *analysis.refuted_before}):
        yield f"{_counted(count, 'reason')} to doubt the verdict"


def _with_doubts(sentence: str, doubts: Sequence[str]) -> str:
    return f"{sentence} Mind {_listed(doubts)}." if doubts else sentence


def _is_clean(analysis: Analysis) -> bool:
    return not (analysis.failed_renders or analysis.problems or analysis.objections or analysis.refuted_before)


def _of_search(analysis: Analysis) -> Headline:
    assert analysis.search
    choice, answer, doubts = analysis.search.choice, search.answer(analysis), list(_doubts(analysis))
    if not (choice and choice.confirmed):
        if not choice and analysis.search.is_finished:
            return Headline(_with_doubts(answer, doubts), "No setting qualifies", "bad")
        return Headline(_with_doubts(answer, doubts), "No setting is confirmed yet", "unsure")
    name = search.choice_name(analysis, choice)
    if doubts or analysis.harms or analysis.doubts:
        return Headline(_with_doubts(answer, doubts), f"{name}, with doubts", "unsure")
    if any(each.flagged for each in standings(analysis) if each.arm == choice.arm):
        return Headline(answer, f"{name}, {_AFTER_A_LOOK}", "unsure")
    return Headline(f"Use {answer}", f"Use {name}", "good")


def _without_variants(analysis: Analysis) -> Headline:
    done, doubts = sum(render.state == "done" for render in analysis.renders), list(_doubts(analysis))
    lead = f"{_counted(done, 'clip')}, with no variant to compare."
    if analysis.replays:
        same = sum(bool(pair.measurement and pair.measurement.identical) for pair in analysis.replays)
        lead = f"{same} of {_counted(len(analysis.replays), 'clip')} replayed exactly as pinned."
    if analysis.breaches:
        return Headline(_with_doubts(lead, doubts), "Gates failed", "bad")
    return Headline(_with_doubts(lead, doubts), "No verdict", "unsure")


def _is_recommended(analysis: Analysis, ranked: Sequence[Standing]) -> bool:
    """A gate that another variant failed is no reason against the best, but one that a baseline failed is."""
    has_loose_breach = len(analysis.breaches) > sum(len(standing.breaches) for standing in ranked)
    return ranked[0].advice == "use" and _is_clean(analysis) and not has_loose_breach


def _advice(analysis: Analysis, ranked: Sequence[Standing]) -> tuple[str, Tone]:
    best = ranked[0]
    if best.advice == "avoid":
        return "Keep the baseline", "bad"
    if _is_recommended(analysis, ranked):
        is_alone = all(standing.advice != "avoid" for standing in ranked)
        words = f"Use {best.arm}" if best.has_gain else f"{best.arm} holds up"
        if best.flagged:
            return f"{words}, {_AFTER_A_LOOK}", "unsure"
        return words, "good" if is_alone else "unsure"
    if not best.claims:
        return "No verdict without a claim" if analysis.name else "No verdict from one pair", "unsure"
    is_open = any(judged.judgement.verdict == "undecided" for judged in best.claims)
    return "Not decided" if is_open else "Not safe to recommend", "unsure"


def _rank(standing: Standing) -> tuple[int, bool, float]:
    found = standing.speed_up()
    return get_args(Advice).index(standing.advice), not standing.claims, -found.ratio if found else 0


def headline(analysis: Analysis) -> Headline:
    if analysis.search:
        return _of_search(analysis)
    if not (ranked := sorted(standings(analysis), key=_rank)):
        return _without_variants(analysis)
    short, tone = _advice(analysis, ranked)
    named = ranked if len(ranked) <= _MOST_NAMED else ranked[: _MOST_NAMED - 1]
    clauses = [_clause(each, "prompt" if analysis.settings.unit == "scene" else "seed") for each in named]
    if rest := ranked[len(named) :]:
        avoided = sum(each.advice == "avoid" for each in rest)
        clauses.append(f"of {len(rest)} more variants, {avoided or 'none'} {'is' if avoided < 2 else 'are'} ruled out")
    return Headline(_with_doubts(f"{short}: {'; '.join(clauses)}.", list(_doubts(analysis, ranked))), short, tone)


def chosen_arm(analysis: Analysis) -> str | None:
    """Names the variant that the headline says to use, if there is one."""
    if analysis.search:
        choice = analysis.search.choice
        return choice.arm if choice and choice.confirmed else None
    ranked = sorted(standings(analysis), key=_rank)
    return ranked[0].arm if ranked and _is_recommended(analysis, ranked) and ranked[0].has_gain else None


def _telling_frame(pop: Pop, pair: PairMeasurement) -> int:
    """When a thing comes back, the arms agree again, so the frame before says more."""
    likeness = pair.per_frame.likeness
    is_return = pop.frame < len(likeness) and likeness[pop.before_frame] < likeness[pop.frame]
    return pop.before_frame if is_return else pop.frame


def moment_of(pair: PairResult) -> Moment:
    """Finds the frame at which the variant is at its worst, or failing any fault, furthest from its baseline."""
    found, clip = pair.measurement, pair.variant.measurement
    if not (found and clip):
        return Moment(pair, 0, "It is not measured.")
    pop = max(clip.popping.events, key=lambda each: each.score, default=None)
    shared = {fault.kind for fault in pair.baseline.measurement.faults} if pair.baseline.measurement else set()
    own = (fault for fault in clip.faults if fault.kind in _SEEN_FAULTS and fault.kind not in shared)
    if fault := max(own, key=lambda each: each.frames, default=None):
        return Moment(pair, fault.frame + fault.frames // 2, f"The variant has a fault: {fault_text(fault, clip)}.")
    if sign := next(iter(found.harm.findings), None):
        frame = _telling_frame(pop, found) if pop and sign.kind == "popping" else sum(sign.frames) // 2
        return Moment(pair, min(frame, clip.frames - 1), sign.text)
    unharmed = f"No harm was found: it scores {found.harm.score:.2f}, where 1 is harmed."
    if pop:
        return Moment(pair, pop.frame, f"{unharmed} Something may {pop.kind} at frame {pop.frame}.")
    likeness = found.per_frame.likeness
    return Moment(pair, likeness.index(min(likeness)) if likeness else 0, unharmed)


def worst_moment(analysis: Analysis) -> Moment | None:
    """A search that has a choice is about that setting, and not about those it turned down."""
    pairs = [pair for pair in analysis.pairs or analysis.shown_pairs if pair.measurement]
    choice = analysis.search and analysis.search.choice
    pairs = [pair for pair in pairs if choice and pair.variant.arm == choice.arm] or pairs
    harmed = {pair for harm in analysis.harms for pair in harm.pairs}

    def badness(pair: PairResult) -> tuple[bool, bool, float]:
        return pair.variant in analysis.collapsed, pair in harmed, pair.harm_score

    return moment_of(max(pairs, key=badness)) if pairs else None
