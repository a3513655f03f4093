"""What the editor makes of a prompt before it posts it: comments and braces go, and `{a|b}` is drawn at random."""

import re

from screentest.experiment.editor.canvas import Unsure

_COMMENT = re.compile(r"/\*.*?(?:\*/|(?P<unclosed>\Z))|//[^\n\r\u2028\u2029]*", re.S)
_MARK = re.compile(r"\\.?|[{}|]", re.S)
_UNCLEAR = "the editor rewrites the comments, braces or backslashes in this text"


def posted_text(text: str) -> str:
    if any(comment["unclosed"] is not None for comment in _COMMENT.finditer(text)):
        raise Unsure(_UNCLEAR)
    text = _COMMENT.sub("", text)
    # The editor reads the inside of braces again, which would strip these twice.
    if "{" in text and ("\\\\" in text or _COMMENT.search(text)):
        raise Unsure(_UNCLEAR)
    depth = 0

    def without_braces(mark: re.Match[str]) -> str:
        nonlocal depth
        if mark[0] == "\\":
            raise Unsure(_UNCLEAR)
        if mark[0] == "|" and depth:
            raise Unsure("the editor draws one side of each {a|b} at random. Write the one that you want")
        if mark[0] == "{" or (mark[0] == "}" and depth):
            depth += 1 if mark[0] == "{" else -1
            return ""
        return mark[0]

    return re.sub(r"\\([{}|])", r"\1", _MARK.sub(without_braces, text))
