"""The probe's CUDA and NVML paths, on a fake GPU, and what the runner and the report make of its figures."""

import json
import subprocess
import threading
from pathlib import Path

import pytest

from screentest.errors import ServiceFailed
from screentest.measure.torch_peak import torch_peak_doubt
from screentest.render.address import parse_address
from screentest.render.client import Client
from screentest.render.probe import self_test
from screentest.store.records import Environment
from tests.support.commands import wait_until
from tests.support.fake_gpu import GIB, GpuHost, probe
from tests.support.graphs import patched, renumbered

CLAIMS = "claims: [{metric: vram.torch_gib, variant: lower}, {metric: time.sampling_s, variant: lower}]"


@pytest.fixture
def machine(host, monkeypatch):
    return GpuHost(host, monkeypatch)


def spiking(lab, host, gpu, *sizes_gib):
    """The arms hold 2 GiB for long enough to be polled, and their own size for no time at all."""
    sizes = iter(sizes_gib)

    def work(context):
        if "screentest" not in context.embedded:  # a warm-up
            return
        held, polls = gpu.empty(2 * GIB), gpu.polls
        wait_until(lambda: gpu.polls > polls + 1)
        gpu.empty((next(sizes) - 2) * GIB)
        del held
        gpu.empty_cache()

    host.in_job = work
    variant = renumbered(patched("Act", action="call"), {str(n): str(n + 10) for n in range(6)})
    variant["13"]["inputs"]["figures"] = 4
    lab.experiment(CLAIMS, baseline=patched("Act", action="call"), lean=variant)


def run(lab, host, command="run", status=0):
    return lab(command, "trial", "--host", host.url, "--json", status=status)


def markdown(outcome):
    return Path(outcome.json["report"]).with_suffix(".md").read_text()


def test_a_spike_is_caught_and_laid_at_its_own_node(lab, host, machine):
    spiking(lab, host, machine.launch().gpu, 9, 5)
    outcome = run(lab, host)
    vram, nodes, time, environment = outcome.renders("vram", "nodes", "time", "environment")["baseline"]
    assert (vram["torch_method"], vram["device_method"], time["sampling_method"]) == ("probe", "nvml", "probe")
    assert [vram[f"{name}_bytes"] / GIB for name in ("torch_peak", "torch_reserved", "idle", "capacity")] == [
        9,
        9,
        1,
        24,
    ]
    assert [node["torch_peak_bytes"] / GIB for node in nodes] == [9, 0, 0, 0]  # the loader ran in the warm-up
    assert nodes[0]["device_peak_bytes"] == vram["device_peak_bytes"] >= 9 * GIB
    assert nodes[1]["device_peak_bytes"] == GIB
    assert time["sampling_s"] == round(nodes[1]["seconds"], 3)
    assert (environment["architecture"], environment["driver"]) == ("86", "580.65")
    assert outcome.json["claims"][0]["effect"] == -4
    assert "9.00 GiB, probe" in markdown(outcome)
    assert any("| Act |" in row and "9.00 GiB → 5.00 GiB" in row for row in markdown(outcome).splitlines())
    wait_until(lambda: "screentest probe" not in str(threading.enumerate()), seconds=5)


def test_memory_outside_torch_is_seen_within_a_node(machine):
    gpu, recorder = machine.gpu, machine.launch().probe.recorder
    with recorder.recording("job"):
        gpu.outside_torch, readings = 7 * GIB, gpu.nvml_readings
        wait_until(lambda: gpu.nvml_readings > readings + 1, seconds=5)
        gpu.outside_torch = GIB
    assert [recorder.finished["job"][f"{name}_peak_bytes"] for name in ("device", "torch")] == [7 * GIB, 0]


def test_figures_of_different_methods_make_a_pair_but_no_difference(lab, host, machine):
    spiking(lab, host, machine.launch().gpu, 9, 5)
    machine.serves_probe = lambda path: len(host.posted) < 3
    outcome = run(lab, host)
    assert [vram["torch_method"] for vram in outcome.renders("vram").values()] == ["probe", "polled"]
    assert (len(host.posted), len(outcome.json["pairs"])) == (3, 1)
    assert [(claim["n"], claim["effect"]) for claim in outcome.json["claims"]] == [(0, None)] * 2
    assert outcome.json["table"][0]["vram.peak_gib.variant"] is None
    assert "Probe: the probe has no readable record of the job." in markdown(outcome)


