"""What a shared library really holds and needs."""

import os
import re
from pathlib import Path

from pydantic import BaseModel

from screentest.errors import ServiceFailed
from screentest.host.programs import answer

SUFFIX = re.compile(r"(\.(cpython-[^./]+|abi3))?\.so(\.\d+)*$")


class KernelFile(BaseModel):
    path: str
    architectures: list[str]
    """Machine code is written as sm_86, and PTX as compute_86."""


def version(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))


def host_glibc() -> str:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "0").split()[-1]
    except (ValueError, OSError, AttributeError):  # Windows has no confstr
        return "0"


def host_has(glibc: str) -> bool:
    return version(glibc) <= version(host_glibc())


def codes_in(dump: str) -> list[str]:
    """Linking adds an image with no function in it, for an architecture that nothing may be compiled for."""
    codes = set()
    for kind, section in re.findall(r"(?ms)^Fatbin (elf|ptx) code:(.*?)(?=^Fatbin |\Z)", dump):
        arch = re.search(r"(?m)^arch = sm_(\d+[af]?)\b", section)
        if arch and (kind == "ptx" or " Function " in section):
            codes.add(("sm_" if kind == "elf" else "compute_") + arch[1])
    return sorted(codes, key=lambda code: (code.startswith("compute"), version(code), code))


def functions_in(dump: str) -> dict[str, set[str]]:
    """Map each function to its architectures, since a library's objects need not all be built for the same GPUs."""
    functions: dict[str, set[str]] = {}
    for arch, section in re.findall(r"(?ms)^arch = (sm_\w+)(.*?)(?=^Fatbin |\Z)", dump):
        for name in re.findall(r" Function (\S+):", section):
            functions.setdefault(name, set()).add(arch)
    return functions


def dump_of(path: Path, cuobjdump: Path) -> str:
    done = answer(cuobjdump, "--dump-resource-usage", path)
    if done.returncode and "does not contain device code" not in done.stderr + done.stdout:
        raise ServiceFailed(f"cuobjdump cannot read {path.name}: {done.stderr.strip()}")
    return done.stdout


def glibc_needed(path: Path) -> str:
    done = answer("readelf", "--version-info", "--wide", path)
    if done.returncode:
        raise ServiceFailed(f"readelf, of binutils, cannot read {path.name}: {done.stderr.strip()}")
    needs = done.stdout.partition("Version needs section")[2]
    return max(re.findall(r"Name: GLIBC_([\d.]+)", needs), key=version, default="0")
