"""Installs the perception extra beside the test ComfyUI, to borrow its CPU torch and keep torch out of .venv.

It asks for the extra by its earlier name, `adherence`, which shows that this still works.
"""

import hashlib
import os
import subprocess
from pathlib import Path

from filelock import FileLock

from tests.live.comfyui import install as comfyui

ROOT = Path(__file__).resolve().parents[2]
FOLDER = comfyui.FOLDER / f"adherence-{hashlib.sha256(bytes(ROOT)).hexdigest()[:12]}"
PYTHON = FOLDER / "bin" / "python"

if __name__ == "__main__":
    pins, stamp = (
        b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")),
        FOLDER / "pins",
    )
    with FileLock(FOLDER.with_suffix(".lock")):
        if not stamp.exists() or stamp.read_bytes() != pins:
            print(f"Installing the perception extra into {FOLDER} ...", flush=True)
            subprocess.run(
                [comfyui.PYTHON, "-m", "venv", "--system-site-packages", "--without-pip", FOLDER], check=True
            )
            pip = [PYTHON, "-m", "pip", "install", "--quiet", "-c", "constraints.txt"]
            environment = {**os.environ, "PIP_ROOT_USER_ACTION": "ignore"}
            subprocess.run([*pip, "--editable", ".[adherence]"], check=True, cwd=ROOT, env=environment)
            stamp.write_bytes(pins)
