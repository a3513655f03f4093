"""A small host that speaks ComfyUI's protocol on loopback, with no model and no GPU."""

import base64
import email
import email.policy
import hashlib
import json
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from websocket import ABNF

from screentest.rehearsal.engine import SCHEMA, Engine, Json

_WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"  # RFC 6455
_STATS = {
    "system": {"comfyui_version": "rehearsal", "argv": ["rehearsal"]},
    "devices": [{"name": "rehearsal", "type": "cpu"}],
}


class RehearsalHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "RehearsalHost"

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _serve(self) -> None:
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.route(url.path, dict(parse_qsl(url.query)), body)

    do_GET = do_HEAD = do_POST = do_PATCH = _serve

    def reply(self, content: object, status: int = 200) -> None:
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/" + ("octet-stream" if data is content else "json"))
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def route(self, path: str, query: dict[str, str], body: bytes) -> None:
        engine = self.server.engine
        match self.command, *path.removeprefix("/api").strip("/").split("/"):
            case "GET", "system_stats":
                self.reply(_STATS)
            case "GET", "object_info":
                self.reply(SCHEMA)
            case "GET", "queue":
                self.reply(engine.queue())
            case "GET", "history":
                self.reply(dict(list(engine.history.items())[-int(query.get("max_items", 0)) :]))
            case "GET", "history", prompt_id:
                self.reply({prompt_id: engine.history[prompt_id]} if prompt_id in engine.history else {})
            case "GET", "internal", "logs", "raw":
                self.reply({"entries": list(engine.log_entries)})
            case "GET", "ws":
                self._hold_socket(query.get("clientId", ""))
            case "GET" | "HEAD", "view":
                file = self.server.path_of(query.get("type", "output"), query.get("subfolder", ""), query["filename"])
                self.reply(*((file.read_bytes(), 200) if file.is_file() else (b"", 404)))
            case "POST", "prompt":
                answer = engine.submit(json.loads(body))
                self.reply(answer, 400 if "error" in answer else 200)
            case "POST", "upload", "image":
                self.reply(self._upload(body))
            case "POST", "jobs", prompt_id, "cancel":
                self.reply({"cancelled": engine.cancel(prompt_id)})
            case "POST", "free":
                engine.free()
                self.reply(b"")
            case "PATCH", "internal", "logs", "subscribe":
                engine.log_subscribers.add(json.loads(body)["clientId"])
                self.reply(b"")
            case _:
                self.reply(b"", 404)

    def _upload(self, body: bytes) -> Json:
        heading = f"Content-Type: {self.headers['content-type']}\r\n\r\n".encode()
        form = email.message_from_bytes(heading + body, policy=email.policy.HTTP)
        parts: dict[Any, Any] = {part.get_param("name", header="content-disposition"): part for part in form.walk()}
        type = parts["type"].get_payload() if "type" in parts else "input"
        content, wanted = parts["image"].get_payload(decode=True), Path(parts["image"].get_filename())
        path, copies = self.server.path_of(type, "", wanted.name), 0
        while path.exists() and path.read_bytes() != content:
            copies += 1
            path = path.with_name(f"{wanted.stem} ({copies}){wanted.suffix}")
        path.write_bytes(content)
        return {"name": path.name, "subfolder": "", "type": type}

    def _hold_socket(self, client_id: str) -> None:
        proof = hashlib.sha1((self.headers["sec-websocket-key"] + _WEBSOCKET_GUID).encode()).digest()
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(proof).decode())
        self.end_headers()
        self.server.sockets[client_id] = self.connection
        self.server.send("status", {**self.server.engine.status(), "sid": client_id}, client_id)
        while self.connection.recv(4096):  # clients send only pings, which need no answer here
            pass
        self.server.sockets.pop(client_id, None)
        self.close_connection = True


class RehearsalHost(ThreadingHTTPServer):
    def __init__(self, folder: Path, handler: type[RehearsalHandler] = RehearsalHandler) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.folder = folder.resolve()
        for type in ("input", "output", "temp"):
            (self.folder / type).mkdir(parents=True, exist_ok=True)
        self.sockets: dict[str, socket.socket] = {}
        self._sending = threading.Lock()
        self.engine = Engine(self.folder / "output", self.send)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"

    def path_of(self, *parts: str) -> Path:
        path = self.folder.joinpath(*parts).resolve()
        return path if path.is_relative_to(self.folder) else self.folder

    def send(self, type: str, data: Json, client_id: str | None) -> None:
        text = json.dumps({"type": type, "data": data}).encode()
        frame = ABNF(fin=1, opcode=ABNF.OPCODE_TEXT, mask_value=0, data=text).format()
        for id, connection in list(self.sockets.items()):
            if client_id in (None, id):
                with self._sending, suppress(OSError):
                    connection.sendall(frame)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a client that hangs up is no news
            super().handle_error(request, client_address)

    @contextmanager
    def serving(self) -> Iterator[str]:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield self.url
        finally:
            self.engine.stop()
            self.shutdown()
            self.server_close()


@contextmanager
def rehearsal_host() -> Iterator[str]:
    """The URL of a host that lives as long as the block."""
    with (
        tempfile.TemporaryDirectory(prefix="rehearsal-", ignore_cleanup_errors=True) as folder,
        RehearsalHost(Path(folder)).serving() as url,
    ):
        yield url
