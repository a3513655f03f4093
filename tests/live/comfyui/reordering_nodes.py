"""A patch that reorders H3's video tokens and changes nothing else, in each of the places where packs do that."""

import copy

import torch
from comfy.ldm.minimax.model import patchify_video, unpatchify_video


def _order(start, stop):
    """It depends on where the video starts, so that arms with and without references differ."""
    return torch.randperm(stop - start, generator=torch.Generator().manual_seed(start))


def _reordered(forward, x, *arguments, minimax_payload, shift=0, **options):
    layout = copy.copy(minimax_payload["layout"])
    start, stop, _ = layout.segments[-1]
    order = _order(start, stop)
    layout.position_ids = torch.cat([layout.position_ids[:start], layout.position_ids[start:][order] + shift])

    def moved(video, rows):
        _, channels, frames, height, width = video.shape
        patches = patchify_video(video, (1, 2, 2))[rows]
        return unpatchify_video(patches, frames, height // 2, width // 2, channels, (1, 2, 2))

    payload = {**minimax_payload, "layout": layout}
    video, audio = forward([moved(x[0], order), x[1]], *arguments, minimax_payload=payload, **options)
    return [moved(video, order.argsort()), audio]


def _block(reorders, restores):
    def patch(args, extra):
        start, stop, _ = args["mod_segments"][-1]
        rows = torch.cat([torch.arange(start), start + _order(start, stop)])
        given = {"img": args["img"][rows] if reorders else args["img"], "rope_freqs": args["rope_freqs"][:, rows]}
        output = extra["original_block"]({**args, **given})["img"]
        return {"img": output[rows.argsort()] if restores else output}

    return patch


class ReorderTokens:
    RETURN_TYPES, FUNCTION = ("MODEL",), "run"

    @classmethod
    def INPUT_TYPES(cls):
        places = ["forward", "wrapper", "each_block", "all_blocks", "forward_and_shift"]
        return {"required": {"model": ("MODEL",), "where": (places,)}}

    def run(self, model, where):
        patched, net = model.clone(), model.get_model_object("diffusion_model")
        if where == "wrapper":
            patched.add_wrapper_with_key("diffusion_model", "reorder", _reordered)
        elif where.startswith("forward"):
            original, shift = type(net)._forward.__get__(net), 0.25 * where.endswith("shift")
            patched.add_object_patch(
                "diffusion_model._forward", lambda *args, **more: _reordered(original, *args, shift=shift, **more)
            )
        else:
            last, alone = len(net.blocks) - 1, where == "each_block"
            for index in range(last + 1):
                patch = _block(alone or index == 0, alone or index == last)
                patched.set_model_patch_replace(patch, "dit", "double_block", index)
        return (patched,)


NODE_CLASS_MAPPINGS = {"ReorderTokens": ReorderTokens}
