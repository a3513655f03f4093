"""What `doctor` finds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Ailment:
    kind: str
    subject: str
    problem: str
    """It goes on from the subject, to make a sentence."""
    mend: list[str]
    is_advice: bool = False
    """The lab works in spite of it."""

    @property
    def document(self) -> dict[str, object]:
        return {"kind": self.kind, "subject": self.subject, "problem": self.problem, "mend": self.mend}
