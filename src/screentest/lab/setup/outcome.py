"""What `lab up` has to tell."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Chore:
    kind: str
    text: str
    """Lines after the first are for a person to copy."""


@dataclass
class Outcome:
    left: list[Chore] = field(default_factory=list)
    """The lab does not work until a person has done these."""
    advice: list[Chore] = field(default_factory=list)
    target: str | None = None
    public_key: str | None = None
    host_key_fingerprint: str | None = None
    webhooks: list[str] = field(default_factory=list)
    """Each has TOKEN in place of the token."""
    trial: dict[str, str | None] | None = None

    def leave(self, kind: str, *lines: str) -> None:
        self.left.append(Chore(kind, "\n".join(lines)))

    def advise(self, kind: str, *lines: str) -> None:
        self.advice.append(Chore(kind, "\n".join(lines)))

    def lacks(self, *kinds: str) -> bool:
        return any(chore.kind in kinds for chore in self.left)
