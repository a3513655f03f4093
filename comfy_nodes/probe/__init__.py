"""The probe: measures every job from inside ComfyUI's process, and serves the figures read-only.

ComfyUI's modules are imported where they are used, so that one that is missing costs only its own figures.
"""

import sys
import uuid
from pathlib import Path
from typing import Any

from . import hooks
from .meters import DeviceMeter, TorchMeter
from .models import list_models
from .nvml import Nvml
from .packs import by_name, find_packs
from .recorder import Json, Recorder, excused

ROUTES = "/screentest/v1"


class Probe:
    def __init__(self) -> None:
        self.recorder = Recorder()
        self._launch = uuid.uuid4().hex[:12]
        self._gpu: Json = dict.fromkeys(("gpu", "architecture", "driver"))
        self._packs: dict[Path, Json] | None = None

    def install(self) -> None:
        absent = self.recorder.absent
        with excused(absent, "routes"):
            self._add_routes()
        with excused(absent, "packs"):
            import folder_paths

            self._packs = find_packs(folder_paths.get_folder_paths("custom_nodes"))  # now: a later pull is not running
        with excused(absent, "torch"):
            self._find_gpu()
        if "torch" in absent:
            absent["device"] = absent["torch"]
        with excused(absent, "jobs"):
            from execution import PromptExecutor

            hooks.watch_jobs(self.recorder, PromptExecutor)
        with excused(absent, "nodes"):
            from comfy_execution.progress import ProgressRegistry

            hooks.watch_nodes(self.recorder, ProgressRegistry)

    def _find_gpu(self) -> None:
        import torch
        from comfy.model_management import get_torch_device

        device = get_torch_device()
        if device.type != "cuda":
            self.recorder.absent["torch"] = f"the host renders on {device.type}, and the probe reads only CUDA memory"
            return
        card = torch.cuda.get_device_properties(device)
        self._gpu.update(gpu=card.name, architecture=None if torch.version.hip else f"{card.major}{card.minor}")
        self.recorder.meters["torch"] = lambda: TorchMeter(torch.cuda, device)
        with excused(self.recorder.absent, "device"):
            nvml = Nvml(str(card.uuid))
            self._gpu["driver"] = nvml.driver
            self.recorder.meters["device"] = lambda: DeviceMeter(nvml)

    def environment(self) -> Json:
        loaded = getattr(sys.modules.get("nodes"), "LOADED_MODULE_DIRS", None)  # complete only once the server is up
        packs = None if self._packs is None else by_name(self._packs, loaded)
        return {"launch": self._launch, **self._gpu, "packs": packs, "absent": dict(self.recorder.absent)}

    def _add_routes(self) -> None:
        from aiohttp.web import json_response
        from server import PromptServer

        async def environment(_: Any) -> Any:
            return json_response(self.environment())

        async def job(request: Any) -> Any:
            found = self.recorder.finished.get(request.match_info["prompt_id"])
            return json_response(found or {"error": "no such finished job"}, status=200 if found else 404)

        async def models(request: Any) -> Any:
            return json_response(list_models(request.match_info["folder"]))

        PromptServer.instance.routes.get(ROUTES + "/models/{folder}")(models)
        PromptServer.instance.routes.get(f"{ROUTES}/environment")(environment)
        PromptServer.instance.routes.get(ROUTES + "/jobs/{prompt_id}")(job)
