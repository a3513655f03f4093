"""The probe, in a real ComfyUI."""

import json
import shutil
from pathlib import Path

import pytest
import requests

from screentest.errors import ServiceFailed
from screentest.render.address import parse_address
from screentest.render.client import Client
from screentest.render.probe import self_test
from tests.live.test_comfyui import h3_experiment, packed_experiment, run
from tests.support.commands import ROOT, wait_until
from tests.support.graphs import tiny_h3

pytestmark = pytest.mark.live
STAMP = {"format": 1, "url": "https://me:hunter2@example.org/broken", "commit": "a" * 40, "kernels": []}


@pytest.fixture(scope="module")
def probed(comfyui):
    """The shared host, restarted with the pack. The tests before these show that a stock host is enough."""
    ours, broken = (comfyui.folder / "custom_nodes" / name for name in ("screentest", "broken"))
    shutil.copytree(ROOT / "comfy_nodes", ours, dirs_exist_ok=True)
    broken.mkdir()
    (broken / "__init__.py").write_text("import a_kernel_that_was_never_built")
    (broken / ".screentest-pack.json").write_text(json.dumps(STAMP))
    comfyui.kill()
    comfyui.start()
    shutil.rmtree(broken)  # before anything asks: packs are reported as they were at launch
    return comfyui


def test_nodes_are_timed_and_packs_named_but_ram_is_not_vram(lab, probed):
    h3_experiment(lab, slow=tiny_h3("Misbehave", mode="slow", value=0.05))
    outcome = run(lab, probed)
    nodes, time, vram, absent, found = outcome.renders("nodes", "time", "vram", "probe_absent", "environment")["slow"]
    seconds = {node["id"]: node["seconds"] for node in nodes if node["finished"]}
    assert time["cached_nodes"] == ["1", "2"]
    assert set(seconds) == set(tiny_h3("Misbehave")) - {"1", "2"}
    assert 20 * 0.05 <= seconds["12"] < sum(seconds.values()) < time["total_s"] + 0.002
    assert (time["sampling_s"], time["sampling_method"]) == (round(seconds["12"], 3), "probe")
    assert vram is None
    assert {node[f"{name}_peak_bytes"] for node in nodes for name in ("torch", "device")} == {None}
    assert absent == dict.fromkeys(("torch", "device"), "the host renders on cpu, and the probe reads only CUDA memory")
    assert [found["packs"][name]["imported"] for name in ("screentest", "test_nodes", "broken")] == [True, True, False]
    assert found["packs"]["broken"]["url"] == "https://example.org/broken"
    report = Path(outcome.json["report"]).read_text()
    assert [words in report for words in (">SamplerCustomAdvanced</td>", "broken (aaaaaaa, not imported)")] == [
        True
    ] * 2
    assert ">KSamplerSelect</td>" not in report


def test_a_failed_node_and_an_interrupted_job_are_closed_and_spoil_no_other(lab, probed):
    arms = {"oom": tiny_h3("Misbehave", mode="oom", value=0), "slow": tiny_h3("Misbehave", mode="slow", value=1)}
    h3_experiment(lab, **arms, then=tiny_h3("Misbehave", mode="flood", value=0))
    process = lab.start("run", "trial", "--host", probed.url, "--json")
    wait_until(lambda: "'slow', 'value'" in str(probed.get("/queue")["queue_running"]))
    prompt_id = probed.get("/queue")["queue_running"][0][1]
    wait_until(lambda: "0/20" in (probed.folder / "log.txt").read_text().rpartition("Prompt executed")[2])
    requests.post(f"{probed.url}/interrupt", json={"prompt_id": prompt_id}, timeout=30)
    outcome = lab.finish(process, status=3)
    assert outcome.renders("state") == {"baseline": "done", "oom": "out_of_memory", "slow": "failed", "then": "done"}
    unfinished = {r["arm"]: [node["id"] for node in r["nodes"] if not node["finished"]] for r in lab.records()}
    assert unfinished == {"baseline": [], "oom": ["12"], "slow": ["12"], "then": []}
    assert [r["arm"] for r in lab.records() if r["state"] != "done" and r["timing"]["sampling_s"]] == []


def test_routes_only_read_and_the_self_test_will_not_pass_a_cpu(probed):
    assert requests.post(f"{probed.url}/screentest/v1/environment", timeout=30).status_code == 405
    assert requests.get(f"{probed.url}/api/screentest/v1/jobs/unknown", timeout=30).json()["error"]
    with pytest.raises(ServiceFailed, match="cannot be tested: the host renders on cpu"):
        self_test(Client(parse_address(probed.url)))
    spikes = probed.get(f"/screentest/v1/jobs/{list(probed.get('/history'))[-1]}")["nodes"]
    assert [node["seconds"] >= 0.6 for node in spikes] == [True, False, True]


def test_a_replaced_gguf_file_is_noticed(lab, probed):
    packed_experiment(lab, probed, "quick.safetensors")
    assert "gives no size or date" not in run(lab, probed).err
    (probed.folder / "models/packed/weights.gguf").write_bytes(b"other weights")
    assert run(lab, probed).renders("reused") == {"baseline": False, "stack": False}
