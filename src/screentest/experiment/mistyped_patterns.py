"""Patterns that compile, but do not look for what their author had in mind. Such a `forbid` would pass unseen."""

import re

from screentest.experiment.spelling import INVISIBLE

_CURLY = "\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
_MISTAKES = {
    rf"\A[{_CURLY}]|[{_CURLY}]\Z|[a-z]\u2019[a-z]": (
        "has curly quotes, which are searched for too. Type straight ones, or a dot for any character"
    ),
    r"\Ar(['\"]).*\1\Z": "is written as in Python, so the r and the quotes are searched for too. Remove the r",
    r"[\x00-\x08\x0b\x0c\x0e-\x1a]": (
        'holds a control character, as YAML makes of "\\b" in double quotes. Put it in single quotes'
    ),
    r"([\n\r]|(?<!\\)\\n)(?![?*|)])": (
        "holds a line break, but the log is searched line by line. Write it on one line, or list several in [ ]"
    ),
    rf"[\u00a0\u2000-\u200a\u202f{INVISIBLE}]": "holds a non-breaking or invisible space. Type it again",
}
# A `require` with one of these fails, and so shows itself.
_MISTAKES_IN_FORBID = {
    r"\A(?=.*[^\W\d])[\w.-]+( *[,;] *[\w.-]+)+\Z": (
        "looks like a list, but is one pattern. Write [one, other], or put a backslash before the comma"
    ),
    r"\w \| \w": "has spaces around |, which are searched for too. Remove them, or write \\| for the bar itself",
    r"\A/[^/]+/[gim]*\Z": "is between slashes, which are searched for too. Remove them, or write \\/ for a slash",
    r"\A\\\\b|\\\\[dsw][+*]": "has doubled backslashes, which only double quotes need. Write each once",
}
_DOUBTS_IN_FORBID = {
    r"(?<!\\)[,;] ": "is one pattern. If it is a list, write [one, other]; if not, put a backslash before the comma",
    r"(?<!\\)\([\w =.-]+\)(?![?*+{])|(?<!\\)\[[^\W\d]{3,}\](?![?*+{])": (
        "does not search for its brackets. If the log has them, put a backslash before each"
    ),
}


def _first_that_fits(signs: dict[str, str], pattern: str) -> str | None:
    return next((why for sign, why in signs.items() if re.search(sign, pattern)), None)


def mistake_in(pattern: str, is_forbidden: bool) -> str | None:
    if re.compile(pattern).flags & re.VERBOSE:
        pattern = pattern.replace("\n", "")
    # Whatever stands in a set of characters was put there on purpose.
    without_sets = re.sub(r"(?<!\\)\[[^][]*\]", "[]", pattern)
    return _first_that_fits(_MISTAKES | (_MISTAKES_IN_FORBID if is_forbidden else {}), without_sets)


def doubt_about_forbidden(pattern: str) -> str | None:
    """These are often right as they stand, so they earn only a warning."""
    return _first_that_fits(_DOUBTS_IN_FORBID, pattern)