def test_half_a_pair_from_before_the_probe_is_still_read_and_reused(lab, host, machine):
    spiking(lab, host, machine.launch().gpu, 9, 5)
    lean = (lab.folder / "trial/lean.api.json").rename(lab.folder / "aside")
    lab.experiment()
    machine.serves_probe = lambda path: False
    assert run(lab, host, "render").renders("probe_absent") == {"baseline": {}}
    (path,) = lab.store.glob("renders/*/*/render.json")
    new = {"nodes", "probe_absent", "packs", "architecture", "driver", "torch_reserved_bytes"}
    new |= {"sampling_method", "device_method", "torch_method"}
    old = json.loads(path.read_text(), object_hook=lambda found: {k: v for k, v in found.items() if k not in new})
    path.write_text(json.dumps(old))

    lean.rename(lab.folder / "trial/lean.api.json")
    machine.serves_probe = lambda path: True
    found = run(lab, host, "render").renders("reused", "vram")
    assert [(reused, vram["torch_method"]) for reused, vram in found.values()] == [(True, "polled"), (False, "probe")]


def test_torchs_exact_peak_says_nothing_on_a_full_card(lab, host, machine):
    machine.gpu.outside_torch = 21 * GIB
    spiking(lab, host, machine.launch().gpu, 3, 2)
    outcome = run(lab, host)
    assert [(v["saturated"], v["torch_method"]) for v in outcome.renders("vram").values()] == [(True, "probe")] * 2
    assert outcome.json["claims"][0]["n"] == 0


def test_torchs_peak_under_the_memory_compiler_passes_no_gate_and_supports_no_claim(lab, host, machine):
    machine.gpu.system = {"comfyui_version": "0.35.0", "pytorch_version": "2.11.0+cu130"}
    spiking(lab, host, machine.launch().gpu, 9, 5)
    lab.experiment(CLAIMS + "\ngates: {vram.torch_gib: 20, vram.peak_gib: 20}")
    outcome = run(lab, host, status=1)
    assert [("vram.torch_gib" in text, "may omit activations" in text) for text in outcome.json["failed_gates"]] == [
        (True, True)
    ] * 2
    assert (outcome.json["claims"][0]["n"], outcome.json["claims"][0]["effect"]) == (0, None)
    metrics, absent = outcome.renders("metrics", "absent")["baseline"]
    assert metrics["vram.torch_gib"] is None
    assert metrics["vram.peak_gib"] >= 9
    assert "--disable-comfy-compiler" in absent["vram.torch_gib"]
    assert outcome.renders("torch_doubt")["lean"] == absent["vram.torch_gib"]
    assert "9.00 GiB, probe (may omit activations)" in markdown(outcome)
    assert "9.00 GiB → 5.00 GiB (may omit activations)" in markdown(outcome)


@pytest.mark.parametrize(
    ("facts", "is_doubted"),
    [
        ({}, True),
        ({"comfyui_version": "0.33.1"}, False),
        ({"comfyui_version": "0.3.76"}, False),
        ({"comfyui_version": "0.34.0"}, True),
        ({"comfyui_version": "1.0.0"}, True),
        ({"comfyui_version": None, "pytorch_version": None}, True),
        ({"pytorch_version": "2.7.1+cu128"}, False),
        ({"pytorch_version": "2.12.0+rocm7.14"}, True),
        ({"pytorch_version": "2.7.1", "arguments": ["--enable-dynamic-vram"]}, True),
        ({"device_type": "xpu"}, False),
        ({"arguments": ["--lowvram", "--disable-cuda-graphs"]}, True),
        ({"arguments": ["--disable-comfy-compiler", "--enable-dynamic-vram"]}, False),
        ({"arguments": ["--disable-dynamic-vram"]}, False),
        ({"arguments": ["--highvram"]}, False),
        ({"arguments": ["--highvram", "--enable-dynamic"]}, True),
    ],
)
def test_which_hosts_keep_activations_from_torch(facts, is_doubted):
    usual = {"comfyui_version": "0.45.1", "pytorch_version": "2.10.0+cu130", "device_type": "cuda"}
    assert bool(torch_peak_doubt(Environment(host="h", launch="l", **usual | facts))) == is_doubted


def lose_nvml(machine):
    machine.gpu.nvml_status = 9


def lose_nvml_in_the_job(machine):
    def read(*arguments):
        return 15 if machine.gpu.now["allocated"] else real(*arguments)

    real, machine.gpu.nvmlDeviceGetMemoryInfo_v2 = machine.gpu.nvmlDeviceGetMemoryInfo_v2, read


def lose_counters_in_the_job(machine):
    def read(device):
        return {} if machine.gpu.peak["allocated"] else real(device)

    real, machine.gpu.memory_stats = machine.gpu.memory_stats, read


