"""What a report's summary says in a row, on the results branch or in a plain store."""

from collections.abc import Iterable

from screentest.lab.register_file import Row, in_brief
from screentest.store.branch_records import Summary


def earlier_refutations(summary: Summary, refuted: Iterable[str], history_entries: int) -> list[str]:
    """A report that has read the whole history tells of earlier refutations itself."""
    if 0 < history_entries <= summary.recalled_entries:
        return []
    return [f"An earlier report refuted the claim {claim}." for claim in refuted if claim not in summary.refuted]


def verdict_of(summary: Summary, doubts: list[str]) -> str | None:
    """A script that looks for `confirmed` must not find it where there is a doubt."""
    return "confirmed with doubts" if summary.verdict == "confirmed" and doubts else summary.verdict


def set_verdict(row: Row, summary: Summary, remark: str | None = None) -> None:
    reasons = dict.fromkeys(filter(None, [summary.answer, summary.harm, *row.doubts, remark]))
    row.state, row.reason = verdict_of(summary, row.doubts) or "rendered", in_brief(list(reasons)) or None
    row.sentence = summary.sentence
