"""The machine's GPUs, and which code runs on them. An architecture is written as CMake does: 86, 90a."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Literal, NamedTuple

from screentest.host.programs import answer

Fit = Literal["native", "compatible", "none"]
_OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}  # for each major version of CUDA


class Gpu(NamedTuple):
    name: str
    arch: str
    driver: str


def parse_archs(value: object) -> list[str]:
    """Read 86, 8.6, sm_86, or several of them."""
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    found = [
        re.fullmatch(r"(?:sm_?)?([3-9]|1[0-9])\.?([0-9][af]?)", word) for word in re.split(r"[,; ]+", text.lower())
    ]
    if not all(found):
        raise ValueError(f"{text!r} is not a GPU architecture. Write it as 86, 8.6 or sm_86")
    return sorted({match[1] + match[2] for match in found if match})


@cache
def detect() -> list[Gpu]:
    done = answer("nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader", timeout_s=20)
    rows = re.findall(r"(?m)^(.+), (\d+)\.(\d), (\d[\d.]*)\s*$", done.stdout)
    return [Gpu(name, major + minor, driver) for name, major, minor, driver in rows]


def detected_archs() -> list[str]:
    return sorted({gpu.arch for gpu in detect()})


def driver_problem(cuda: str) -> str | None:
    needed = _OLDEST_DRIVER.get(int(cuda.split(".")[0]), 0)
    if old := next((gpu.driver for gpu in detect() if int(gpu.driver.split(".")[0]) < needed), None):
        return (
            f"The driver, {old}, is too old for kernels built with CUDA {cuda}, which need {needed} or later. "
            "Upgrade it, or point CUDA_HOME at an older toolkit and add the pack again."
        )
    return None


def _fit(code: str, arch: str) -> Fit:
    kind, _, target = code.partition("_")
    has, wanted = int(target.rstrip("af")), int(arch.rstrip("af"))
    if has == wanted:
        return "native" if kind == "sm" else "compatible"
    if has > wanted or target.endswith("a"):
        return "none"
    # Machine code stays within its generation. Plain PTX is compiled by the driver for any later one.
    return "compatible" if has // 10 == wanted // 10 or (kind == "compute" and target.isdigit()) else "none"


def fit(codes: Iterable[str], archs: Iterable[str]) -> Fit:
    """Tell how a library with these codes (sm_80, compute_89) serves the worst served of these GPUs."""
    order: tuple[Fit, ...] = ("none", "compatible", "native")
    return order[min(max((order.index(_fit(code, arch)) for code in codes), default=0) for arch in archs)]


def named(archs: Iterable[str]) -> str:
    return ", ".join(f"sm_{arch}" for arch in archs)
