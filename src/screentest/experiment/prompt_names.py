"""Names scenes by the words in which their prompts differ."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count, groupby

from screentest.experiment.pairing import fold
from screentest.experiment.prompt_table import PromptRow
from screentest.experiment.secrets import Secrets

_MAX_BYTES = 42
_WORDS, _MAX_PARTS = 3, 3
_LONGEST_WORD = 16
_FILLER = frozenset(
    ("a", "an", "the", "of", "in", "on", "at", "to", "and", "with", "is", "are", "as", "by", "for", "from", "its", "s")
)
Words = list[str]


def _is_in_word(character: str) -> bool:
    """Vowel signs are marks, which a regular expression's \\w leaves out."""
    return unicodedata.category(character)[0] in "LMN"


def _words(text: str) -> Words:
    return ["".join(run) for is_word, run in groupby(text, _is_in_word) if is_word]


def _shared_opening(texts: Sequence[str]) -> int:
    """It ends before a word that it would cut, unless the script puts no spaces between words."""
    first, last = min(texts), max(texts)
    differences = (index for index, (ours, theirs) in enumerate(zip(first, last, strict=False)) if ours != theirs)
    opening = first[: next(differences, len(first))] if texts[1:] else ""
    cut = _words(opening)[-1] if opening and _is_in_word(opening[-1]) else ""
    is_unspaced = len(cut) > _LONGEST_WORD or (
        cut and unicodedata.name(cut[-1], "").startswith(("CJK", "HIRA", "KATA"))
    )
    return len(opening) - (0 if is_unspaced else len(cut))


def _telling_words(texts: Sequence[str]) -> list[Words]:
    start = _shared_opening(texts)
    words = [_words(text[start:]) for text in texts]
    uses = Counter(word for each in words for word in set(each))
    most = max(len(texts) // 2, 1) if len(texts) > 3 else max(len(texts) - 1, 1)
    telling = [[word for word in dict.fromkeys(each) if uses[word] <= most and word not in _FILLER] for each in words]
    return [ours or all_ours or _words(text) for ours, all_ours, text in zip(telling, words, texts, strict=True)]


def _fitted(words: Words, room: int) -> str:
    while words[1:] and len("-".join(words).encode()) > room:
        words = words[:-1]
    return "-".join(words).encode()[:room].decode(errors="ignore")


def _parts(texts: Sequence[str], depth: int) -> list[list[Words]]:
    """Prompts that would get one name gain the words in which they differ from each other."""
    parts = [[words] for words in _telling_words(texts)]
    alike = defaultdict(list)
    for index, [words] in enumerate(parts):
        alike[_fitted(words[:_WORDS], _MAX_BYTES)].append(index)
    for group in alike.values():
        if depth > 1 and 1 < len(group) < len(texts):
            for index, more in zip(group, _parts([texts[each] for each in group], depth - 1), strict=True):
                parts[index] += more
    return parts


def _joined(parts: Sequence[Words]) -> str:
    *first, last = parts
    start = [_fitted(words[:2], _MAX_BYTES // (len(parts) + 1)) for words in first]
    end = _fitted(last[:_WORDS], _MAX_BYTES - sum(len(each.encode()) + 1 for each in start))
    return "-".join(filter(None, [*start, end])) or "prompt"


def named_prompts(entries: Sequence[PromptRow]) -> dict[str, str]:
    """Returns each prompt by its scene's name, in their order. A name that was given stays."""
    texts = [unicodedata.normalize("NFC", Secrets().masked(entry.prompt).lower()) for entry in entries]
    taken = {fold(entry.name) for entry in entries if entry.name}
    named = {}
    for entry, parts in zip(entries, _parts(texts, _MAX_PARTS), strict=True):
        stem = _joined(parts)
        options = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        name = entry.name or next(option for option in options if fold(option) not in taken)
        taken.add(fold(name))
        named[name] = entry.prompt
    return named
