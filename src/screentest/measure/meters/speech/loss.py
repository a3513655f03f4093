"""What one transcript has lost of some words, or of another transcript's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from screentest.measure.meters.speech.record import Passage, Reading, Transcript
from screentest.measure.meters.speech.words import lost, words_of

_NO_SPEECH = 0.6  # Whisper's own threshold
_CLEAR = 0.3  # words that were invented over music or noise are less clear than this
_SURE = 0.6  # babble is less clear than this, and is read differently each time
_HARMFUL = 0.4  # of the words
_OTHER_WORDS = 0.5  # of the words, and of the clarity


@dataclass(frozen=True)
class Loss:
    lost: int
    words: int
    wanted: str
    heard: str

    @property
    def share(self) -> float:
        return self.lost / self.words

    @property
    def harm(self) -> float:
        """One word may be misheard, so it takes two to reach 1, unless there is only one."""
        return self.lost / max(_HARMFUL * self.words, min(2, self.words))


def _clarity(passage: Passage) -> float:
    """It is high when somebody speaks, in a known language, and the words are certain."""
    language = sum(reading.chance for reading in passage.readings)
    return (1 - passage.no_speech) * language * max(reading.confidence for reading in passage.readings)


def _is_wordy(reading: Reading) -> bool:
    return reading.confidence >= _CLEAR and len(set(words_of(reading.text))) > 1


def speech_in(transcript: Transcript) -> list[Passage]:
    """Returns the passages in which somebody surely speaks, with the readings that can be relied on."""
    clear = (passage for passage in transcript.passages if _clarity(passage) >= _CLEAR)
    kept = (each.model_copy(update={"readings": [*filter(_is_wordy, each.readings)]}) for each in clear)
    return [passage for passage in kept if passage.readings]


def clarity(transcript: Transcript) -> float:
    return max(map(_clarity, transcript.passages), default=0) if speech_in(transcript) else 0


def _versions(passages: Sequence[Passage]) -> list[str]:
    """Returns the text in its likeliest language, and in the next."""
    return [" ".join(passage.readings[at].text for passage in passages) for at in (0, -1)]


def loss_of_text(wanted: str, transcript: Transcript) -> Loss:
    passages, words = [each for each in transcript.passages if each.no_speech < _NO_SPEECH], words_of(wanted)
    is_english = all(passage.readings[0].language == "en" for passage in passages)
    losses = (Loss(lost(words, words_of(text), is_english), len(words), wanted, text) for text in _versions(passages))
    return min(losses, key=lambda loss: loss.lost)


def loss_between(reference: Transcript, other: Transcript) -> Loss | None:
    """There is none where the reference has no speech."""
    if not (speech := speech_in(reference)):
        return None
    return min((loss_of_text(text, other) for text in _versions(speech)), key=lambda loss: loss.share)


def _is_quoted(text: str, prompt: str) -> bool:
    """Single words turn up in any long prompt, so it looks for pairs of them."""
    said, asked = set(pairwise(words_of(text))), set(pairwise(words_of(prompt)))
    return 2 * len(said & asked) >= len(said)


def _harm(reference: Transcript, other: Transcript, prompt: str, is_same_take: bool) -> float:
    if not (loss := loss_between(reference, other)):
        return 0
    if _is_quoted(loss.wanted, prompt) or (is_same_take and clarity(reference) >= _SURE):
        return loss.harm
    # Where nothing dictates the words, a take that clearly says other ones has lost nothing.
    new = loss_between(other, reference)
    says_other = new and new.share >= _OTHER_WORDS and clarity(other) >= _OTHER_WORDS * clarity(reference)
    return 0 if says_other else loss.harm


def harm_between(baseline: Transcript, variant: Transcript, prompt: str, is_same_take: bool) -> float:
    """Below 1 the variant's gains count too: words that are only misheard must not add up to harm over many seeds."""
    harm = _harm(baseline, variant, prompt, is_same_take)
    return harm if harm >= 1 else harm - _harm(variant, baseline, prompt, is_same_take)
