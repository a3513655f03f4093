"""Writes small workflows as ComfyUI's editor saves them, for a few nodes as ComfyUI 0.30.0 declares them."""

import itertools


def _node(outputs, module="nodes", optional=None, **required):
    return {"input": {"required": required, "optional": optional or {}}, "output": outputs, "python_module": module}


def _whole(default, **options):
    return ["INT", {"default": default, "min": 0, "max": 2**64 - 1, **options}]


def _choice(key, **required):
    return {"key": key, "inputs": {"required": required}}


_ANY = ["COMFY_MATCHTYPE_V3", {"template": {"template_id": "switch", "allowed_types": "*"}}]
_GROWING = {"input": {"required": {"image": ["IMAGE", {}]}}, "prefix": "image", "min": 1, "max": 50}
_ENCODINGS = [_choice("auto"), _choice("re-encode", crf=["FLOAT", {"default": 23.0}])]
_CODECS = [_choice("auto"), _choice("h264", encoding=["COMFY_DYNAMICCOMBO_V3", {"options": _ENCODINGS}])]
_MP4 = [["pix_fmt", ["yuv420p", "yuv420p10le"]], ["crf", "INT", {"default": 19, "min": 0, "max": 100, "step": 1}]]
_LOAD_FORMATS = {"AnimateDiff": {"target_rate": 8}, "Wan": {"target_rate": 16, "frames": [4, 1]}}
SCHEMA = {
    "EmptyImage": _node(["IMAGE"], width=_whole(512), height=_whole(512), batch_size=_whole(1), color=_whole(0)),
    "LoadImage": _node(["IMAGE", "MASK"], image=[["a.png"], {"image_upload": True}]),
    "ImageInvert": _node(["IMAGE"], image=["IMAGE"]),
    "ImageToMask": _node(["MASK"], image=["IMAGE"], channel=[["red", "green"]]),
    "JoinImageWithAlpha": _node(["IMAGE"], image=["IMAGE"], alpha=["MASK"]),
    "ImageAddNoise": _node(
        ["IMAGE"],
        image=["IMAGE"],
        seed=_whole(0, control_after_generate=True),
        strength=["FLOAT", {"default": 0.5, "min": 0, "max": 1, "step": 0.01}],
    ),
    "CLIPTextEncode": _node(["CONDITIONING"], text=["STRING", {"dynamicPrompts": True}], clip=["CLIP"]),
    "BatchImagesNode": _node(["IMAGE"], images=["COMFY_AUTOGROW_V3", {"template": _GROWING}]),
    "ComfySwitchNode": _node(["COMFY_MATCHTYPE_V3"], switch=["BOOLEAN"], on_false=_ANY, on_true=_ANY),
    "PreviewImage": _node([], images=["IMAGE"]),
    "SaveVideo": _node(
        [],
        video=["VIDEO"],
        filename_prefix=["STRING"],
        format=["COMBO", {"options": ["auto", "mp4"]}],
        codec=["COMFY_DYNAMICCOMBO_V3", {"options": _CODECS}],
    ),
    "PackNode": _node(["IMAGE"], "custom_nodes.pack", amount=_whole(1), folder=["STRING"]),
    "Seed (rgthree)": _node(["INT"], "custom_nodes.rgthree", seed=_whole(0)),
    "Image Comparer (rgthree)": _node([], "custom_nodes.rgthree", optional={"image_a": ["IMAGE"]}),
    "Power Lora Loader (rgthree)": _node(["MODEL", "CLIP"], "custom_nodes.rgthree"),
    "VHS_VideoCombine": _node(
        [],
        "custom_nodes.vhs",
        frame_rate=["FLOAT", {"default": 8, "min": 1}],
        format=[["image/gif", "video/h264-mp4"], {"formats": {"video/h264-mp4": _MP4}}],
    ),
    "VHS_LoadVideo": _node(
        ["IMAGE"],
        "custom_nodes.vhs",
        force_rate=["FLOAT", {"default": 0}],
        frame_load_cap=_whole(0, step=1),
        optional={"format": [list(_LOAD_FORMATS), {"default": "AnimateDiff", "formats": _LOAD_FORMATS}]},
    ),
}
MUTED, BYPASSED = 2, 4
INPUTS = -10


