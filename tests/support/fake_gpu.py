"""The real probe on the rehearsal host, over stand-ins for CUDA, NVML and the parts of ComfyUI that it hooks.

They follow the documented behaviour of those, so they show how the probe reckons, not how a GPU behaves.
"""

import asyncio
import ctypes
import importlib.util
import json
import struct
import sys
from types import SimpleNamespace as Fake

from screentest.rehearsal.engine import SCHEMA
from screentest.rehearsal.nodes import NODES, NodeType
from tests.support.commands import ROOT

GIB = 2**30
_spec = importlib.util.spec_from_file_location("probe", ROOT / "comfy_nodes/probe/__init__.py")
probe = sys.modules["probe"] = importlib.util.module_from_spec(_spec)  # alone: the rest of the pack needs torch
_spec.loader.exec_module(probe)


class Gpu:
    """It is torch.cuda and the NVML library at once."""

    capacity, set_aside = 24 * GIB, GIB // 4

    def __init__(self):
        self.now, self.peak = {"allocated": 0, "reserved": 0}, {"allocated": 0, "reserved": 0}
        self.outside_torch, self.nvml_status, self.nvml_readings, self.polls = GIB, 0, 0, 0
        self.system = {"comfyui_version": "0.30.0"}

    @property
    def used(self):
        return self.now["reserved"] + self.outside_torch

    def allocate(self, size):
        self.now["allocated"] += size
        self.now["reserved"] = max(self.now.values())
        self.peak = {kind: max(self.peak[kind], self.now[kind]) for kind in self.now}

    def empty(self, size, **_):
        self.allocate(size)
        return type("Tensor", (), {"__del__": lambda _: self.allocate(-size)})()

    def empty_cache(self):
        self.now["reserved"] = self.now["allocated"]

    def synchronize(self, device):
        pass

    def reset_peak_memory_stats(self, device):
        self.peak = dict(self.now)

    def memory_stats(self, device):
        sizes = {"current": self.now, "peak": self.peak}
        return {f"{kind}_bytes.all.{when}": sizes[when][kind] for when in sizes for kind in self.now}

    def get_device_properties(self, device):
        return Fake(name="RTX 3090", major=8, minor=6, uuid="1234")

    def nvmlInit_v2(self):
        return self.nvml_status

    def nvmlDeviceGetHandleByUUID(self, uuid, handle):
        return 0 if uuid == b"GPU-1234" else 6

    def nvmlSystemGetDriverVersion(self, text, length):
        text.value = b"580.65"

    def nvmlDeviceGetMemoryInfo_v2(self, handle, memory):
        if ctypes.string_at(memory, 4) != struct.pack("I", 0x02000028):
            return 25
        sizes = self.capacity + self.set_aside, self.set_aside, self.capacity - self.used, self.used
        ctypes.memmove(memory, struct.pack("I4Q", 0x02000028, *sizes), 40)
        self.nvml_readings += 1
        return self.nvml_status

    def system_stats(self):
        spare = self.now["reserved"] - self.now["allocated"]
        sizes = {"vram_total": self.capacity, "vram_free": self.capacity - self.used + spare}
        sizes |= {"torch_vram_total": self.now["reserved"], "torch_vram_free": spare}
        self.polls += 1
        return {"system": self.system, "devices": [{"type": "cuda", **sizes}]}


class GpuHost:
    """Change `gpu` or `modules` as the test needs, then call `launch`."""

    def __init__(self, host, monkeypatch):
        class PromptExecutor:
            def execute(self, prompt, prompt_id, work):
                return work()

        class ProgressRegistry:
            def start_progress(self, node_id):
                pass

            def finish_progress(self, node_id):
                pass

        self._host, self._monkeypatch, self._routes = host, monkeypatch, {}
        self.executor, self._registry = PromptExecutor(), ProgressRegistry()
        self.gpu, self.serves_probe = Gpu(), lambda path: True
        routes = Fake(get=lambda path: lambda handler: self._routes.update({path: handler}))
        self.modules = {
            "torch": Fake(cuda=self.gpu, empty=self.gpu.empty, uint8=None, version=Fake(hip=None)),
            "comfy.model_management": Fake(get_torch_device=lambda: Fake(type="cuda")),
            "execution": Fake(PromptExecutor=PromptExecutor),
            "comfy_execution.progress": Fake(ProgressRegistry=ProgressRegistry),
            "folder_paths": Fake(get_folder_paths=lambda _: []),
            "server": Fake(PromptServer=Fake(instance=Fake(routes=routes))),
            "aiohttp.web": Fake(json_response=lambda content, status=200: (content, status)),
        }

    def launch(self):
        patch, host = self._monkeypatch, self._host
        for name, module in self.modules.items():
            patch.setitem(sys.modules, name, module)
        spike = importlib.import_module("probe.spike").ScreentestSpike
        definition = {"input": spike.INPUT_TYPES(), "output": list(spike.RETURN_TYPES), "output_node": True}
        definition = json.loads(json.dumps(definition))
        patch.setitem(NODES, spike.__name__, NodeType(lambda _, **inputs: spike().run(**inputs), definition))
        patch.setitem(SCHEMA, spike.__name__, definition)
        self.probe = probe.Probe()
        with patch.context() as briefly:
            briefly.setattr(ctypes, "CDLL", lambda name: self.gpu)
            self.probe.install()
        execute = host.engine._execute
        host.engine._execute = lambda job: self._execute(job, lambda: execute(job))
        host.intercept, host.filter_event = self._serve, self._note
        return self

    def _execute(self, job, work):
        self._registry.dynprompt, self._node = Fake(get_node=job[2].get), None
        return self.executor.execute(job[2], job[1], work)

    def _note(self, type, data):
        if type == "execution_success" or (type == "executing" and data["node"]):
            self._registry.finish_progress(self._node)
            if node := data.get("node"):
                self._registry.start_progress(node_id=node)
                self._node = node
        return True

    def _serve(self, handler, path, *_):
        start, _, last = path.rpartition("/")
        route = self._routes.get(path) or self._routes.get(start + "/{prompt_id}")
        if path == "/system_stats":
            handler.reply(self.gpu.system_stats())
        elif route and self.serves_probe(path):
            handler.reply(*asyncio.run(route(Fake(match_info={"prompt_id": last}))))
        else:
            return False
        return True
