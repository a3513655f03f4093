"""A pack that vanishes with its container, on a real ComfyUI."""

import shutil

import pytest

from tests.live.comfyui.server import ComfyUI
from tests.support.graphs import edited, node, noise
from tests.support.packs import Machine

NODE = """
class Dim:
    RETURN_TYPES, FUNCTION = ("IMAGE",), "run"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"image": ("IMAGE",)}}

    def run(self, image):
        return (image * 0.8,)

NODE_CLASS_MAPPINGS = {"Dim": Dim}
"""


@pytest.mark.live
@pytest.mark.xdist_group("own_server")
def test_a_vanished_pack_is_refused_then_restored_offline(lab, tmp_path):
    comfyui = ComfyUI(tmp_path / "comfyui")  # of its own, since this deletes its nodes
    machine = Machine(lab, comfyui.folder)
    machine("add", machine.origin({"__init__.py": NODE}).url)
    arms = {"baseline": noise(), "dim": edited(noise(), {"3": node("Dim", image=["2", 0]), "5.images": ["3", 0]})}
    lab.experiment(**arms)

    def run(*words, status=0):
        comfyui.start()
        try:
            return lab(*words, "trial", "--host", comfyui.url, "--json", status=status)
        finally:
            comfyui.kill()

    assert run("render").renders("state") == {"baseline": "done", "dim": "done"}
    machine("status")  # though ComfyUI has left its bytecode there

    shutil.rmtree(machine.nodes)
    machine.nodes.mkdir()
    assert "Dim" in run("render", "--store", "second", status=2).err

    machine.go_offline()
    machine("sync")
    assert run("render", "--store", "second").renders("state", "reused")["dim"] == ("done", False)