class Sketch:
    """A canvas. A wire is given as its node's id, or as that and the number of the output."""

    def __init__(self, number=0, inputs=None):
        self.id = f"00000000-0000-4000-8000-{number:012}"
        self.inputs = [self._port(name, type) for name, type in (inputs or {}).items()]
        self.nodes, self.links, self.outputs, self.subgraphs = {}, [], [], {}
        self._link_ids = itertools.count(1000 * number + 1)

    def _port(self, name, type):
        return {"id": f"{self.id}-{name}", "name": name, "type": type, "linkIds": []}

    def _link(self, source, target, target_slot):
        origin, slot = source if isinstance(source, tuple) else (source, 0)
        id = next(self._link_ids)
        ends = {"origin_id": origin, "origin_slot": slot, "target_id": target, "target_slot": target_slot}
        self.links.append({"id": id, **ends, "type": "*"})
        if origin == INPUTS:
            self.inputs[slot]["linkIds"].append(id)
        return id

    def add(self, id, type, values=(), mode=0, properties=None, **wires):
        if isinstance(type, Sketch):
            self.subgraphs |= {**type.subgraphs, type.id: type}
        self.nodes[id] = {
            "id": id,
            "type": type.id if isinstance(type, Sketch) else type,
            "pos": [0, 0],
            "size": [200, 100],
            "mode": mode,
            "properties": properties or {},
            "widgets_values": values if isinstance(values, dict) else list(values),
            "inputs": [
                {"name": name, "type": "*", "link": self._link(source, id, slot)}
                for slot, (name, source) in enumerate(wires.items())
            ],
        }
        return self

    def give(self, source, type="IMAGE"):
        self.outputs.append(self._port(f"out{len(self.outputs)}", type))
        self.outputs[-1]["linkIds"].append(self._link(source, -20, len(self.outputs) - 1))
        return self

    def _saved_nodes(self):
        for id, node in self.nodes.items():
            links = [link["id"] for link in self.links if (link["origin_id"], link["origin_slot"]) == (id, 0)]
            has_output = links or node["type"] not in SCHEMA
            yield {**node, "outputs": [{"name": "out", "type": "*", "links": links}] if has_output else []}

    def _definition(self):
        edges = {
            name: {"id": id, "bounding": [0, 0, 100, 100]} for name, id in (("inputNode", INPUTS), ("outputNode", -20))
        }
        saved = {"id": self.id, "name": "Part", "version": 1, "inputs": self.inputs, "outputs": self.outputs}
        return {**saved, **edges, "nodes": list(self._saved_nodes()), "links": self.links}

    def saved(self):
        return {
            "version": 0.4,
            "last_node_id": max(self.nodes, default=0),
            "last_link_id": 100_000,
            "nodes": list(self._saved_nodes()),
            "links": [list(link.values()) for link in self.links],
            "definitions": {"subgraphs": [subgraph._definition() for subgraph in self.subgraphs.values()]},
        }


def picture(id=1):
    return Sketch().add(id, "EmptyImage", [64, 48, 1, 0])


def noise(number=1, id=11):
    """A subgraph with the seed promoted."""
    part = Sketch(number, {"image": "IMAGE", "seed": "INT"})
    return part.add(id, "ImageAddNoise", [1, "fixed", 0.25], image=(INPUTS, 0), seed=(INPUTS, 1)).give(id)


def _noise_by_proxy():
    part = Sketch(1, {"image": "IMAGE", "seed": "INT"})
    part.add(11, "ImageAddNoise", [1, "fixed", 0.25], image=(INPUTS, 0), seed=(INPUTS, 1)).give(11)
    proxies = {"proxyWidgets": [["11", "strength"], ["11", "control_after_generate"], ["-1", "seed"]]}
    return picture().add(2, part, [None, None, 7], properties=proxies, image=1)


