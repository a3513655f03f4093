"""What a speech model heard in a clip."""

from screentest.store.records import Record

RATE = 16_000


class Reading(Record):
    language: str
    chance: float
    """It is the model's chance that this is the language."""
    text: str
    confidence: float
    """It is the geometric mean of the chances of its tokens."""


class Passage(Record):
    start_s: float
    end_s: float
    no_speech: float
    """It is the model's chance that nobody speaks."""
    readings: list[Reading]
    """The likeliest language comes first."""


class Transcript(Record):
    passages: list[Passage]
