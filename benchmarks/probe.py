"""What the probe costs: tiny H3 renders in one real ComfyUI, with the probe on and off by turns.

Run `scripts/test --live` once to install ComfyUI, then `.venv/bin/python -m benchmarks.probe [ROUNDS]`.
"""

import ctypes
import os
import random
import shutil
import sys
import tempfile
import time
import uuid
from pathlib import Path
from statistics import median
from types import SimpleNamespace as Fake

from screentest.render.address import parse_address
from screentest.render.client import Client
from screentest.verdict.statistics import interval
from tests.live.comfyui.server import ComfyUI
from tests.support.commands import ROOT
from tests.support.fake_gpu import probe
from tests.support.graphs import edited, tiny_h3

MODES = ("off", "on", "on, with a fake GPU")
# It times each job from outside the probe, since the host's own timestamps leave the probe's first and last work out.
SWITCH = """
import asyncio, ctypes, inspect, queue, sys, time
from types import SimpleNamespace as Fake
from aiohttp.web import json_response
from comfy_execution.graph import DynamicPrompt
from comfy_execution.progress import ProgressRegistry
from execution import PromptExecutor
from server import PromptServer

NODE_CLASS_MAPPINGS, timed = {}, queue.Queue()
libc = ctypes.CDLL(None)  # a call through it gives up the GIL, as one into NVML does
stats = {f"{kind}_bytes.all.{when}": 0 for kind in ("allocated", "reserved") for when in ("peak", "current")}
cuda = Fake(synchronize=id, reset_peak_memory_stats=id, memory_stats=lambda device: stats)
nvml = Fake(used_bytes=libc.getpid, capacity_bytes=1)


def new_probe(mode):
    probe = next(module for name, module in sys.modules.items() if name.endswith("screentest.probe"))
    for owner, name in (PromptExecutor, "execute"), *((ProgressRegistry, f"{n}_progress") for n in ("start", "finish")):
        setattr(owner, name, inspect.unwrap(getattr(owner, name)))
    recorder = probe.Recorder()
    if "GPU" in mode:
        recorder.meters = {"torch": lambda: probe.TorchMeter(cuda, 0), "device": lambda: probe.DeviceMeter(nvml)}
    return recorder, probe.hooks


@PromptServer.instance.routes.post("/switch")
async def switch(request):
    recorder, hooks = new_probe(mode := await request.json())
    if mode != "off":
        hooks.watch_jobs(recorder, PromptExecutor)
        hooks.watch_nodes(recorder, ProgressRegistry)

    def execute(original, *arguments):
        wall, cpu = time.perf_counter(), time.process_time()
        original(*arguments)
        timed.put((time.perf_counter() - wall, time.process_time() - cpu))

    hooks._wrap(PromptExecutor, "execute", execute)
    return json_response(None)


@PromptServer.instance.routes.get("/timed")
async def last(request):
    return json_response(await asyncio.to_thread(timed.get))


@PromptServer.instance.routes.post("/empty")
async def empty_jobs(request):
    mode, nodes = await request.json()
    recorder, hooks = new_probe(mode)
    graph = {str(id): {"class_type": "Empty"} for id in range(nodes)}

    class Registry(ProgressRegistry):
        pass

    class Executor:
        def execute(self, prompt, prompt_id):
            registry = Registry(prompt_id, DynamicPrompt(prompt))
            for id in prompt:
                registry.start_progress(id)
                registry.finish_progress(id)

    if mode != "off":
        hooks.watch_jobs(recorder, Executor)
        hooks.watch_nodes(recorder, Registry)
    began = time.process_time()
    for _ in range(300):
        Executor().execute(graph, "id")
    return json_response((time.process_time() - began) / 300)
"""


def post(client: Client, path: str, body: object) -> float:
    return client.request("POST", path, json=body).json()


def render(client: Client, mode: str) -> list[float]:
    post(client, "/switch", mode)
    client.submit({"prompt": edited(tiny_h3(), {f"{id}._nonce": uuid.uuid4().hex for id in "56789"})})
    return client.get("/timed")


def measure(client: Client, rounds: int) -> None:
    render(client, "off")
    turns = [{mode: render(client, mode) for mode in random.sample(MODES, len(MODES))} for _ in range(rounds)]
    for index, clock in enumerate(("wall", "CPU")):
        off = median(turn["off"][index] for turn in turns)
        print(f"{clock} time of a render, probe off: {off * 1000:.0f} ms")
        for mode in MODES[1:]:
            extra = [(turn[mode][index] - turn["off"][index]) / off for turn in turns]
            print("  {}: {:+.2%} (90% interval {:+.2%} to {:+.2%})".format(mode, median(extra), *interval(extra)))
    for mode in MODES[1:]:
        none, many = (post(client, "/empty", [mode, n]) - post(client, "/empty", ["off", n]) for n in (0, 100))
        print(f"CPU time in empty jobs, {mode}: {none * 1e6:.0f} µs a job, {(many - none) * 1e4:.0f} µs a node")
    began = time.perf_counter()
    for _ in range(100):
        client.get_optional("/screentest/v1/jobs/unknown")
    print(f"one request to the probe, on loopback: {(time.perf_counter() - began) * 10:.1f} ms")


def measure_readings(seconds: float = 10) -> None:
    began, meter = time.process_time(), probe.DeviceMeter(Fake(used_bytes=ctypes.CDLL(None).getpid, capacity_bytes=1))
    time.sleep(seconds)
    rate, share = meter.close()["samples_per_s"], (time.process_time() - began) / seconds
    print(f"reading a fake NVML {rate:.0f} times a second: {share:.2%} of one core")


def main() -> None:
    measure_readings()
    os.environ["OMP_NUM_THREADS"] = "1"  # torch's spinning threads would drown the difference
    with tempfile.TemporaryDirectory() as name:
        host = ComfyUI(Path(name))
        shutil.copytree(ROOT / "comfy_nodes", host.folder / "custom_nodes/screentest", dirs_exist_ok=True)
        (host.folder / "custom_nodes/switch.py").write_text(SWITCH)
        host.start()
        try:
            for letter in "ab":
                picture = ROOT / "experiments/019-sparse-attention/inputs/robot.png"
                shutil.copy(picture, host.folder / f"input/ref_{letter}.png")
            measure(Client(parse_address(host.url)), int(sys.argv[1]) if sys.argv[1:] else 200)
        finally:
            host.kill()


if __name__ == "__main__":
    main()
