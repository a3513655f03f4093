"""Tells models and their weight patches apart by a sample of their values: hashing 20 GB would take a minute."""

import hashlib
from collections.abc import Iterator
from typing import Any

import torch

_TENSORS, _VALUES = 64, 64


def _sampled(value: Any) -> Iterator[bytes]:
    value = getattr(value, "_qdata", value)  # a quantised tensor may not be sliced, but its storage may
    if type(value) in (torch.Tensor, torch.nn.Parameter) and not value.is_meta:
        yield repr(value.detach().flatten()[:_VALUES].float().tolist()).encode()
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _sampled(item)
    elif hasattr(value, "weights"):  # a LoRA and its kin
        yield from _sampled(value.weights)
    elif isinstance(value, int | float | str):
        yield repr(value).encode()


def fingerprint(patcher: Any) -> dict[str, str]:
    weights, model, patches = dict(patcher.model.named_parameters()), hashlib.sha256(), hashlib.sha256()
    names = sorted(weights)
    model.update(repr([(name, tuple(weights[name].shape)) for name in names]).encode())
    for name in names[:: max(1, len(names) // _TENSORS)]:
        original = patcher.backup[name].weight if name in patcher.backup else weights[name]
        model.update(b"".join(_sampled(original)))
    for name in sorted(patcher.patches, key=str):
        patches.update(b"".join(_sampled([str(name), patcher.patches[name]])))
    return {"model": model.hexdigest()[:16], "patches": patches.hexdigest()[:16]}
