"""Proof that an arm's treatment ran, from what its job said."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from screentest.experiment.front_matter import Evidence
from screentest.render.pattern_search import search
from screentest.store.records import JobText


@dataclass(frozen=True)
class EvidenceCheck:
    rule: Literal["require", "forbid"]
    pattern: str
    line: str | None
    passed: bool
    text: str


def _lines(said: JobText) -> list[str]:
    return [line for text in (*said.node_text, *said.log) for line in text.splitlines()]


def captured(patterns: Mapping[str, str], said: JobText) -> dict[str, str]:
    """Each pattern's last match, since a running count ends on its total: its first group, if it has one."""
    lines = _lines(said)
    return {name: found.last_match for name, pattern in patterns.items() if (found := search(pattern, lines))}


def check_evidence(rules: Evidence, said: JobText) -> list[EvidenceCheck]:
    lines = _lines(said)
    gap = "" if said.complete else ", but part of the host's log for this job is missing"

    def first_match(pattern: str) -> str | None:
        return found.first_line.strip() if (found := search(pattern, lines)) else None

    findings = []
    for pattern in rules.require:
        line = first_match(pattern)
        text = f"was not seen{gap}" if line is None else f"was seen: {line}"
        findings.append(EvidenceCheck("require", pattern, line, line is not None, f'required "{pattern}" {text}'))
    for pattern in rules.forbid:
        line = first_match(pattern)
        text = f"was not seen{gap}" if line is None else f"was seen: {line}"
        passed = line is None and said.complete
        findings.append(EvidenceCheck("forbid", pattern, line, passed, f'forbidden "{pattern}" {text}'))
    return findings