@pytest.mark.parametrize(
    ("mishap", "absent", "methods", "nodes"),
    [
        (lose_nvml, "device", ("probe", "polled"), 5),
        (lose_nvml_in_the_job, "device", ("probe", "polled"), 5),
        (lose_counters_in_the_job, "torch", ("polled", "polled"), 5),
        (lambda machine: machine.modules.update({"comfy_execution.progress": None}), "nodes", ("probe", "nvml"), 0),
        (lambda machine: machine.modules.update(execution=None), "jobs", ("polled", "polled"), 0),
    ],
)
def test_what_cannot_be_measured_is_named_and_fails_no_render(lab, host, machine, mishap, absent, methods, nodes):
    mishap(machine)
    spiking(lab, host, machine.launch().gpu, 9)
    (lab.folder / "trial/lean.api.json").unlink()
    lab.experiment()
    (render,) = run(lab, host, "render").json["renders"]
    assert (render["state"], list(render["probe_absent"]), len(render["nodes"])) == ("done", [absent], nodes)
    assert (render["vram"]["torch_method"], render["vram"]["device_method"]) == methods
    assert all(node.get(f"{absent}_peak_bytes") is None for node in render["nodes"])


def test_an_executor_of_another_shape_is_left_as_it_is(machine):
    class Executor:
        async def execute(self): ...

    original = Executor.execute
    machine.modules["execution"].PromptExecutor, machine.modules["server"] = Executor, None
    assert set(machine.launch().probe.environment()["absent"]) == {"routes", "jobs"}
    assert Executor.execute is original


def test_errors_pass_through_and_old_jobs_and_long_ones_are_not_kept(machine):
    recorder = machine.launch().probe.recorder
    for number in range(100):
        with pytest.raises(ZeroDivisionError):
            machine.executor.execute({}, str(number), lambda: 1 / 0)
    assert list(recorder.finished) == [str(number) for number in range(100 - probe.recorder.MAX_JOBS, 100)]
    with recorder.recording("loop"), probe.excused(recorder.running.absent, "nodes"):
        for number in range(probe.recorder.MAX_NODES + 1):
            recorder.running.start_node(str(number), "Step")
    assert recorder.finished["loop"]["nodes"] == []
    assert "over 1000 nodes" in recorder.finished["loop"]["absent"]["nodes"]


def test_the_self_test_tells_a_sound_probe_from_a_blind_one(host, machine, monkeypatch):
    client, gpu = Client(parse_address(host.url)), machine.gpu
    monkeypatch.setattr("screentest.render.probe._REST_S", 0.2)
    with pytest.raises(ServiceFailed, match="has no probe"):
        self_test(client)
    machine.launch()
    card, spike, held = self_test(client)
    assert card == "RTX 3090, architecture 86, driver 580.65."
    assert "the probe saw 256 MiB, and polling saw" in spike
    assert "NVML saw 256 MiB more" in held

    monkeypatch.setattr(type(gpu), "used", GIB)
    with pytest.raises(ServiceFailed, match="NVML saw 0 MiB more"):
        self_test(client)
    gpu.reset_peak_memory_stats = lambda device: None
    with pytest.raises(ServiceFailed, match="the probe saw 0 MiB"):
        self_test(client)


def test_packs_come_from_their_stamp_or_else_from_git(tmp_path):
    def git(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    git("init", "-q", "loose")
    git("-C", "loose", "commit", "-q", "--allow-empty", "-m", "one")
    git("clone", "-q", "loose", "packed")
    git("-C", "packed", "pack-refs", "--all")
    git("-C", "packed", "remote", "set-url", "origin", "https://me:hunter2@example.org/pack.git")
    git("-C", "packed", "worktree", "add", "-q", "--detach", "../linked")
    git("clone", "-q", "loose", "stamped")
    kernels = [{"path": "k.so", "architectures": ["sm_86"], "native": True}]
    stamp = {"format": 1, "url": "https://hunter2@example.org/x", "commit": "c" * 40, "kernels": kernels}
    (tmp_path / "stamped/.screentest-pack.json").write_text(json.dumps(stamp))
    (tmp_path / "loose/.screentest-pack.json").write_text('{"format": 1, "kernels": [3]}')
    for name in ("single.py", "notes.txt", "off.py.disabled"):
        (tmp_path / name).touch()

    packs = probe.by_name(probe.find_packs([str(tmp_path)]), None)
    commit = git("-C", "loose", "rev-parse", "HEAD")
    assert {name: (pack["url"], pack["commit"], pack["kernels"]) for name, pack in packs.items()} == {
        "loose": (None, commit, []),
        "packed": ("https://example.org/pack.git", commit, []),
        "linked": ("https://example.org/pack.git", commit, []),
        "stamped": ("https://example.org/x", "c" * 40, kernels),
        "single": (None, None, []),
    }


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:a@b/c@example.org/x", "https://example.org/x"),
        ("https://example.org/x?token=a", "https://example.org/x"),
        ("https://me:a?b@example.org/x", None),
        ("ssh://git:secret@example.org/x", "ssh://example.org/x"),
        ("token@example.org:x", "example.org:x"),
        ("git@example.org:x", "git@example.org:x"),
        ("/packs/x@2", "/packs/x@2"),
    ],
)
def test_a_remote_is_shown_without_credentials(url, shown):
    assert probe.packs.without_credentials(url) == shown
