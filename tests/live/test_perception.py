"""The real models, in the environment that has the extra.

spoken.opus is made by FFmpeg's source flite=text='Table nine is leaving in twenty minutes.':voice=slt.
"""

import json
import os
import subprocess

import cv2
import numpy as np
import pytest
from skimage import data

from screentest.media.decode import Clip, samples_of, sound
from tests.live.adherence_environment import PYTHON
from tests.support.clips import RATE, write_clip
from tests.support.commands import ROOT
from tests.support.graphs import node

pytestmark = pytest.mark.live
PROMPT = "The camera stands on a tripod, and never moves. " * 8 + "A close-up of a tabby cat with green eyes."
FRONT = """---
scenes: {cat: {expect: {says: "table 9 is leaving in 20 minutes"}}}
gates: {frozen: off, short_audio: off}
---
"""


def clip(path, picture, samples):
    graph = {"1": node("CLIPTextEncode", text=PROMPT), "2": node("SaveVideo", video=["1", 0], filename_prefix="a")}
    path.parent.mkdir(parents=True)
    write_clip(path, [cv2.resize(picture, (224, 224))] * 3, samples, fps=1, tags={"prompt": json.dumps(graph)})


def with_extra(lab, *arguments, **settings):
    env = {**os.environ, "PYTHONPATH": str(ROOT / "src"), "SCREENTEST_SPEECH_MODEL": "openai/whisper-base", **settings}
    command = [PYTHON, "-m", "screentest", *arguments, "--perception", "--json"]
    done = subprocess.run(command, cwd=lab.folder, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def test_a_variant_that_shows_something_else_and_speaks_backwards(lab):
    spoken = np.hstack([*map(samples_of, sound(Clip.of(ROOT / "tests/live/spoken.opus"), RATE, "mono"))])
    clip(lab.folder / "a/cat_seed1.mp4", data.chelsea(), spoken)
    clip(lab.folder / "b/cat_seed1.mp4", data.coffee(), spoken[:, ::-1].copy())
    lab.write("claims.md", FRONT)
    found, _ = with_extra(lab, "compare", "a", "b", "--claims", "claims.md")
    (baseline, variant), [pair] = (render["metrics"] for render in found["renders"]), found["pairs"]
    assert baseline["adherence.prompt"] > variant["adherence.prompt"] + 0.01
    assert baseline["adherence.words_lost"] == 0
    assert min(variant["adherence.words_lost"], pair["metrics"]["lost_words"]) > 0.7
    assert "speech" in [finding["kind"] for finding in pair["pair"]["harm"]["findings"]]

    found, warnings = with_extra(lab, "analyze", "a/cat_seed1.mp4", "--store", "other", SCREENTEST_DEVICE="cuda:99")
    assert found["metrics"]["adherence.prompt"] is None
    assert "SCREENTEST_DEVICE, which is cuda:99" in warnings