def _nested():
    outer = Sketch(2, {"image": "IMAGE", "seed": "INT"})
    outer.add(21, noise(), [5], image=(INPUTS, 0), seed=(INPUTS, 1)).give(21)
    return picture().add(2, outer, [9], image=1)


def _noisy(seed, strength=0.25):
    return {"image": ["1", 0], "seed": seed, "strength": strength}


# Each has a workflow of ComfyUI's own nodes, one node's id, and the inputs that the editor posts for that node.
CASES = {
    "a seed's control": (picture().add(2, "ImageAddNoise", [7, "randomize", 0.25], image=1), "2", _noisy(7)),
    "a widget gained since": (picture().add(2, "ImageAddNoise", [7, "fixed"], image=1), "2", _noisy(7, 0.5)),
    "a seed too long for JavaScript": (
        picture().add(2, "ImageAddNoise", [2**60 + 1, "fixed", 0.25], image=1),
        "2",
        _noisy(1152921504606847000),
    ),
    "an upload button": (Sketch().add(1, "LoadImage", ["b.png", "image"]), "1", {"image": "b.png"}),
    "a primitive": (
        picture().add(2, "PrimitiveNode", [8, "fixed"]).add(3, "ImageAddNoise", [7, "fixed", 0.25], image=1, seed=2),
        "3",
        _noisy(8),
    ),
    "a reroute and a note": (
        picture().add(2, "Reroute", wire=1).add(3, "Note", ["hello"]).add(4, "PreviewImage", images=2),
        "4",
        {"images": ["1", 0]},
    ),
    "a muted node": (picture().add(2, "ImageInvert", mode=MUTED, image=1).add(3, "PreviewImage", images=2), "3", {}),
    "a bypassed node": (
        picture().add(2, "ImageInvert", mode=BYPASSED, image=1).add(3, "PreviewImage", images=2),
        "3",
        {"images": ["1", 0]},
    ),
    "a bypassed node with no input of the type": (
        picture().add(2, "ImageToMask", ["red"], BYPASSED, image=1).add(3, "JoinImageWithAlpha", image=1, alpha=2),
        "3",
        {"image": ["1", 0]},
    ),
    "a bypassed node that grows": (
        picture()
        .add(2, "ImageInvert", image=1)
        .add(3, "BatchImagesNode", mode=BYPASSED, **{"images.image0": 2, "images.image1": 1})
        .add(4, "PreviewImage", images=3),
        "4",
        {"images": ["2", 0]},
    ),
    "a switch": (
        picture().add(2, "ComfySwitchNode", [True], on_true=1),
        "2",
        {"switch": True, "on_true": ["1", 0]},
    ),
    "a dynamic combo": (
        Sketch().add(1, "SaveVideo", ["clip", "mp4", "h264", "re-encode", 12]),
        "1",
        {"filename_prefix": "clip", "format": "mp4", "codec": "h264"}
        | {"codec.encoding": "re-encode", "codec.encoding.crf": 12},
    ),
    "comments and braces in a prompt": (
        Sketch().add(1, "CLIPTextEncode", ["a {red} /* big */fox | \\{den\\} // later\nruns"]),
        "1",
        {"text": "a red fox | {den} \nruns"},
    ),
    "a promoted widget": (picture().add(2, noise(), [7], image=1), "2:11", _noisy(7)),
    "a promoted widget with no value": (picture().add(2, noise(), image=1), "2:11", _noisy(1)),
    "older proxies": (_noise_by_proxy(), "2:11", _noisy(7)),
    "nested subgraphs": (_nested(), "2:21:11", _noisy(9)),
    "a subgraph used twice": (
        picture().add(2, noise(), [7], image=1).add(3, noise(), [8], image=2),
        "3:11",
        {"image": ["2:11", 0], "seed": 8, "strength": 0.25},
    ),
    "an id that is taken": (picture().add(2, noise(id=1), [7], image=1), "2:3", _noisy(7)),
    "a bypassed subgraph": (
        picture().add(2, noise(), [7], BYPASSED, image=1).add(3, "PreviewImage", images=2),
        "3",
        {"images": ["1", 0]},
    ),
}
