"""Node definitions in the form of /object_info, and a workflow that uses them."""

from tests.support.graphs import node


def _class(outputs, optional=None, names=None, **required):
    def specs(inputs):
        return {name: [spec] if isinstance(spec, str) else spec for name, spec in inputs.items()}

    inputs = {"required": specs(required), "optional": specs(optional or {})}
    return {"input": inputs, "output": outputs, "output_name": names or outputs, "output_node": not outputs}


def _choices(**inputs_of):
    options = [{"key": key, "inputs": {"required": inputs}} for key, inputs in inputs_of.items()]
    return ["COMFY_DYNAMICCOMBO_V3", {"options": options}]


ONE = ["FLOAT", {"default": 1.0}]
_BOTH = {"positive": "CONDITIONING", "negative": "CONDITIONING"}
DEFINITIONS = {
    "ModelLoader": _class(["MODEL"], name=[["big.safetensors", "small.safetensors"]]),
    "Checkpoint": _class(["CLIP", "MODEL"], name=[["big.safetensors"]]),
    "ClipLoader": _class(["CLIP"]),
    "VaeLoader": _class(["VAE"]),
    "Encode": _class(["CONDITIONING"], clip="CLIP", text="STRING"),
    "Scheduler": _class(["SIGMAS"], model="MODEL", steps="INT"),
    "Sampler": _class(["LATENT"], {"mask": "MASK"}, model="MODEL", sigmas="SIGMAS", seed="INT", **_BOTH),
    "OtherSampler": _class(["LATENT"], model="MODEL", sigmas="SIGMAS", noise_seed="INT", cfg=ONE, **_BOTH),
    "Decode": _class(["IMAGE"], samples="LATENT", vae="VAE"),
    "TiledDecode": _class(["IMAGE"], latent="LATENT", vae="VAE", tile=["INT", {"default": 512}]),
    "SaveClip": _class([], {"quality": "INT"}, images="IMAGE", filename_prefix="STRING"),
    "Mask": _class(["MASK"]),
    "Cache": _class(["MODEL"], {"verbose": "BOOLEAN", "mask": "MASK"}, model="MODEL", threshold=ONE, note="STRING"),
    "Lora": _class(["MODEL", "CLIP"], model="MODEL", clip="CLIP", lora=[["a.safetensors", "b.safetensors"]]),
    "Guide": _class(["CONDITIONING"] * 2, names=["positive", "negative"], **_BOTH),
    "Refine": _class(["LATENT"], samples="LATENT", vae="VAE"),
    "Steer": _class(["MODEL"], model="MODEL", toward="CONDITIONING"),
    "Resize": _class(
        ["IMAGE"], image="IMAGE", by=_choices(factor={"times": ONE}, size={"width": ["INT"], "crop": [[1, 2]]})
    ),
    "FreeMemory": _class(["*"], anything="*"),
}


def workflow():
    return {
        "1": node("ModelLoader", name="big.safetensors"),
        "2": node("ClipLoader"),
        "3": node("VaeLoader"),
        "4": node("Encode", clip=["2", 0], text="A fox"),
        "5": node("Encode", clip=["2", 0], text="Blurry"),
        "6": node("Scheduler", model=["1", 0], steps=20),
        "7": node("Sampler", model=["1", 0], sigmas=["6", 0], seed=7, positive=["4", 0], negative=["5", 0]),
        "8": node("Decode", samples=["7", 0], vae=["3", 0]),
        "9": node("SaveClip", images=["8", 0], filename_prefix="clip"),
    }
