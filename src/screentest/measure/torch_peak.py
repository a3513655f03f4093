"""When torch's peak cannot be trusted. It is told from what every record holds, so it covers stored ones too."""

import re

from screentest.store.records import Environment

# 0.35 is the first release with the memory compiler, and checkouts had it while they still said 0.34.
_FIRST_WITH_COMPILER = (0, 34)
_FIRST_TORCH_WITH_DYNAMIC_VRAM = (2, 8)
_NO_DYNAMIC_VRAM = {"--disable-dynamic-vram", "--highvram", "--gpu-only", "--novram"}
_DOUBT = (
    "torch's peak may omit activations, which this ComfyUI's dynamic VRAM keeps outside torch's count; "
    "start it with --disable-comfy-compiler to measure them"
)


def _is_before(version: str | None, first: tuple[int, int]) -> bool:
    """A version that cannot be read may be any."""
    found = re.match(r"v?(\d+)\.(\d+)", version or "")
    return bool(found and (int(found[1]), int(found[2])) < first)


def _may_have_dynamic_vram(host: Environment) -> bool:
    # ComfyUI takes the start of a flag for the whole.
    if any(flag.startswith("--enable-d") and "--enable-dynamic-vram".startswith(flag) for flag in host.arguments):
        return True
    is_old = _is_before(host.pytorch_version, _FIRST_TORCH_WITH_DYNAMIC_VRAM)
    return not is_old and _NO_DYNAMIC_VRAM.isdisjoint(host.arguments)


def torch_peak_doubt(host: Environment) -> str | None:
    """The compiler takes a forward's allocations from the driver itself. AMD's devices call themselves cuda too."""
    has_compiler = not _is_before(host.comfyui_version, _FIRST_WITH_COMPILER)
    is_on = host.device_type == "cuda" and "--disable-comfy-compiler" not in host.arguments
    return _DOUBT if has_compiler and is_on and _may_have_dynamic_vram(host) else None
