"""Small workflows to build tests from."""

import copy
import json

from tests.support.commands import ROOT


def node(class_type, **inputs):
    return {"class_type": class_type, "inputs": inputs}


def saver(video, prefix="copied/from_elsewhere"):
    return node("SaveVideo", video=[video, 0], filename_prefix=prefix, format="mp4", codec="h264")


def noise():
    """Runs on any host, with no model."""
    return {
        "1": node("EmptyImage", width=64, height=48, batch_size=8, color=4219008),
        "2": node("ImageAddNoise", image=["1", 0], seed=1, strength=0.2),
        "4": node("EmptyAudio", duration=0.34, sample_rate=32000, channels=2),
        "5": node("CreateVideo", images=["2", 0], audio=["4", 0], fps=24.0),
        "6": saver("5"),
    }


def blurred(radius=1):
    return edited(
        noise(), {"3": node("ImageBlur", image=["2", 0], blur_radius=radius, sigma=1.0), "5.images": ["3", 0]}
    )


def scene():
    """Runs on the rehearsal host, with a loader and a sampler."""
    return {
        "1": node("RehearsalModelLoader"),
        "3": node("RehearsalSampler", model=["1", 0], seed=7, figures=5, width=96, height=64, length=12),
        "4": node("CreateVideo", images=["3", 0], audio=["3", 1], fps=24),
        "5": saver("4"),
    }


def patched(class_type="RehearsalSparseAttention", **inputs):
    return edited(scene(), {"2": node(class_type, model=["1", 0], **(inputs or {"budget": 0.3})), "3.model": ["2", 0]})


def tiny_h3(patch=None, **inputs):
    graph = json.loads((ROOT / "tests/live/comfyui/tiny_h3.api.json").read_text())
    if patch:
        return edited(
            graph, {"20": node(patch, model=["1", 0], **inputs), "10.model": ["20", 0], "11.model": ["20", 0]}
        )
    return graph


def edited(graph, edits):
    """Keys are `node` or `node.input`; None removes."""
    graph = copy.deepcopy(graph)
    for place, value in edits.items():
        id, _, name = place.partition(".")
        target, key = (graph[id]["inputs"], name) if name else (graph, id)
        if value is None:
            del target[key]
        else:
            target[key] = value
    return graph


def renumbered(graph, ids):
    def moved(value):
        return [ids[value[0]], value[1]] if isinstance(value, list) else value

    return {
        ids[id]: node(entry["class_type"], **{name: moved(v) for name, v in reversed(entry["inputs"].items())})
        for id, entry in reversed(graph.items())
    }
