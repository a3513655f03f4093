"""Peak memory of a process that uploads 500 MB to Immich, beside one that uploads 1 MB.

    .venv/bin/python -m benchmarks.upload

The stand-in answers, and throws the bytes away.
"""

import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.timing import side_by_side
from screentest.archive.immich import Immich
from screentest.archive.server import parse_server
from tests.support.immich import KEY, StandIn


def swallow(handler) -> bool:
    left = int(handler.headers.get("content-length", 0))
    while left:
        left -= len(handler.rfile.read(min(left, 2**20)))
    return handler.command == "POST" and handler.reply(201, {"id": "swallowed"})


def upload(url: str, megabytes: str) -> None:
    with tempfile.NamedTemporaryFile() as file:
        file.truncate(int(megabytes) * 10**6)
        Immich(parse_server(url, KEY, None)).upload(Path(file.name), "clip.mp4", datetime.now(UTC), b"")


def main() -> None:
    with StandIn("3.0.3").serving() as server:
        server.intercept = swallow
        command = [sys.executable, "-m", "benchmarks.upload", server.account.url]
        small, large = side_by_side([*command, 1], [*command, 500], rounds=3)
    print(f"1 MB: {small.peak_mb:.1f} MB; 500 MB: {large.peak_mb:.1f} MB, {large.peak_mb / small.peak_mb:.2f} times")


if __name__ == "__main__":
    upload(*sys.argv[1:]) if sys.argv[1:] else main()
