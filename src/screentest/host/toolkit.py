"""Finds a CUDA toolkit: the machine's own, or else NVIDIA's wheels beside screentest."""

import os
import re
import shutil
import sys
import sysconfig
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from screentest.errors import BadInput
from screentest.host.programs import answer

_INSTALL = "Install a CUDA toolkit, or run `pip install '.[kernels]'` in a screentest checkout"


@dataclass(frozen=True)
class Toolkit:
    home: Path
    version: str

    @property
    def cuobjdump(self) -> Path:
        return tool("cuobjdump", self.home / "bin")

    def environment(self, scratch: Path) -> dict[str, str]:
        nvcc, shims = self.home / "bin/nvcc", scratch / "shims"
        shims.mkdir()
        for name in ("cmake", "ninja"):  # not their whole folder, whose Python is not ComfyUI's
            if found := _which(name):
                (shims / name).symlink_to(found)
        paths = {"PATH": [shims, nvcc.parent]}
        static = self.home / "lib/libcudart_static.a"
        if static.exists() and not static.with_name("libcudart.so").exists():
            # The wheels lack this name, which FindCUDAToolkit and -lcudart want. Linked statically, the
            # kernels also load in a container that no longer has the wheels.
            (shims / "libcudart.so").write_text(f'INPUT("{static}" -ldl -lrt -lpthread)\n')
            paths |= {"CMAKE_LIBRARY_PATH": [shims], "LIBRARY_PATH": [shims, static.parent]}
        joined = {k: os.pathsep.join(filter(None, [*map(str, v), os.environ.get(k)])) for k, v in paths.items()}
        return {**joined, "CUDA_HOME": str(self.home), "CUDAToolkit_ROOT": str(self.home), "CUDACXX": str(nvcc)}


def _wheels() -> list[Path]:
    return [nvcc.parent for folder in sys.path for nvcc in sorted(Path(folder).glob("nvidia/cu*/bin/nvcc"))[::-1]]


def _which(name: str, *first: Path) -> str | None:
    folders = [*first, sysconfig.get_path("scripts"), *os.get_exec_path(), *_wheels()]
    return shutil.which(name, path=os.pathsep.join(map(str, folders)))


def tool(name: str, *first: Path) -> Path:
    if not (found := _which(name, *first)):
        raise BadInput(f"{name} is needed to build kernels, and is not on the PATH. {_INSTALL}.")
    return Path(found)


def has_ninja() -> bool:
    return bool(_which("ninja"))


@cache
def find() -> Toolkit | None:
    """CUDA_HOME, where it is set, is the only place looked in."""
    if home := os.environ.get("CUDA_HOME"):
        compilers = [Path(home, "bin/nvcc")]
    else:
        on_path = [Path(found).resolve()] if (found := shutil.which("nvcc")) else []
        compilers = [*on_path, Path("/usr/local/cuda/bin/nvcc"), *(folder / "nvcc" for folder in _wheels())]
    for nvcc in compilers:
        if release := re.search(r"release (\d+\.\d+)", answer(nvcc, "--version").stdout):
            return Toolkit(nvcc.absolute().parents[1], release[1])
    return None


def require() -> Toolkit:
    if toolkit := find():
        return toolkit
    if home := os.environ.get("CUDA_HOME"):
        raise BadInput(f"CUDA_HOME is {home}, which has no working bin/nvcc. Correct it, or unset it.")
    raise BadInput(f"Kernels must be built, and there is no nvcc. {_INSTALL}.")
