"""The rehearsal host, with the faults of real ones on demand. It shows how the client behaves, not ComfyUI."""

import json
import shutil
import socket
import threading
from contextlib import suppress

import cv2
import numpy as np

from screentest.rehearsal.engine import SCHEMA, Engine
from screentest.rehearsal.nodes import NODES, node
from screentest.rehearsal.server import RehearsalHandler, RehearsalHost

HOSTS = {}


@node("Act", ["MODEL"], model=["MODEL", {}], action=["STRING", {}], optional={"api_key": ["STRING", {}]})
def _act(context, model, action, api_key=None):
    """Does inside a job what the test asks."""
    host = HOSTS[context.output_folder]
    if action == "oom":
        raise MemoryError("CUDA out of memory")
    if action == "hold":
        host.holding.set()
        while not host.release.wait(0.01) and not host.engine._cancelled:
            pass
    if action == "call":
        host.in_job(context)
    return (model,)


def blotches(seed, shape):
    cells = np.random.default_rng(seed).integers(256, size=(5, 8, 3), dtype=np.uint8)
    return cv2.resize(cells, shape[1::-1], interpolation=cv2.INTER_CUBIC)


@node("Spoil", ["IMAGE"], image=["IMAGE", {}], how=["STRING", {}])
def _spoil(_, image, how):
    spoilt = {
        "black": [picture * 0 for picture in image],
        "frozen": [image[0]] * len(image),
        "noise": list(np.random.default_rng(1).integers(256, size=(len(image), *image[0].shape), dtype=np.uint8)),
        "blotches": [blotches(number, image[0].shape) for number in range(len(image))],
        "short": image[: len(image) // 2],
        "grey from the start": [picture // 12 + 40 for picture in image],
    }
    return (spoilt.get(how, image),)


SCHEMA.update({name: NODES[name].definition for name in ("Act", "Spoil")})


class FaultyHandler(RehearsalHandler):
    def route(self, path, query, body):
        self.server.requests.append((self.command, path))
        if not self.server.intercept(self, path, query, body):
            self.pass_on(path, query, body)

    def pass_on(self, path, query, body):
        if path == "/prompt":
            self.server.posted.append(json.loads(body))
        super().route(path, query, body)

    def hang_up(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)
        return True


class FaultyHost(RehearsalHost):
    def __init__(self, folder):
        super().__init__(folder, FaultyHandler)
        HOSTS[self.folder / "output"] = self
        self.requests, self.posted = [], []
        self.holding, self.release = threading.Event(), threading.Event()

    def intercept(self, handler, path, query, body):
        """Replace this to answer a request yourself; return True when you did."""

    def in_job(self, context):
        """Replace this to run code inside an `Act` node whose action is `call`."""

    def filter_event(self, type, data):
        """Replace this to delay events, or return False to drop them."""
        return True

    def send(self, type, data, client_id):
        if self.filter_event(type, data):
            super().send(type, data, client_id)

    def restart(self):
        """Queue, history, temp files, inputs and sockets go; outputs stay."""
        self.engine.stop()
        for connection in list(self.sockets.values()):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.engine = Engine(self.folder / "output", self.send)
        for name in ("temp", "input"):
            shutil.rmtree(self.folder / name)
            (self.folder / name).mkdir()

    @property
    def arms_posted(self):
        return [body["extra_data"].get("extra_pnginfo", {}).get("screentest", {}).get("arm") for body in self.posted]

    def outputs(self):
        return sorted((self.folder / "output").rglob("*.mp4"))
