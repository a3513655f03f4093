"""Sends a message through Apprise. It never raises, and never repeats a URL, since the URLs are secrets.

Apprise runs in a process of its own: it logs URLs, and a call that hangs keeps its interpreter from ending.
"""

import json
import logging
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Literal

from screentest.masking import without_credentials

log = logging.getLogger(__name__)
Kind = Literal["info", "success", "warning", "failure"]
LIMIT_S = 15
_MAX_TITLE, _MAX_LINE = 200, 800
_NOT_UNDERSTOOD = 4
_MENTION = re.compile(r"@(?=(everyone|here|channel|all|room)\b)|<(?=[@!])", re.I)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def _plain(text: str, urls: str, length: int) -> str:
    """An arm's name must not add a header to a mail, nor call everyone in a chat."""
    for url in re.findall(r"\w+://[^\s,]+", urls):
        text = text.replace(url, "***")
    text = _MENTION.sub("\\g<0>\N{WORD JOINER}", " ".join(_CONTROL.sub(" ", without_credentials(text)).split()))
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _why_unsent(request: Mapping[str, str]) -> str | None:
    # With -P the working folder, which may be a branch's, is not searched for modules.
    command = [sys.executable, "-P", "-m", __name__]
    try:
        ended = subprocess.run(command, input=json.dumps(request).encode(), capture_output=True, timeout=LIMIT_S)
    except subprocess.TimeoutExpired:
        return f"there was no answer in {LIMIT_S} s"
    except OSError as error:
        return f"its sender could not be started ({error.strerror})"
    if ended.returncode == _NOT_UNDERSTOOD:
        return "Apprise does not understand a URL"
    return "a service could not be reached, or refused it" if ended.returncode else None


def send(
    urls: str | None,
    title: str,
    lines: Iterable[str],
    links: Mapping[str, str | None] | None = None,
    kind: Kind = "info",
) -> bool:
    """Says whether every service took it, within LIMIT_S. Without `urls` it does nothing.

    `urls` are parted by spaces or commas. `links` are by their labels, and an empty one is left out.
    """
    if not (urls and urls.strip()):
        return False
    body = [_plain(line, urls, _MAX_LINE) for line in lines]
    body += [f"{_plain(label, urls, _MAX_TITLE)}: {link}" for label, link in (links or {}).items() if link]
    title = _plain(title, urls, _MAX_TITLE)
    if why := _why_unsent({"urls": urls, "title": title, "body": "\n".join(body) or title, "kind": kind}):
        with suppress(OSError):
            log.warning("warning: a message was not delivered: %s. Check SCREENTEST_NOTIFY, or `notify`.", why)
    return not why


def send_beside(
    urls: str | None,
    title: str,
    lines: Iterable[str],
    links: Mapping[str, str | None] | None = None,
    kind: Kind = "info",
) -> None:
    """As `send`, but it returns at once. Only the program's exit waits for it."""
    if urls:
        threading.Thread(target=send, args=(urls, title, list(lines), links, kind), daemon=False).start()


def _deliver(request: Mapping[str, str]) -> int:
    import apprise

    services = apprise.Apprise()
    is_understood = services.add(request["urls"])
    is_sent = services.notify(request["body"], request["title"], request["kind"], body_format="text")
    return int(not is_sent) if is_understood else _NOT_UNDERSTOOD


if __name__ == "__main__":
    threading.Timer(2 * LIMIT_S, os._exit, [1]).start()  # in case its parent is killed
    try:
        os._exit(_deliver(json.load(sys.stdin)))
    finally:
        os._exit(1)
