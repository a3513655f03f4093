"""Starts and stops the ComfyUI that install.py put in the cache."""

import shutil
import socket
import subprocess

import requests

from tests.live.comfyui.install import HERE, PYTHON, SOURCE
from tests.support.commands import wait_until


class ComfyUI:
    def __init__(self, folder, with_model=True):
        self.folder = folder
        for name in ("custom_nodes", "models/diffusion_models"):
            (folder / name).mkdir(parents=True)
        for nodes in HERE.glob("*nodes.py"):
            shutil.copy(nodes, folder / "custom_nodes" / f"test_{nodes.name}")
        self.checkpoint = folder / "models/diffusion_models/tiny_h3.safetensors"
        if with_model:
            subprocess.run([PYTHON, HERE / "make_tiny_h3.py", self.checkpoint], check=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        flags = "--cpu --listen 127.0.0.1 --disable-api-nodes --disable-auto-launch --database-url sqlite:///:memory:"
        command = [
            PYTHON,
            SOURCE / "main.py",
            *flags.split(),
            "--port",
            str(self.port),
            "--base-directory",
            self.folder,
        ]
        with (self.folder / "log.txt").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        wait_until(self._answers, seconds=240)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log.txt").read_text()
        try:
            return requests.get(f"{self.url}/system_stats", timeout=5).ok
        except requests.RequestException:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def get(self, path):
        return requests.get(self.url + path, timeout=30).json()

    def run(self, graph):
        """Posts a graph as it is, and returns its entry in the history."""
        reply = requests.post(f"{self.url}/prompt", json={"prompt": graph, "client_id": "tests"}, timeout=30)
        id = reply.json()["prompt_id"]
        wait_until(lambda: self.get(f"/history/{id}"))
        return self.get(f"/history/{id}")[id]
