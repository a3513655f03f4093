"""The host's websocket. It adds timings and promptness; nothing depends on it."""

import json
import logging
import threading
import time
import uuid
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlencode

import websocket

from screentest.errors import ServiceFailed
from screentest.render.client import Client

log = logging.getLogger(__name__)
CLOSING = ("execution_success", "execution_error", "execution_interrupted")
_CONNECT_S, _PING_S = 3, 20
_SOCKET_ERRORS = (websocket.WebSocketException, OSError, ValueError)


class Event(NamedTuple):
    arrived: float
    type: str
    data: dict[str, Any]


class Listener:
    """One connection, always read, because a client that stops reading stalls the events of all.

    It never reconnects under its own id: the host can leave such a socket open and silent.
    """

    def __init__(self, client: Client) -> None:
        self.client_id = uuid.uuid4().hex
        self.events: list[Event] = []
        self.job_ended = threading.Event()
        self.is_open = False
        self._prompt_id: str | None = None
        query = urlencode({**client.address.query, "clientId": self.client_id})
        self._socket = websocket.WebSocket(
            sslopt={"ca_certs": client.ca_file} if client.ca_file else {}, skip_utf8_validation=True
        )
        try:
            self._socket.connect(  # type: ignore[no-untyped-call]
                f"ws{client.url.removeprefix('http')}/ws?{query}",
                header=client.address.headers,
                timeout=_CONNECT_S,
                redirect_limit=0,
                suppress_origin=True,
                http_no_proxy=["*"] if client.address.is_local else None,
            )
            self._socket.recv()  # the greeting shows that the host has registered this id
        except _SOCKET_ERRORS:
            self.close()
            return
        self.is_open = True
        self._socket.settimeout(_PING_S)
        threading.Thread(target=self._read, daemon=True).start()
        with suppress(ServiceFailed):
            subscription = {"clientId": self.client_id, "enabled": True}
            client.request("PATCH", "/internal/logs/subscribe", json=subscription, timeout_s=_CONNECT_S)

    def follow(self, prompt_id: str) -> None:
        self._prompt_id, self.events = prompt_id, []
        self.job_ended.clear()

    def heard(self, *types: str) -> bool:
        return any(event.type in types for event in self.events)

    def close(self) -> None:
        self.is_open = False
        with suppress(*_SOCKET_ERRORS):
            self._socket.abort()  # type: ignore[no-untyped-call]
        self._socket.shutdown()  # type: ignore[no-untyped-call]

    def _read(self) -> None:
        with suppress(*_SOCKET_ERRORS, AttributeError):
            while self.is_open:
                try:
                    opcode, payload = self._socket.recv_data()
                except websocket.WebSocketTimeoutException:
                    self._socket.ping()  # proxies drop idle sockets, and one step can take minutes
                    continue
                if opcode == websocket.ABNF.OPCODE_CLOSE:
                    break
                if opcode == websocket.ABNF.OPCODE_TEXT:  # binary frames are previews
                    self._keep(time.monotonic(), json.loads(payload))
        self.close()

    def _keep(self, arrived: float, message: dict[str, Any]) -> None:
        type, data = message.get("type"), message.get("data")
        if not isinstance(data, dict) or type == "progress_state":
            return
        if type in ("logs", "status") or data.get("prompt_id", "") == self._prompt_id:
            self.events.append(Event(arrived, str(type), data))
            if type == "executing" and data.get("node") is None:  # sent once the history is written
                self.job_ended.set()
