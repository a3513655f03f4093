"""Gives the scripts a virtual environment with screentest in it, using nothing but Python itself."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")


def install(*extras: str) -> None:
    """Install on first use, and again when the dependencies change or the checkout moves."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("screentest needs Python 3.11 or later.")
    pins = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = BIN.parent / "-".join(["installed", *extras])
    wanted = hashlib.sha256(pins + bytes(ROOT)).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing screentest into {BIN.parent} ...", file=sys.stderr)
    venv.create(BIN.parent, with_pip=True, symlinks=os.name != "nt")
    project = f".[{','.join(extras)}]" if extras else "."
    pip = [str(BIN / "python"), "-m", "pip", "install", "--quiet", "-c", "constraints.txt", "--editable", project]
    if subprocess.call(pip, cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed; pip's message is above.")
    stamp.write_text(wanted)
