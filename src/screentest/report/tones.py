"""The colour and the word that a render has wherever the page shows it."""

from typing import Literal, NamedTuple

from screentest.analysis.analysis import Analysis
from screentest.analysis.records import PairResult, RenderResult
from screentest.measure.harm import KINDS

_NEAR_HARM = 0.7
_TURNED_DOWN = {"unsafe": "failed the screen", "unconfirmed": "not confirmed"}


class Tone(NamedTuple):
    name: Literal["broken", "harmed", "near", "clear", "plain"]
    """Only `clear` speaks well of a clip. What was not judged is `plain`."""
    words: str


def _kind_words(kind: str) -> str:
    return KINDS.get(kind, kind.replace("_", " "))


def _own_faults(render: RenderResult) -> list[str]:
    faults = render.measurement.faults if render.measurement else []
    return [fault.kind for fault in faults if fault.kind != "no_audio"]


class Tones:
    def __init__(self, analysis: Analysis) -> None:
        self._collapsed = analysis.collapsed
        breaches = (*analysis.breaches, *analysis.excused)
        self._gates = {breach.subject.stem: breach.gate for breach in breaches if breach.subject}
        self._pairs = {pair.variant: pair for pair in reversed(analysis.shown_pairs)}
        self._steady = {pair: harm for harm in analysis.harms if harm.consistent for pair in harm.pairs}
        fates = analysis.search.fates if analysis.search else ()
        self._turned_down = {fate.arm: _TURNED_DOWN[fate.state] for fate in fates if fate.state in _TURNED_DOWN}

    def _broken(self, render: RenderResult) -> str | None:
        if render.state != "done":
            return "not shown to have run" if render.state == "rejected" else render.state.replace("_", " ")
        if not render.measurement:
            return "unreadable"
        if render in self._collapsed:
            return "ruined"
        return f"failed the gate {gate}" if (gate := self._gates.get(render.stem)) else None

    def _of_pair(self, pair: PairResult) -> Tone:
        if not pair.measurement or pair.values["harm"].number is None:
            return Tone("plain", "not judged")
        if pair.harm_score >= 1:
            kinds = dict.fromkeys(_kind_words(finding.kind) for finding in pair.measurement.harm.findings)
            return Tone("harmed", ", ".join(kinds) or "harmed")
        if pair.measurement.identical:
            return Tone("plain", "identical")
        if faults := [kind for kind in _own_faults(pair.variant) if kind not in _own_faults(pair.baseline)]:
            return Tone("near", _kind_words(faults[0]))
        if (pair.preference or 0) < 0:
            return Tone("near", "voted worse")
        if harm := self._steady.get(pair):
            return Tone("near", f"faint {harm.words}")
        if words := self._turned_down.get(pair.variant.arm):
            return Tone("near", words)
        if self._broken(pair.baseline):
            return Tone("plain", "its baseline failed")
        return Tone("near", "nearly harmed") if pair.harm_score >= _NEAR_HARM else Tone("clear", "no harm found")

    def __call__(self, render: RenderResult, pair: PairResult | None = None) -> Tone:
        if words := self._broken(render):
            return Tone("broken", words)
        if pair := pair or self._pairs.get(render):
            return self._of_pair(pair)
        if faults := _own_faults(render):
            return Tone("near", _kind_words(faults[0]))
        pops = render.measurement.popping.count if render.measurement else None
        return Tone("plain", f"{pops} pop{'' if pops == 1 else 's'}" if pops else "")
