"""A report of 400 renders: rebuilt from cached measurements beside its first build, and opened in Chromium."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from screentest.rehearsal.server import rehearsal_host
from screentest.stages.packaged import packaged

PAGE = """---
seeds: 50
sweep: {RehearsalSparseAttention.budget: [0.3, 0.5, 0.7], RehearsalSampler.figures: [3, 5]}
claims: [{metric: popping.count, variant: higher}]
---
"""


def seconds(folder: Path, *arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "screentest", *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main(folder: Path) -> None:
    (folder / "sweep").mkdir(exist_ok=True)
    (folder / "sweep/EXPERIMENT.md").write_text(PAGE)
    for arm in ("baseline", "sparse"):
        graph = json.loads(packaged(f"experiments/demo/crowded_{arm}.api.json").read_text())
        graph["3"]["inputs"] |= {"width": 160, "height": 96, "length": 24}
        (folder / f"sweep/{arm}.api.json").write_text(json.dumps(graph))
    with rehearsal_host() as url:
        seconds(folder, "render", "sweep", "--host", url)
    first, again = (seconds(folder, "report", "sweep") for _ in range(2))
    print(f"rebuilt in {again:.1f} s, {again / first:.1%} of the first build's {first:.0f} s")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((folder / ".screentest/experiments/sweep/report.html").as_uri())
        loaded_ms = page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart")
        print(f"opened in {loaded_ms / 1000:.2f} s")


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        main(Path(sys.argv[1] if sys.argv[1:] else name).resolve())
