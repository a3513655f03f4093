"""What is kept of an error that nobody foresaw. People pass it on, so it must hold no secret."""

import os
import platform
import re
import sys
import traceback
from tempfile import NamedTemporaryFile

from screentest import __version__

_PLAIN_WORD = re.compile(r"\(?([A-Za-z]{1,20}|-?[0-9]{1,5})[.,:;)\]]*|\[Errno")
_OUR_VARIABLES = ("COMFYUI_", "IMMICH_", "SCREENTEST_")
_MAX_WORDS = 60


def plain_words(error: BaseException) -> str:
    """Any value in a message may be a secret, so all is masked but plain words that the user did not give us."""
    given = [*sys.argv[1:], *(value for name, value in os.environ.items() if name.startswith(_OUR_VARIABLES))]
    private = set(re.findall(r"\w+", " ".join(given)))

    def shown(word: str) -> str:
        plain = _PLAIN_WORD.fullmatch(word)
        return word if plain and plain[1] not in private else "***"

    unquoted = re.sub(r"""(?i)(?<!\w)b?(['"]).*?\1|\b(bearer|basic) \S+""", "***", str(error))
    return " ".join(map(shown, unquoted.split()[:_MAX_WORDS]))


def _traceback(error: BaseException) -> str:
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return "\n".join(
        f"Traceback (most recent call last):\n{''.join(traceback.format_tb(each.__traceback__))}"
        f"{type(each).__name__}: {plain_words(each)}\n"
        for each in reversed(chain)
    )


def record_crash(error: BaseException) -> str:
    """Returns the line that tells of it."""
    what = f"screentest met an error that it did not foresee ({type(error).__name__}), which is no verdict."
    versions = f"screentest {__version__}, Python {platform.python_version()}, {sys.platform}"
    try:
        with NamedTemporaryFile("w", encoding="utf-8", prefix="screentest-crash-", suffix=".txt", delete=False) as file:
            file.write(f"{versions}\n\n{_traceback(error)}")
    except OSError as failure:
        return f"{what} Its traceback could not be saved: {failure.strerror}."
    return f"{what} The traceback is in {file.name}"
