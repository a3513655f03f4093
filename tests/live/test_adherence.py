"""facebook/detr-resnet-50 on real photographs, in the environment that has the extra."""

import json
import os
import subprocess

import cv2
import numpy as np
import pytest
from skimage import data

from tests.live.adherence_environment import PYTHON
from tests.support.clips import write_clip
from tests.support.commands import ROOT
from tests.support.graphs import node, saver

pytestmark = pytest.mark.live


def two_people(path, until):
    """An astronaut, and her mirror image, which is gone from frame `until`. They drift, as in a pan."""
    pictures = np.full((16, 384, 688, 3), 150, np.uint8)
    astronaut = cv2.resize(data.astronaut(), (256, 256))
    for frame, picture in enumerate(pictures):
        picture[64:320, 50 + frame : 306 + frame] = astronaut
        if frame < until:
            picture[64:320, 360 + frame : 616 + frame] = astronaut[:, ::-1]
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_clip(path, list(pictures), fps=12)


def with_extra(lab, *arguments):
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run([PYTHON, *arguments], cwd=lab.folder, env=env, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_run_counts_people_and_sees_one_vanish(lab, comfyui):
    arms = {"baseline": 16, "vanishing": 8}
    graphs = {f"main_{arm}": {"1": node("LoadVideo", file=f"{arm}.mp4"), "2": saver("1")} for arm in arms}
    lab.experiment("scenes: {main: {expect: {person: 2, dog: 0}}}", **graphs)
    for arm, until in arms.items():
        two_people(lab.folder / f"trial/inputs/{arm}.mp4", until)
    document = with_extra(lab, "-m", "screentest", "run", "trial", "--host", comfyui.url, "--json")
    found = {render["arm"]: render["adherence"] for render in document["renders"]}
    assert (found["baseline"]["share"], found["baseline"]["changes"]) == (1, [])
    assert found["vanishing"]["counts"] == {"person": [2] * 4 + [1] * 4, "dog": [0] * 8}
    (change,) = found["vanishing"]["changes"]
    x, _, width, _ = change["box"]
    assert change["before_frame"] < 8 <= change["frame"]
    assert 350 < x < x + width < 630
    assert lab("report", "trial", "--json").renders("adherence") == found  # from the cache, without the extra


FOLDERS = """
import json, os
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file

from screentest.media.decode import Clip
from tests.support.counting import Counter

for name in "config.json", "preprocessor_config.json", "model.safetensors":
    for folder in map(Path, ("whole", "pickled", "partial")):
        folder.mkdir(exist_ok=True)
        (folder / name).symlink_to(hf_hub_download("facebook/detr-resnet-50", name))
weights = load_file("whole/model.safetensors")
for folder in "pickled", "partial":
    Path(folder, "model.safetensors").unlink()
torch.save(weights, "pickled/pytorch_model.bin")
save_file({"bbox_predictor.layers.0.bias": weights["bbox_predictor.layers.0.bias"]}, "partial/model.safetensors")


def counted(folder, **expect):
    os.environ["SCREENTEST_DETECTOR"] = folder
    result = Counter(None).of_clip(Clip.of(Path("cat.png")), "0" * 32, expect)
    return result.absent or result.share


refused = [counted(folder, cat=1) for folder in ("pickled", "partial")]
print(json.dumps([counted("whole", cat=1), counted("whole", hat=0), *refused]))
"""


def test_a_detector_loads_from_a_folder_of_whole_safetensors_only(lab):
    cv2.imwrite(str(lab.folder / "cat.png"), data.chelsea()[..., ::-1])
    cat, hat, pickled, partial = with_extra(lab, "-c", FOLDERS)
    assert cat == 1
    assert "cannot count hat" in hat  # DETR has the name, and never learnt it
    assert "could not be loaded" in pickled
    assert "of the weights" in partial
