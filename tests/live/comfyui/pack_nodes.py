"""Nodes that treat the host as popular packs do: a loader with settings, a LoRA stack, and a new kind of file."""

import logging
from pathlib import Path

import folder_paths
import nodes

folder_paths.folder_names_and_paths["packed"] = ([str(Path(folder_paths.models_dir, "packed"))], {".gguf"})


class LoaderSettings:
    RETURN_TYPES, FUNCTION = ("OFFLOAD",), "run"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"blocks": ("INT", {})}}

    def run(self, blocks):
        return (blocks,)


class PackedLoader:
    RETURN_TYPES, FUNCTION = ("MODEL",), "run"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"name": (folder_paths.get_filename_list("packed"),), "offload": ("OFFLOAD",)}}

    def run(self, name, offload):
        logging.info("reading %s", name)
        return nodes.UNETLoader().load_unet("tiny_h3.safetensors", "default")


class LoraStack:
    """It declares none of its LoRAs, and passes over one that is missing."""

    RETURN_TYPES, FUNCTION = ("MODEL",), "run"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"model": ("MODEL",)}}

    def run(self, model):
        return (model,)


NODE_CLASS_MAPPINGS = {node.__name__: node for node in (LoaderSettings, PackedLoader, LoraStack)}
