"""A node whose harm and time a test can plant, by setting and by seed."""

import time

import cv2
import numpy as np

from screentest.rehearsal.engine import SCHEMA
from screentest.rehearsal.nodes import NODES, node
from tests.support.graphs import edited, scene
from tests.support.graphs import node as graph_node

_NUMBER, _TEXT = ["FLOAT", {}], ["STRING", {}]
_CONDITIONS = {"soft": _TEXT, "ruin": _TEXT, "optional": {"full": _TEXT, "late": _TEXT}}


@node("Dial", ["IMAGE"], image=["IMAGE", {}], level=_NUMBER, seed=["INT", {}], wait_s=_NUMBER, **_CONDITIONS)
def _dial(context, image, level, seed, wait_s, soft, ruin, full="", late=""):
    """The texts are conditions on the level and the seed. The higher the level, the shorter the wait."""

    def holds(condition):
        return eval(condition or "0", {"level": level, "seed": seed})

    if holds(full):
        raise MemoryError("CUDA out of memory")
    context.log(f"level {level}")
    time.sleep(3 * wait_s if holds(late) else wait_s / (1 + level))
    if holds(ruin):
        return (list(np.random.default_rng(seed).integers(256, size=np.shape(image), dtype=np.uint8)),)
    if holds(soft):
        return ([cv2.add(cv2.GaussianBlur(picture, (0, 0), 3), (150, 0, 150, 0)) for picture in image],)
    return ([cv2.add(picture, (1, 1, 1, 0)) if level else picture for picture in image],)


@node("Weights", ["MODEL"], file=_TEXT)
def _weights(context, file):
    context.log(f"loading {file}")
    return (1.0,)


SCHEMA.update({name: NODES[name].definition for name in ("Dial", "Weights")})


def dialled(level=0, soft="", ruin="", wait_s=0, figures=2, **more):
    dial = graph_node("Dial", image=["3", 0], level=level, seed=1, wait_s=wait_s, soft=soft, ruin=ruin, **more)
    return edited(scene(), {"6": dial, "4.images": ["6", 0], "3.seed": 1, "3.length": 8, "3.figures": figures})
