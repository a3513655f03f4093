"""Whether the perception extra is installed, and how to install it."""

import json
import shlex
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from screentest import __version__

_MODULES = ("timm", "torch", "torchvision", "transformers")


def _install_command() -> str:
    """screentest is on no package index, so the extra is asked of wherever this copy came from."""
    from importlib import metadata  # both are slow to import, and rarely needed
    from urllib.request import url2pathname

    origin = {}
    with suppress(metadata.PackageNotFoundError):
        origin = json.loads(metadata.distribution("screentest").read_text("direct_url.json") or "{}")
    folder = Path(url2pathname(urlsplit(origin.get("url", "")).path))
    if vcs := origin.get("vcs_info"):
        wanted = [f"screentest[perception] @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"]
    elif "dir_info" in origin and folder.is_dir():
        wanted = [*(["-e"] if origin["dir_info"].get("editable") else []), f"{folder}[perception]"]
    else:  # pip completes the copy that is installed
        wanted = [f"screentest[perception]=={__version__}"]
    return shlex.join([sys.executable, "-m", "pip", "install", *wanted])


def missing_extra(job: str) -> str | None:
    return None if all(map(find_spec, _MODULES)) else f"{job} needs screentest[perception]. Run: {_install_command()}"


def switch_problems(is_on: bool) -> list[str]:
    return [reason] if is_on and (reason := missing_extra("Perception")) else []
