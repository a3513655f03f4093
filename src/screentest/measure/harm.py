"""Harm is a way in which a variant is worse than its baseline, to a viewer or a listener."""

from collections.abc import Iterable

from screentest.store.records import Record


class Sign(Record):
    """What one meter sees of one kind of harm in one pair."""

    kind: str
    score: float
    """At 1 the variant is harmed. It is 0 for equal clips, and below 0 if the variant is the better one."""
    frames: tuple[int, int]
    """These are the first and the last of the variant's frames in which it shows most."""
    text: str
    """It is a sentence that says what, where and how much."""


class Harm(Record):
    score: float
    findings: list[Sign]
    """These are the kinds that reach 1, the worst first."""
    kinds: dict[str, float]
    """Each kind that could be looked for has its score here."""


def strongest_of_each_kind(signs: Iterable[Sign]) -> list[Sign]:
    by_kind = {sign.kind: sign for sign in sorted(signs, key=lambda sign: sign.score)}
    return sorted(by_kind.values(), key=lambda sign: -sign.score)


def harm_of(signs: Iterable[Sign]) -> Harm:
    found = strongest_of_each_kind(signs)
    kinds = {sign.kind: round(sign.score, 3) for sign in found}
    return Harm(
        score=max([0, *kinds.values()]), findings=[sign for sign in found if kinds[sign.kind] >= 1], kinds=kinds
    )
