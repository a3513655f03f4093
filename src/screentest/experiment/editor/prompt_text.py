"""What the editor makes of a text before it posts it: comments and braces go, and `{a|b}` is drawn at random."""

import re

from screentest.experiment.editor.canvas import EditorNode, Unsure
from screentest.experiment.graph import PREFIX

_COMMENT = re.compile(r"/\*.*?(?:\*/|(?P<unclosed>\Z))|//[^\n\r\u2028\u2029]*", re.S)
_MARK = re.compile(r"\\.?|[{}|]", re.S)
_REPLACEMENT = re.compile(r"%(date:[^%]{1,80}|\w[^%.\n]{0,80}\.\w{1,80})%")
_UNCLEAR = "the editor rewrites the comments, braces or backslashes in this text"


def doubt_replacements(node: EditorNode) -> None:
    """A pack's script may fill in `%date:yyyy%` or `%Node.input%`. A prefix plays no part in a render."""
    for name, widget in node.widgets.items():
        if name != PREFIX and isinstance(widget.value, str) and _REPLACEMENT.search(widget.value):
            widget.doubt = "its pack's script may replace %date:yyyy% or %Node.input% in it for each run"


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
