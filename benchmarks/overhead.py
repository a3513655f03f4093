"""What screentest itself costs: start-up, the preflight, the gap between renders and the demo.

Run `scripts/test --live` once to install ComfyUI, then `.venv/bin/python -m benchmarks.overhead`.
"""

import json
import shutil
import sys
import tempfile
import uuid
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from statistics import median

import websocket

from benchmarks.timing import SCREENTEST, cost, side_by_side
from screentest.render.address import parse_address
from screentest.render.client import Client
from screentest.render.history import FinishedJob
from tests.live.comfyui.server import ComfyUI
from tests.support.commands import ROOT
from tests.support.graphs import edited, tiny_h3

EXPERIMENT_19 = ROOT / "experiments/019-sparse-attention"
JOBS = 20
# Enough for the preflight to pass: it reads definitions and names, never weights.
SPARSE_NODE = """
class H3SparseAttention:
    RETURN_TYPES = ("MODEL",)
    INPUT_TYPES = classmethod(lambda cls: {"required": {
        "model": ("MODEL",), "video_budget": ("FLOAT", {}), "denser_early_late_steps": ("BOOLEAN", {})}})
NODE_CLASS_MAPPINGS = {"H3SparseAttention": H3SparseAttention}
"""


def add_stand_ins(folder: Path) -> None:
    (folder / "custom_nodes/H3-Optimizations").mkdir()
    (folder / "custom_nodes/H3-Optimizations/__init__.py").write_text(SPARSE_NODE)
    folders = {"unet_name": "diffusion_models", "clip_name": "text_encoders", "vae_name": "vae"}
    for workflow in EXPERIMENT_19.glob("*.api.json"):
        for node in json.loads(workflow.read_text()).values():
            for name in folders.keys() & node["inputs"].keys():
                (folder / "models" / folders[name]).mkdir(exist_ok=True)
                (folder / "models" / folders[name] / node["inputs"][name]).touch()


def last_gaps_s(host: ComfyUI) -> list[float]:
    jobs = [FinishedJob(entry) for entry in host.get("/history").values()][-JOBS:]
    return [later.started_s - earlier.ended_s for earlier, later in pairwise(jobs)]


def post_like_a_bare_client(host: ComfyUI) -> None:
    """The floor: post each job on the closing event of the last, and do nothing else."""
    client = Client(parse_address(host.url))
    with closing(websocket.create_connection(f"ws://127.0.0.1:{host.port}/ws?clientId=bare")) as socket:
        for _ in range(JOBS):
            client.submit({"prompt": edited(tiny_h3(), {"8._nonce": uuid.uuid4().hex}), "client_id": "bare"})
            while json.loads(socket.recv())["type"] != "execution_success":
                pass


def measure_gaps(host: ComfyUI, folder: Path) -> None:
    for name in "ab":
        shutil.copy(EXPERIMENT_19 / "inputs/robot.png", host.folder / f"input/ref_{name}.png")
    (folder / "EXPERIMENT.md").write_text(f"---\nseeds: {JOBS // 2}\n---\n")
    for arm, steps in (("baseline", 20), ("fewer", 10)):
        (folder / f"{arm}.api.json").write_text(json.dumps(edited(tiny_h3(), {"10.steps": steps})))
    cost([*SCREENTEST, "render", folder, "--host", host.url], cwd=folder)
    ours = last_gaps_s(host)
    post_like_a_bare_client(host)
    for name, gaps in (("screentest", ours), ("a bare client", last_gaps_s(host))):
        print(f"gap between renders with {name}: median {median(gaps):.3f} s, worst {max(gaps):.3f} s")


def main() -> None:
    ours, python = side_by_side([*SCREENTEST, "--help"], [sys.executable, "-c", "pass"], rounds=15)
    print(f"--help: {ours.wall_s:.2f} s, {ours.wall_s / python.wall_s:.1f} times an empty Python")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(f"demo: {cost([*SCREENTEST, 'demo'], cwd=folder).wall_s:.1f} s")
        host = ComfyUI(folder / "comfyui")
        add_stand_ins(host.folder)
        host.start()
        try:
            offline = [*SCREENTEST, "check", EXPERIMENT_19, "--store", folder / "store"]
            live, alone = side_by_side([*offline, "--host", host.url], offline)
            print(f"preflight of experiment 19: {live.wall_s:.2f} s, {live.wall_s / alone.wall_s:.1f} times offline")
            measure_gaps(host, folder)
        finally:
            host.kill()


if __name__ == "__main__":
    main()
