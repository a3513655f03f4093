"""Debian's Firefox, driven by WebDriver BiDi. Playwright drives only a build of its own."""

import base64
import json
import os
import shutil
import subprocess
from contextlib import closing, contextmanager
from itertools import count

import pytest
import websocket

from tests.support.commands import wait_until

# It must reach nothing but the page, and play without a click.
_PREFERENCES = {"network.dns.disabled": True, "media.autoplay.default": 0}


class Firefox:
    def __init__(self, socket):
        self._socket, self._ids, self.errors = socket, count(), []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._context = self._call("browsingContext.getTree")["contexts"][0]["context"]

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": (id := next(self._ids)), "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv())).get("id") != id:
            if reply["params"]["level"] == "error":
                self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url, width=1440, height=900):
        self._call("browsingContext.setViewport", context=self._context, viewport={"width": width, "height": height})
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        script = f"Promise.resolve({expression}).then(JSON.stringify)"
        found = self._call("script.evaluate", expression=script, target={"context": self._context}, awaitPromise=True)
        assert found["type"] == "success", found
        return json.loads(found["result"].get("value", "null"))

    def wait_for_function(self, expression):
        wait_until(lambda: self.evaluate(expression))

    def press(self, key):
        strokes = [{"type": way, "value": key} for way in ("keyDown", "keyUp")]
        self._call(
            "input.performActions", context=self._context, actions=[{"type": "key", "id": "k", "actions": strokes}]
        )

    def screenshot(self):
        return base64.b64decode(self._call("browsingContext.captureScreenshot", context=self._context)["data"])


@contextmanager
def running_firefox(profile):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("no Firefox on the PATH")
    profile.mkdir()
    (profile / "user.js").write_text("".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in _PREFERENCES.items()))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env={**os.environ, "HOME": str(profile)}, **quiet) as process:
        try:
            note = profile / "WebDriverBiDiServer.json"
            wait_until(lambda: note.exists() and note.read_text(), seconds=120)
            url = "ws://{ws_host}:{ws_port}/session".format(**json.loads(note.read_text()))
            with closing(websocket.create_connection(url, timeout=120, suppress_origin=True)) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
