"""The review's server. It listens on loopback, and answers only its own page."""

import json
import logging
import re
import secrets
import sys
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any

import av

from screentest.errors import BadInput
from screentest.review.ballot import Ballot
from screentest.review.copies import TYPES, Copies

log = logging.getLogger(__name__)

_PAGE = {"page.html": "text/html", "page.css": "text/css", "page.js": "text/javascript", "screen.js": "text/javascript"}
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, for the sake of SSH tunnels
_MAX_BODY_BYTES = 4096
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
}


@dataclass
class Reply:
    status: int
    content: str | bytes = ""
    type: str = "text/plain; charset=utf-8"
    headers: dict[str, str] = field(default_factory=dict)


def _ranged(content: bytes, type: str, header: str) -> Reply:
    """Browsers seek only in media that they can fetch in parts."""
    size = len(content)
    if not (asked := re.fullmatch(r"bytes=(?:(\d{1,18})-(\d{0,18})|-(\d{1,18}))", header)):
        return Reply(200, content, type, {"Accept-Ranges": "bytes"})
    first = int(asked[1]) if asked[1] else max(0, size - int(asked[3]))
    last = min(int(asked[2] or size), size - 1)
    if first > last:
        return Reply(416, headers={"Content-Range": f"bytes */{size}"})
    return Reply(206, content[first : last + 1], type, {"Content-Range": f"bytes {first}-{last}/{size}"})


class ReviewHandler(BaseHTTPRequestHandler):
    server: "ReviewServer"
    _is_last = False

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _serve(self) -> None:
        reply = self._route(self._body())  # read even if refused: closing with it unread resets the connection
        content = reply.content.encode() if isinstance(reply.content, str) else reply.content
        self.send_response(reply.status)
        own = {"Content-Type": reply.type, "Content-Length": str(len(content))}
        for name, value in (_HEADERS | own | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)
        if self._is_last:
            self.server.shutdown()

    do_GET = do_POST = _serve

    def _body(self) -> object:
        try:
            length = int(self.headers.get("Content-Length", 0))
            return json.loads(self.rfile.read(length)) if 0 < length <= _MAX_BODY_BYTES else None
        except (ValueError, RecursionError):
            return None

    def _is_own_page(self, secret: str) -> bool:
        host = self.headers.get("Host", "")  # another name for this address is DNS rebinding
        return (
            bool(_OWN_HOST.fullmatch(host))
            and self.headers.get("Origin") in (None, f"http://{host}")
            and secrets.compare_digest(secret.encode(), self.server.secret.encode())
        )

    def _route(self, body: object) -> Reply:
        secret, *path = self.path.partition("?")[0].removeprefix("/").split("/")
        if not self._is_own_page(secret):
            return Reply(403, "Open the address that `screentest review` printed. Each launch has a new one.")
        if self.command == "POST" and self.headers.get_content_type() != "application/json":
            return Reply(415, "Send application/json.")
        match self.command, *path:
            case ("GET",):
                return Reply(302, headers={"Location": f"/{secret}/"})
            case "GET", "questions":
                return self._questions()
            case "GET", name if (name := name or "page.html") in _PAGE:
                return Reply(200, (files(__package__) / name).read_bytes(), f"{_PAGE[name]}; charset=utf-8")
            case "GET", "media", token, name if name in TYPES:
                return self._media(token, name)
            case "POST", "vote":
                return self._vote(body)
            case "POST", "finish":
                self._is_last = True
                return Reply(200, "{}", "application/json")
        return Reply(404, "There is no such page.")

    def _questions(self) -> Reply:
        return Reply(200, json.dumps({"questions": self.server.ballot.public()}), "application/json")

    def _vote(self, body: object) -> Reply:
        try:
            match body:
                case {"id": str(id), "choice": str(choice)} if self.server.ballot.vote(id, choice):
                    return self._questions()
        except OSError as error:
            log.error("error: a vote was not saved: %s", error)
            return Reply(500, f"The store cannot be written: {error.strerror}. Put that right, and vote again.")
        return Reply(400, "That answers no open question. Reload the page.")

    def _media(self, token: str, name: str) -> Reply:
        try:
            if folder := self.server.copies.folder(token):
                return _ranged((folder / name).read_bytes(), TYPES[name], self.headers.get("Range", ""))
        except (BadInput, OSError, av.FFmpegError) as error:
            log.error("error: a pair cannot be shown: %s", error)  # not for the page: a file's name tells its arm
            return Reply(500, "This pair cannot be shown. The terminal says why.")
        return Reply(404, "There is no such clip.")


class ReviewServer(ThreadingHTTPServer):
    request_queue_size = 32

    def __init__(self, ballot: Ballot, port: int) -> None:
        self.ballot, self.copies, self.secret = ballot, Copies(ballot.showings), secrets.token_hex(16)
        try:
            super().__init__(("127.0.0.1", port), ReviewHandler)
        except OSError as error:
            raise BadInput(f"Port {port} cannot be used: {error.strerror}. Leave out --port, for a free one.") from None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/{self.secret}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # browsers hang up on media all the time
            super().handle_error(request, client_address)

    def server_close(self) -> None:
        super().server_close()
        self.copies.close()
