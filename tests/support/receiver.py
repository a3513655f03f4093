"""A webhook on the loopback, for Apprise's `json://`."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "hook7Qx2Secret"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.messages.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.server.answering.wait()
        self.send_response(self.server.status)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.messages, self.status, self.answering = [], 200, threading.Event()
        self.answering.set()
        self.url = f"json://127.0.0.1:{self.server_port}/{TOKEN}"
        self.env = {"SCREENTEST_NOTIFY": self.url}

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

    @contextmanager
    def serving(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield self
        finally:
            self.answering.set()
            self.shutdown()
            self.server_close()
