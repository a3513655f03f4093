"""A report of 400 renders: rebuilt from cached measurements beside its first build, and opened in Chromium."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from screentest.packaged import packaged
from screentest.rehearsal.server import rehearsal_host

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


def grow_records(store: Path) -> None:
    """To the size that H3 gives them on an RTX 3090: 124 frames, and VRAM polled through a job of 220 s."""
    samples = [{"at_s": n / 4, "device_bytes": 2**34 + n * 2**20, "torch_bytes": 2**33} for n in range(880)]
    peaks = {"device_peak_bytes": 2**34, "torch_peak_bytes": 2**33, "idle_bytes": 2**30, "capacity_bytes": 2**35}
    for path in (*store.glob("renders/*/*/render.json"), *store.glob("measurements/*.json")):
        record = json.loads(path.read_bytes())
        if "by_key" in record:
            for result in record["by_key"].values():
                if "per_frame" in result:
                    result["per_frame"] = {name: (values * 6)[:124] for name, values in result["per_frame"].items()}
                elif "audio" in result:
                    result["audio"]["momentary_lufs"] = (result["audio"]["momentary_lufs"] * 6)[:52]
        else:
            record["vram"] = {**peaks, "saturated": False, "samples_per_s": 4, "samples": samples}
            record["text"]["log"] = ["Requested to load a model, which took a line of about this length"] * 60
        path.write_text(json.dumps(record, indent=1))


def main(folder: Path) -> None:
    (folder / "sweep").mkdir(parents=True, exist_ok=True)
    (folder / "sweep/EXPERIMENT.md").write_text(PAGE)
    for arm in ("baseline", "sparse"):
        graph = json.loads(packaged(f"experiments/demo/crowded_{arm}.api.json").read_text())
        graph["3"]["inputs"] |= {"width": 160, "height": 96, "length": 24}
        (folder / f"sweep/{arm}.api.json").write_text(json.dumps(graph))
    with rehearsal_host() as url:
        seconds(folder, "render", "sweep", "--host", url)
    first = seconds(folder, "report", "sweep")
    grow_records(folder / ".screentest")
    seconds(folder, "report", "sweep")  # which draws the charts of VRAM
    again = seconds(folder, "report", "sweep")
    print(f"rebuilt in {again:.1f} s, {again / first:.1%} of the first build's {first:.0f} s")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((folder / ".screentest/experiments/sweep/report.html").as_uri())
        loaded_ms = page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart")
        print(f"opened in {loaded_ms / 1000:.2f} s")


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        main(Path(sys.argv[1] if sys.argv[1:] else name).resolve())
