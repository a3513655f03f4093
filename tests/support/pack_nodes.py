"""Nodes for the rehearsal host that are declared as those of popular packs are. They show nothing about the packs."""

from PIL import Image

from screentest.rehearsal.engine import SCHEMA
from screentest.rehearsal.nodes import NODES, node

_IMAGE, _TEXT, _INT = ["IMAGE", {}], ["STRING", {}], ["INT", {}]
_QUALITY = ["COMFY_DYNAMICCOMBO_V3", {"options": [{"key": "fixed", "inputs": {"required": {"crf": _INT}}}]}]
_BEFORE = set(NODES)


@node("Text", ["STRING"], value=_TEXT)
def _text(context, value):
    context.log(f"using {value}")
    return (value,)


@node("Number", ["INT"], value=_INT)
def _number(_, value):
    return (value,)


@node("SeedSource", ["INT"], seed=_INT)
def _seed(_, seed):
    return (seed,)


@node("Sum", ["INT"], a=_INT, b=_INT)
def _sum(_, a, b):
    return (a + b,)


@node(
    "Tune", ["IMAGE"], image=_IMAGE, optional={"quality": _QUALITY, "on": ["BOOLEAN", {}], "size": _INT, "key": _TEXT}
)
def _tune(_, image, **__):
    return (image,)


@node("Slider", [], is_output=True, image_a=_IMAGE)
def _slider(_, image_a):
    return ()


@node("LoadClipByPath", ["IMAGE"], video=_TEXT)
def _load_by_path(_, video):
    raise FileNotFoundError(video)


@node("FrameSaver", [], is_output=True, images=_IMAGE, filename_prefix=_TEXT)
def _save_frames(context, images, filename_prefix):
    stem = context.output_folder / filename_prefix
    stem.parent.mkdir(parents=True, exist_ok=True)
    for number, picture in enumerate(images, 1):
        Image.fromarray(picture).save(f"{stem}_00001.{number:03}.png")
    subfolder = stem.parent.relative_to(context.output_folder).as_posix()
    context.ui["gifs"] = [{"filename": f"{stem.name}_00001.%03d.png", "subfolder": subfolder, "type": "output"}]
    return ()


SCHEMA.update({name: NODES[name].definition for name in NODES.keys() - _BEFORE})
