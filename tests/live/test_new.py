"""An experiment that starts from a real ComfyUI's history."""

import pytest
import requests

from tests.live.test_comfyui import easy_cache, h3_experiment
from tests.support.graphs import edited, tiny_h3
from tests.test_new import run_by_hand, written

pytestmark = pytest.mark.live


def test_our_own_render_is_a_last_resort_and_two_jobs_by_hand_are_a_pair(lab, comfyui):
    requests.post(f"{comfyui.url}/history", json={"clear": True}, timeout=30)
    h3_experiment(lab)
    lab("render", "trial", "--host", comfyui.url, "--cold")
    lab("new", "again", "--from-history", "--host", comfyui.url)
    assert not any(word in str(written(lab, "again", "baseline")) for word in ("_nonce", "is_changed", "screentest"))
    for picture in (lab.folder / "trial/inputs").iterdir():
        assert (lab.folder / "experiments/again/inputs" / picture.name).read_bytes() == picture.read_bytes()
        upload = {"files": {"image": (picture.name, picture.read_bytes())}, "data": {"overwrite": "true"}}
        requests.post(f"{comfyui.url}/upload/image", timeout=30, **upload).raise_for_status()

    [noise] = (id for id, each in tiny_h3().items() if "noise_seed" in each["inputs"])
    run_by_hand(comfyui.url, tiny_h3())
    run_by_hand(comfyui.url, edited(easy_cache(0.2), {f"{noise}.noise_seed": 4242}))
    [change] = lab("new", "cache", "--from-history", "2", "--host", comfyui.url, "--json").json["changes"]
    assert "EasyCache" in change
    assert lab("check", "experiments/cache", "--host", comfyui.url, "--json").json["warnings"] == []
