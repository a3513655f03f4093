"""A pack that vanishes with its container, on a real ComfyUI."""

import re
import shlex
import shutil
from contextlib import contextmanager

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
    comfyui = ComfyUI(tmp_path / "Comfy UI 主机", with_model=False)  # of its own, since this deletes its nodes
    machine = Machine(lab, comfyui.folder)
    pack, patch = (
        machine.origin({"__init__.py": NODE}),
        machine.origin({"__init__.py": "NODE_CLASS_MAPPINGS = {}"}, "patch.v2"),
    )
    broken = machine.origin({"__init__.py": "import absent"}, "broken")
    first = pack.head
    machine("add", pack.url)
    second = pack.commit({"notes.txt": ""})
    arms = {"baseline": noise(), "dim": edited(noise(), {"3": node("Dim", image=["2", 0]), "5.images": ["3", 0]})}

    @contextmanager
    def running():
        comfyui.start()
        try:
            yield
        finally:
            comfyui.kill()

    def run(*words, commit=first, beside=None, status=0):
        lab.experiment(
            f"packs: [{{url: '{pack.url}', commit: '{commit[:7]}'}}, {beside.url if beside else ''}]", **arms
        )
        return lab(*words, "trial", "--host", comfyui.url, "--json", status=status)

    def paste(said):
        lab(*shlex.split(re.search(r"screentest (host add .*)", said.err)[1]), env=machine.env)
        return said.err

    with running():
        assert (said := run("render")).renders("state") == {"baseline": "done", "dim": "done"}
        assert "cannot say at which commit" in paste(said)
        assert "or has no nodes" in paste(run("check", beside=patch, status=2))
        machine("add", broken.url)

    shutil.rmtree(machine.nodes)
    machine.nodes.mkdir()
    with running():
        said = run("render", "--store", "second", status=2).err
        assert "pack is not on the host" in said
        assert "Dim" in said

    (origins := pack.folder.parent).rename(tmp_path / "away")
    machine("sync", env={"PATH": str(machine.bin)})
    with running():
        said = run("render", "--store", "second", beside=patch)
        assert said.renders("state", "reused")["dim"] == ("done", False)
        assert "host add" not in said.err
        machine("status")  # though ComfyUI has left its bytecode there, and the probe has run

        (tmp_path / "away").rename(origins)
        pinned = broken.head
        broken.commit({})
        assert "did not load" in paste(run("check", beside=broken, status=2))
        assert f"is at {first[:12]}" in paste(run("check", commit=second, status=2))
        assert [machine.stamp(name)["commit"] for name in ("pack", "broken")] == [second, pinned]
        run("check", commit=second, status=2)  # until the restart, the old code runs
