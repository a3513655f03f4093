"""The probe's figures for a job, where the host has it, and a check of them against a spike of known size."""

import json
import uuid
from contextlib import closing
from typing import TypeVar

from pydantic import ValidationError

from screentest.errors import ServiceFailed
from screentest.experiment.workflow_file import parse_workflow
from screentest.render.client import Client, Json
from screentest.render.events import Listener
from screentest.render.host import PROBE, Host, Launch
from screentest.render.job import Job, Refused
from screentest.render.vram import VramWatch, is_saturated
from screentest.store.records import NodeFigures, Peaks, Render, Timing, Vram

P = TypeVar("P", bound=Peaks)
_MIB = 2**20
_SPIKE_MIB, _TOLERANCE_MIB, _REST_S = 256, 2, 0.6


class ProbedJob(Peaks):
    idle_bytes: int = 0
    capacity_bytes: int = 0
    samples_per_s: float = 0
    nodes: list[NodeFigures]
    absent: dict[str, str]


def _probed(client: Client, prompt_id: str) -> ProbedJob:
    reply = client.get_optional(f"{PROBE}/jobs/{prompt_id}")
    try:
        return ProbedJob.model_validate(reply)
    except ValidationError:
        raise ServiceFailed("the probe has no readable record of the job") from None


def _floored(peaks: P) -> P:
    """What torch reserved was on the device, even if no reading of the driver fell in that moment."""
    if peaks.device_peak_bytes is None:
        return peaks
    return peaks.model_copy(update={"device_peak_bytes": max(peaks.device_peak_bytes, peaks.torch_reserved_bytes or 0)})


def _vram(job: ProbedJob, polled: Vram | None) -> Vram | None:
    """Each figure by the better method that gave one. The curve is always polled."""
    if job.torch_peak_bytes is None:
        return polled
    torch = {"torch_method": "probe", **job.model_dump(include={"torch_peak_bytes", "torch_reserved_bytes"})}
    if job.device_peak_bytes is None:
        return polled and polled.model_copy(update=torch)
    return Vram(
        **torch,
        **job.model_dump(include={"device_peak_bytes", "idle_bytes", "capacity_bytes", "samples_per_s"}),
        device_method="nvml",
        saturated=is_saturated(job.device_peak_bytes, job.capacity_bytes),
        samples=polled.samples if polled else [],
    )


def _timing(job: ProbedJob, render: Render) -> Timing:
    """The probe's sampling time goes first, not only where the websocket failed: a pair needs one method."""
    graph = parse_workflow(json.dumps(render.graph), "the stored graph")
    spans = [node.seconds for node in job.nodes if node.id in graph.nodes and graph.nodes[node.id].samples]
    if not spans or render.timing.total_s is None:  # it failed, or reused an earlier job's work
        return render.timing
    update = {"sampling_s": round(sum(spans), 3), "sampling_method": "probe", "sampling_absent": None}
    return render.timing.model_copy(update=update)


def with_probe_figures(host: Host, render: Render) -> Render:
    """Asked once, without patience: the render stands without them."""
    try:
        if not host.has_probe:
            return render
        job = _probed(host.client, render.prompt_id)
    except ServiceFailed as error:
        return render.model_copy(update={"probe_absent": {"jobs": str(error).rstrip(".")}})
    vram = _vram(_floored(job), render.vram)
    return render.model_copy(
        update={
            "vram": vram,
            "vram_absent": None if vram else render.vram_absent,
            "timing": _timing(job, render),
            "nodes": list(map(_floored, job.nodes)),
            "probe_absent": job.absent,
        }
    )


def _run_spikes(launch: Launch, host: Host, *steps: tuple[int, float]) -> tuple[list[NodeFigures], Vram | None]:
    """Each step takes some MiB for some seconds. Returns them as the probe saw them, and the job as polling did."""
    graph: Json = {}
    for number, (mebibytes, hold_s) in enumerate(steps):
        after = [str(number - 1), 0] if number else uuid.uuid4().hex  # new, or the host would answer from its cache
        inputs = {"after": after, "mebibytes": mebibytes, "hold_s": hold_s}
        graph[str(number)] = {"class_type": "ScreentestSpike", "inputs": inputs}
    with closing(Listener(host.client)) as listener:
        job = Job(host, str(uuid.uuid4()), launch.id, listener)
        watch = VramWatch(host.client, launch.environment([]).device_type)
        try:
            with job.cancelled_on_interrupt():
                job.post(graph, {})
                finished = job.wait()
        except Refused as refusal:
            raise ServiceFailed(f"The probe's test did not run: {refusal}") from None
        finally:
            watch.stop()
    if not (finished and finished.succeeded):
        raise ServiceFailed(f"The probe's test failed: {finished.error if finished else 'the host forgot the job'}.")
    probed = _probed(host.client, job.prompt_id)
    if len(probed.nodes) != len(steps) or probed.torch_peak_bytes is None:
        why = "; ".join(dict.fromkeys(probed.absent.values())) or "it did not see every node"
        raise ServiceFailed(f"The probe's memory figures cannot be tested: {why}.")
    return probed.nodes, watch.during(finished, job.posted_at)


def _mib(size_bytes: int | None, over: int | None) -> float:
    return ((size_bytes or 0) - (over or 0)) / _MIB


def self_test(client: Client) -> list[str]:
    """Findings, on a host with a CUDA device. Any other host fails, since nothing was shown."""
    host = Host(client)
    launch = host.launch()
    if not (found := launch.probe):
        raise ServiceFailed(f"{client.url} has no probe. Run `screentest host add screentest --comfyui DIR` there.")
    rest = 0, _REST_S
    (_, spike, after), polled = _run_spikes(launch, host, rest, (_SPIKE_MIB, 0), rest)
    # Against the node after it, so that a peak which is never reset fails too.
    caught = _mib(spike.torch_peak_bytes, after.torch_peak_bytes)
    said = f"A spike of {_SPIKE_MIB} MiB, in a node of {spike.seconds * 1000:.0f} ms: the probe saw {caught:.0f} MiB"
    if abs(caught - _SPIKE_MIB) > _TOLERANCE_MIB:
        raise ServiceFailed(f"{said}. Do not trust its figures on this host.")
    seen = f"saw {max(0, _mib(polled.torch_peak_bytes, after.torch_peak_bytes)):.0f} MiB" if polled else "saw nothing"
    lines = [f"{found.gpu}, architecture {found.architecture}, driver {found.driver or 'unknown'}."]
    lines.append(f"{said}, and polling {seen}.")
    if after.device_peak_bytes is None:
        return [*lines, f"The device's peak will be polled: {found.absent.get('device', 'NVML failed in the job')}."]

    (_, before, held), _ = _run_spikes(launch, host, (0, 0), (0, 0), (_SPIKE_MIB, _REST_S))
    reserved = _mib(held.torch_reserved_bytes, before.torch_reserved_bytes)
    taken = _mib(held.device_peak_bytes, before.device_peak_bytes)
    said = f"Held for {_REST_S} s: torch reserved {reserved:.0f} MiB more, and NVML saw {taken:.0f} MiB more"
    if taken < reserved / 2:  # loosely, since other programs move this figure too
        raise ServiceFailed(f"{said}. Try again with nothing else on the GPU; if it stays so, do not trust NVML's.")
    return [*lines, f"{said}."]
