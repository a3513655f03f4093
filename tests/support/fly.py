"""A `fly` that repeats what the real one (8.2.5) said, to a cluster that had every fault that `doctor` knows.

Each key of fly_replies.json is the start of a command line. Those in capitals are replies for a test to swap in.
"""

import json
import shlex
import sys
from pathlib import Path


class ScriptedFly:
    def __init__(self, folder):
        self.folder = folder
        self.replies = json.loads(Path(__file__).with_name("fly_replies.json").read_text("utf-8"))
        folder.mkdir()
        (folder / "calls").touch()
        (folder / "fly").write_text(
            f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", __file__, str(folder)])} "$@"\n'
        )
        (folder / "fly").chmod(0o755)
        self.answer()

    def answer(self, changes=()):
        self.replies.update(changes)
        (self.folder / "replies").write_text(json.dumps(self.replies))

    @property
    def calls(self):
        return [json.loads(line) for line in (self.folder / "calls").read_text().splitlines()]


if __name__ == "__main__":
    folder, arguments = Path(sys.argv[1]), sys.argv[2:]
    with (folder / "calls").open("a") as calls:
        calls.write(json.dumps(arguments) + "\n")
    replies = json.loads((folder / "replies").read_text())
    reply = next(reply for start, reply in replies.items() if f"{' '.join(arguments[2:])} ".startswith(f"{start} "))
    out = reply.get("out", "")
    sys.stdout.write(out if isinstance(out, str) else json.dumps(out))
    sys.stderr.write(reply.get("err", ""))
    sys.exit(reply.get("status", 0))
