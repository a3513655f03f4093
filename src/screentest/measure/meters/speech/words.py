"""Splits a text into words as they sound, and counts those that another text lacks."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_SMALL += " seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fifth": 5, "eighth": 8, "ninth": 9, "twelfth": 12}
_CARDINALS = (
    {word: value for value, word in enumerate(_SMALL.split())}
    | {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
    | {"hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}
)
_NUMBERS = _CARDINALS | {re.sub("y$", "ie", word) + "th": value for word, value in _CARDINALS.items()} | _ORDINALS
_SPELLINGS = {
    r"[’`]": "'",
    r"\b(can't|cannot)\b": "can not",
    r"\bwon't\b": "will not",
    r"n't\b": " not",
    r"'m\b": " am",
    r"'re\b": " are",
    r"'ve\b": " have",
    r"'ll\b": " will",
    r"\b(it|that|he|she|what|there|here|who|where)'s\b": r"\1 is",
    r"'": "",
    r"\bok\b": "okay",
    r"\bmr\b": "mister",
    r"\bdr\b": "doctor",
    r"\bgonna\b": "going to",
    r"\bwanna\b": "want to",
    r"%": " percent ",
    r"&": " and ",
    r"\$([\d,.]*\d)": r"\1 dollars",
    r"€([\d,.]*\d)": r"\1 euros",
    r"£([\d,.]*\d)": r"\1 pounds",
    r"(?<=\d)(st|nd|rd|th|:00)\b": "",
    r"\ba (?=hundred|thousand|million|billion)": "",
}
# Thai, Lao, Burmese, Khmer, Japanese and Chinese are written without spaces, so each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_SAME_SOUND = 0.8  # of the letters
_WORDS_IN_A_NUMBER = 4


def _figures(words: Sequence[str]) -> Iterator[str]:
    """Adds up each number in a run of them, such as nineteen and then ninety five."""
    total, group, room = 0, 0, 0
    for word in words:
        if word in ("and", "point"):
            continue
        value = _NUMBERS.get(word, 0) if word.isalpha() else int(word[:18])
        if word.isalpha() and value >= 1000:
            total, group, room = total + (group or 1) * value, 0, 1000
        elif word.isalpha() and value == 100:
            group, room = (group or 1) * 100, 100
        else:
            if room and not (word.isalpha() and 0 < value < room):
                yield str(total + group)
                total = group = 0
            if word.startswith("0"):
                yield word
                room = 0
            else:
                group, room = group + value, 10 if word in _TENS.split() else 1
    if room:
        yield str(total + group)


def _with_figures(words: Sequence[str]) -> Iterator[str]:
    """Makes one word of each run of numbers, so that 3:30 is three thirty."""
    is_number = [word in _NUMBERS or word.isdecimal() for word in words]
    for at in range(1, len(words) - 1):
        joins = words[at] == "point" or (words[at] == "and" and _NUMBERS.get(words[at - 1], 0) >= 100)
        is_number[at] |= joins and is_number[at - 1] and is_number[at + 1]
    for is_numeric, run in groupby(zip(words, is_number, strict=True), lambda each: each[1]):
        found = [word for word, _ in run]
        yield from ["".join(_figures(found))] if is_numeric else found


def words_of(text: str) -> list[str]:
    text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())))
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    # Marks stay, since Indian scripts write their vowels with them.
    text = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in text)
    return list(_with_figures(re.sub(rf"([{_UNSPACED}]|\d+)", r" \1 ", text).split()))


def _sound_alike(wanted: Sequence[str], heard: Sequence[str], is_english: bool) -> bool:
    a, b = "".join(wanted), "".join(heard)
    if a.isdecimal() == b.isdecimal():
        is_negated = ("not" in wanted) != ("not" in heard)
        return not (a.isdecimal() or is_negated) and SequenceMatcher(None, a, b).ratio() >= _SAME_SOUND
    # Only English number words are known, so in another language a figure matches the words in its place.
    return not is_english and max(len(wanted), len(heard)) <= _WORDS_IN_A_NUMBER


def lost(wanted: Sequence[str], heard: Sequence[str], is_english: bool = True) -> int:
    """Counts the wanted words that are not heard in their order. Other words beside them cost nothing."""
    steps = SequenceMatcher(None, wanted, heard, autojunk=False).get_opcodes()
    gaps = ((wanted[a:b], heard[c:d]) for step, a, b, c, d in steps if step in ("replace", "delete"))
    return sum(len(ours) for ours, theirs in gaps if not (theirs and _sound_alike(ours, theirs, is_english)))
