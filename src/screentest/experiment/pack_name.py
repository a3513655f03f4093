"""A node pack's folder, which `host add` and the preflight must name alike."""

import re


def pack_name(url: str) -> str:
    return re.split(r"[/:]", url.rstrip("/").removesuffix("/.git"))[-1].removesuffix(".git")
