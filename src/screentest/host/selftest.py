"""Walks the paths that only a real GPU can prove."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from screentest.errors import ScreentestError, ServiceFailed
from screentest.host import gpu, toolkit, tree
from screentest.host.build import build
from screentest.host.manifest import ListedPack
from screentest.host.programs import answer

Check = Callable[[], str]
"""A check returns what it found, or raises a ScreentestError."""

# In a process of its own, since a bad library can take the process down.
_RUN = """
import ctypes, sys
run = ctypes.CDLL(sys.argv[1]).run
run.restype = ctypes.c_char_p
sys.exit(run().decode() or 0)
"""


@dataclass
class CheckResult:
    check: str
    passed: bool | None
    """It is None where an earlier failure kept the check from running."""
    detail: str


def _gpus() -> str:
    if not gpu.detect():
        raise ServiceFailed("nvidia-smi shows no GPU, so no GPU path can be checked. In a container, pass --gpus all.")
    return "; ".join(f"{found.name}, sm_{found.arch}, driver {found.driver}" for found in gpu.detect())


def _toolkit() -> str:
    found = toolkit.require()
    if problem := gpu.driver_problem(found.version):
        raise ServiceFailed(problem)
    return f"CUDA {found.version} in {found.home}"


def _build(folder: Path) -> str:
    tree.copy(Path(__file__).with_name("selftest_pack"), folder)
    pack, archs, warnings = ListedPack(url="test"), gpu.detected_archs(), list[str]()
    kernels, glibc = build(pack, folder, archs, toolkit.require(), None, folder / "build.log", warnings)
    if warnings:
        raise ServiceFailed(*warnings)
    return f"the library holds {', '.join(kernels[0].architectures)} and needs glibc {glibc}"


def _run(folder: Path) -> str:
    done = answer(sys.executable, "-c", _RUN, folder / "build/libselftest.so", timeout_s=120)
    if done.returncode:
        why = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
        raise ServiceFailed(f"the kernel did not run: {why}.")
    return "the kernel gave the right result"


def _outcome(name: str, check: Check) -> CheckResult:
    try:
        return CheckResult(name, True, check())
    except ScreentestError as error:
        return CheckResult(name, False, str(error))


def selftest(more: Mapping[str, Check]) -> Iterator[CheckResult]:
    """Each of our steps needs the one before. Those in `more` run whatever happened."""
    with TemporaryDirectory() as scratch:
        folder, is_well = Path(scratch, "pack"), True
        steps = {"gpu": _gpus, "toolkit": _toolkit, "build": lambda: _build(folder), "run": lambda: _run(folder)}
        for name, step in steps.items():
            outcome = _outcome(name, step) if is_well else CheckResult(name, None, "not run")
            is_well = bool(outcome.passed)
            yield outcome
    yield from (_outcome(name, check) for name, check in more.items())
