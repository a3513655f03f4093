"""`screentest host sync` into a deleted custom_nodes, beside a bare `cp -a` of the same pack."""

import os
import shutil
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.timing import SCREENTEST, cost
from tests.support.packs import Origin

SIZES = {"a usual pack": (300, 30), "one that carries CUTLASS": (6000, 100)}  # source files, and MB of library

if __name__ == "__main__":
    for label, (count, megabytes) in SIZES.items():
        with TemporaryDirectory() as name:
            folder = Path(name)
            files = {f"{number // 20}/{number}.h": os.urandom(10_000) for number in range(count)}
            files |= {"kernel.bin": os.urandom(megabytes * 10**6), "requirements.txt": b"requests"}
            flags = "--comfyui", folder, "--python", Path(SCREENTEST[0]).with_name("python")
            cost([*SCREENTEST, "host", "add", Origin(folder / "pack", files).url, *flags])
            sync, rounds = [*SCREENTEST, "host", "sync", *flags], []
            for _ in range(5):
                shutil.rmtree(folder / "custom_nodes")
                rounds.append([cost(sync), cost(sync), cost(["cp", "-a", folder / "custom_nodes", folder / "copy"])])
                shutil.rmtree(folder / "copy")
            for clock in ("wall_s", "cpu_s"):
                heal, idle, copy = (median(getattr(run, clock) for run in runs) for runs in zip(*rounds, strict=True))
                print(f"{label}, {clock}: {heal:.2f}, {heal / copy:.1f} times cp -a; {idle:.2f} with nothing to do")
