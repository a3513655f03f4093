"""Harm is a way in which a variant is worse than its baseline, to a viewer or a listener."""

from collections.abc import Callable, Iterable, Sequence

from pydantic import Field

from screentest.store.records import Record

KINDS = {
    "blur": "blur",
    "noise": "noise",
    "shimmer": "shimmer",
    "lost_motion": "lost motion",
    "judder": "judder",
    "flash": "flashes",
    "colour": "colour",
    "seams": "seams",
    "popping": "pops",
    "shortened": "shortening",
    "sound_level": "sound level",
    "sound_offset": "sound offset",
    "clicks": "clicks",
}
"""Each of these is a metric, and has its words here. A meter that adds a kind brings its own metric."""


class Sign(Record):
    """What one meter sees of one kind of harm in one pair."""

    kind: str
    score: float
    """At 1 the variant is harmed. It is 0 for equal clips, and below 0 if the variant is the better one."""
    frames: tuple[int, int]
    """These are the first and the last of the variant's frames in which it shows most."""
    text: str
    """It is a sentence that says what, where and how much."""
    measure: str = Field(default="", exclude=True)
    """It tells apart the signs of one kind, so that each can be followed across seeds."""
    explained_by: str | None = Field(default=None, exclude=True)
    """If that kind is found too, this one is only its side effect, and is no finding of its own."""


class Harm(Record):
    score: float
    findings: list[Sign]
    """These are the kinds that reach 1, the worst first, without those that another explains."""
    kinds: dict[str, float]
    """Each kind that could be looked for has its score here."""


def _strongest(signs: Iterable[Sign], key: Callable[[Sign], str]) -> dict[str, Sign]:
    """Returns the strongest sign for each key, the strongest of all first."""
    found: dict[str, Sign] = {}
    for sign in sorted(signs, key=lambda sign: -sign.score):
        found.setdefault(key(sign), sign)
    return found


def harm_of(signs: Sequence[Sign]) -> Harm:
    kinds = {kind: round(sign.score, 3) for kind, sign in _strongest(signs, lambda sign: sign.kind).items()}
    own = (sign for sign in signs if round(sign.score, 3) >= 1 and kinds.get(sign.explained_by or "", 0) < 1)
    findings = [
        sign.model_copy(update={"score": round(sign.score, 3)})
        for sign in _strongest(own, lambda sign: sign.kind).values()
    ]
    return Harm(score=max([0, *kinds.values()]), findings=findings, kinds=kinds)


def leans_of(signs: Iterable[Sign], mirrored: Iterable[Sign]) -> dict[str, tuple[float, Sign]]:
    """Gives each sign with half the gap to its score when the arms are swapped. A harmless change leans either way."""
    ours, theirs = (_strongest(each, lambda sign: f"{sign.kind} {sign.measure}") for each in (signs, mirrored))
    return {name: ((sign.score - theirs[name].score) / 2, sign) for name, sign in ours.items() if name in theirs}
