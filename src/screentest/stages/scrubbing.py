"""Takes secrets and local paths out of text that leaves the lab, and leaves its markup whole."""

import csv
import html
import io
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from screentest.experiment.secrets import Secrets
from screentest.masking import without_credentials
from screentest.report.prose import as_markdown_text

_SHORTEST_SECRET = 6  # Placeholders such as "none" are also words of the page.
_WORD = r"""[^\s/\\"'`<>|*?:;,()\[\]{}]+"""
_FOLDER = rf"{_WORD}(?:(?<![.!])[ ](?=[^\W\d]){_WORD}){{0,2}}?(?:[ ]\(\w+\))?"
_PATH = re.compile(
    rf"""(?:file:/+(?:[A-Za-z]:/)?(?:{_FOLDER}/)*
    | (?<![\w./\\<)\]}}*%…-])(?:~\w*/(?:{_FOLDER}/)* | /(?:{_FOLDER}/)+)
    | (?<![\w\\])(?:[A-Za-z]:|\\\\[\w.$?-]+)(?:\\+|/(?!/))(?:{_FOLDER}[\\/]+)*
    )(?P<last>{_WORD}(?<![.!]))?""",
    re.VERBOSE,
)
_URL = re.compile(r"""\w://[^\s"'<>]+""")
_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"')
_MARKUP = re.compile(
    r"""(?P<script><script\b.*?</script>) | <style\b.*?</style> | (?P<tag><(?:[^>"']|"[^"]*"|'[^']*')*+>) | [^<]+""",
    re.VERBOSE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""(["'])(.*?)\1""", re.DOTALL)
_MARKDOWN_WORDS = re.compile(r"(?:\\.|[^\s|\[\]()*`>#-])(?:\\.|[^\n|\[\]()*`])*")
_MARKDOWN_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")


def _without_folders(path: re.Match[str]) -> str:
    """A file's name helps the reader. A folder's may be a person's."""
    last = path["last"] or ""
    is_file = re.search(r"\w\.[A-Za-z]\w*$", last) and not re.search(r"(home|Users)[\\/]+[^\\/]+$", path[0])
    return f"…/{last}" if is_file else "…"


class Scrubber:
    def __init__(self, secrets: Iterable[str] = (), folders: Iterable[Path] = ()) -> None:
        """`folders` are known to be local, so they are found whatever characters they hold."""
        self._secrets = Secrets(frozenset(secret for secret in secrets if len(secret) >= _SHORTEST_SECRET))
        known = sorted({str(folder) for folder in folders if len(folder.parts) > 2}, key=len, reverse=True)
        self._folders = [re.compile(rf"{re.escape(folder)}(?![\w-])") for folder in known]
        self.plain: Callable[[str], str] = lru_cache(2**14)(self._plain)

    def _plain(self, text: str) -> str:
        if text.startswith("data:"):
            return text
        text = _URL.sub(lambda url: without_credentials(url[0]) if "@" in url[0] else url[0], text)
        text = self._secrets.masked(text)
        for folder in self._folders:
            text = folder.sub("/local/folder/here", text)
        return _PATH.sub(_without_folders, text)

    def _string(self, literal: re.Match[str]) -> str:
        with suppress(ValueError):
            if (clean := self.plain(text := json.loads(literal[0]))) != text:
                return json.dumps(clean).replace("<", "\\u003c")
        return literal[0]

    def json(self, text: str) -> str:
        """It also takes a script, of which only the strings can be a user's."""
        return _STRING.sub(self._string, text)

    def _entities(self, written: str) -> str:
        text = html.unescape(written)
        clean = self.json(text) if text.startswith(('{"', "[{", '["', "[[")) else self.plain(text)
        return written if clean == text else html.escape(clean)

    def _piece(self, piece: re.Match[str]) -> str:
        if piece["script"]:
            return self.json(piece[0])
        if piece["tag"]:
            return _ATTRIBUTE.sub(lambda value: value[1] + self._entities(value[2]) + value[1], piece[0])
        return piece[0] if piece[0].startswith("<") else self._entities(piece[0])

    def markup(self, text: str) -> str:
        return _MARKUP.sub(self._piece, text)

    def _markdown_words(self, words: re.Match[str]) -> str:
        text = html.unescape(_MARKDOWN_ESCAPE.sub(r"\1", words[0]))
        clean = self.plain(text)
        return words[0] if clean == text else as_markdown_text(clean) + " " * text.endswith(" ")

    def markdown(self, text: str) -> str:
        for secret in self._secrets.found:  # It may hold a character that would split it.
            text = text.replace(secret, r"\*\*\*")
        return _MARKDOWN_WORDS.sub(self._markdown_words, text)

    def csv(self, text: str) -> str:
        rows = csv.reader(io.StringIO(text, newline=""))
        csv.writer(clean := io.StringIO()).writerows(map(self.plain, row) for row in rows)
        return clean.getvalue()

    def for_suffix(self, suffix: str) -> Callable[[str], str] | None:
        """Returns None for a file that is not text."""
        ways = {".html": self.markup, ".svg": self.markup, ".json": self.json, ".js": self.json}
        return {**ways, ".md": self.markdown, ".csv": self.csv, ".txt": self.plain}.get(suffix)
