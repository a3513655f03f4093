"""Times whole processes."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

SCREENTEST = [str(Path(sys.executable).with_name("screentest"))]


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def cost(command: list[object], cwd: Path | None = None) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def side_by_side(*commands: list[object], rounds: int = 5, cwd: Path | None = None) -> list[Cost]:
    """The median cost of each command, taking turns so that all meet the same load."""
    costs = [[cost(command, cwd) for command in commands] for _ in range(rounds)]
    return [Cost(*map(median, zip(*runs, strict=True))) for runs in zip(*costs, strict=True)]
