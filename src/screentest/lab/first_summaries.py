"""The first summaries held no doubts and no counts. Those are read from the report.json beside them."""

from pydantic import ValidationError

from screentest.store.branch_records import Summary, claim_name
from screentest.store.first_report import FirstReport

_GATES_FIGURE = "gates failed: "  # The first release stored this count nowhere else.
_AMENDED_FIGURE = "judged after a change"


def warns_in_figures(summary: Summary) -> bool:
    return not summary.design and any(each.startswith((_GATES_FIGURE, _AMENDED_FIGURE)) for each in summary.figures)


def completed(summary: Summary, report_json: bytes) -> Summary:
    doubts = [f"{figure.capitalize()}." for figure in summary.figures if figure.startswith(_GATES_FIGURE)]
    try:
        report = FirstReport.model_validate_json(report_json)
    except ValidationError:
        unread = ["Its marks are unknown, since its report.json cannot be read."] if summary.verdict else []
        return summary.model_copy(update={"doubts": [*doubts, *unread]})
    refuted = (claim for claim in report.claims if claim.verdict == "refuted")
    found = {
        "doubts": list(dict.fromkeys([*doubts, *(mark for claim in report.claims for mark in claim.marks)])),
        "refuted": [claim_name(c.metric, c.variant, c.margin, c.arm, c.scene) for c in refuted],
        "finished": sum(render.state in ("done", "rejected", "out_of_memory") for render in report.measurements),
    }
    return summary.model_copy(update=found)
