"""Users' words, kept as words: their Markdown is honoured, but never their HTML, scripts or remote images."""

import re

from markdown_it import MarkdownIt
from markupsafe import Markup

_MAX_HYPOTHESIS = 200
_SAFE = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")


def without_title(prose: str, title: str) -> str:
    return re.sub(rf"\A\s*# +{re.escape(title)} *(\n|\Z)", "", prose).strip()


def prose_as_html(prose: str) -> Markup:
    tokens = _SAFE.parse(prose)
    for token in tokens:
        if token.type.startswith("heading_"):  # they sit under the report's own
            token.tag = f"h{min(6, max(3, int(token.tag[1]) + 1))}"
        for link in (child for child in token.children or [] if child.type == "link_open"):
            if not re.match(r"[a-zA-Z][\w+.-]*:|//", str(link.attrs["href"])):  # Its file is not beside the report.
                link.attrs = {"title": link.attrs["href"]}
    return Markup(_SAFE.renderer.render(tokens, _SAFE.options, {}))


def prose_as_markdown(prose: str) -> str:
    """A quotation, which also stops an unclosed code fence from swallowing the report."""
    tokens = [part for token in MarkdownIt("commonmark").parse(prose) for part in (token, *(token.children or []))]
    if any(token.type in ("html_block", "html_inline", "image") for token in tokens) or "script:" in prose.lower():
        prose = prose.replace("<", "&lt;").replace("[", "&#91;")
    return "\n".join(f"> {line}".rstrip() for line in prose.splitlines())


def as_markdown_text(value: object) -> str:
    text = " ".join(str(value).split()).replace("&", "&amp;").replace("<", "&lt;")
    # An underscore inside a word is no markup, and names are full of them.
    return re.sub(r"[\\`*\[\]|#~$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def without_clip_links(report_markdown: str) -> str:
    """They would be dead in a copy that has no clips."""
    return re.sub(r"^Clips: \[.*\]\(clips/.*\n", "", report_markdown, flags=re.M)


def hypothesis_of(title: str | None, prose: str) -> str:
    """The title and the paragraph under a Hypothesis heading, or else the first one, cut to fit a table's cell."""
    heading = re.search(r"^#+ +hypothesis\W*$", prose, re.I | re.M)
    body = re.sub(r"^#+ .*|<!--(?s:.*?)-->", "", prose[heading.end() if heading else 0 :], flags=re.M)
    paragraph = " ".join(re.split(r"\n\s*\n", body.strip())[0].split())
    text = f"{title.rstrip('.')}: {paragraph}" if title and paragraph else title or paragraph
    return text if len(text) <= _MAX_HYPOTHESIS else text[:_MAX_HYPOTHESIS].rstrip() + "…"
