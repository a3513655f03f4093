"""Nodes for the test ComfyUI: stand-ins for H3's text encoder and VAEs, and a patch that misbehaves on demand."""

import logging
import time
import zlib

import torch
import torch.nn.functional as F


def _rand(seed, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


class StubClip:
    def tokenize(self, text, **kw):
        return text

    def encode_from_tokens_scheduled(self, text):
        return [[_rand(zlib.crc32(text.encode()), 1, 8, 48), {}]]


class StubVideoVae:
    def encode(self, frames):  # [F,H,W,3] -> [1,24,T,H/16,W/16]
        n, h, w, _ = frames.shape
        t = 1 if n == 1 else (n - 5) // 17 * 5 + 2
        x = F.adaptive_avg_pool3d(frames.permute(3, 0, 1, 2)[None], (t, h // 16, w // 16))
        return x.repeat(1, 8, 1, 1, 1) * 2 - 1

    def decode(self, z):  # -> [1,F,H,W,3]
        size = ((z.shape[2] - 2) // 5 * 17 + 5, z.shape[3] * 16, z.shape[4] * 16)
        return F.interpolate(z[:, :3].float(), size, mode="trilinear").sigmoid().movedim(1, -1)


class StubAudioVae:
    audio_sample_rate = 32000

    def encode(self, wave):  # [1,L,2] -> [1,32,2,T]
        x = F.adaptive_avg_pool1d(wave.movedim(-1, 1), max(1, wave.shape[1] // 800))
        return x[:, None].repeat(1, 32, 1, 1)

    def decode(self, z):  # -> [1,L,2]
        env = F.interpolate(z[:, 0].float(), scale_factor=800, mode="linear").sigmoid()
        return (env * torch.sin(torch.arange(env.shape[-1]) * 0.0864) * 0.3).movedim(1, -1)


class TinyH3Stubs:
    RETURN_TYPES, FUNCTION = ("CLIP", "VAE", "VAE"), "run"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {}}

    def run(self):
        return StubClip(), StubVideoVae(), StubAudioVae()


class Misbehave:
    RETURN_TYPES, FUNCTION = ("MODEL",), "run"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"model": ("MODEL",), "mode": (["slow", "oom", "flood"],), "value": ("FLOAT", {})}}

    def run(self, model, mode, value):
        def forward(executor, *arguments, **options):
            if mode == "oom":
                raise torch.OutOfMemoryError("simulated allocation failure")
            if mode == "slow":
                time.sleep(value)
            return executor(*arguments, **options)

        for line in range(int(value) if mode == "flood" else 0):
            logging.info("flood line %d", line)
        patched = model.clone()
        patched.add_wrapper_with_key("diffusion_model", "misbehave", forward)
        return {"ui": {"text": [f"Mode: {mode}"]}, "result": (patched,)}


class ScaleBlock:
    """Takes a block's slot as other packs do, without regard for who had it."""

    RETURN_TYPES, FUNCTION = ("MODEL",), "run"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"model": ("MODEL",), "block": ("INT", {})}}

    def run(self, model, block):
        def scaled(args, extra):
            return {"img": extra["original_block"](args)["img"] * 0.5}

        patched = model.clone()
        patched.set_model_patch_replace(scaled, "dit", "double_block", block)
        return (patched,)


NODE_CLASS_MAPPINGS = {node.__name__: node for node in (TinyH3Stubs, ScaleBlock, Misbehave)}
