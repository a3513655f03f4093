"""A real sshd on loopback, in front of one bare repository."""

import getpass
import os
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.commands import wait_until
from tests.support.forge import git

SSHD = "/usr/sbin/sshd"


def new_key(path):
    """Returns its public half."""
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return " ".join(path.with_suffix(".pub").read_text().split()[:2])


class SshForge:
    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.remote, self.host_key = folder, folder / "lab.git", new_key(folder / "host")
        git(folder, "init", "-q", "--bare", "-b", "main", self.remote)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"ssh://{getpass.getuser()}@127.0.0.1:{self.port}{self.remote}"

    def allow(self, public_key):
        with (self.folder / "authorized").open("a") as file:
            file.write(f"{public_key}\n")

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    @contextmanager
    def serving(self):
        if not os.geteuid():
            Path("/run/sshd").mkdir(exist_ok=True)
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": self.folder / "host",
            "AuthorizedKeysFile": self.folder / "authorized",
            "StrictModes": "no",
            "PidFile": "none",
            "AuthenticationMethods": "publickey",
        }
        server = subprocess.Popen([SSHD, "-D", "-f", os.devnull, *(f"-o{k}={v}" for k, v in settings.items())])
        try:
            wait_until(self._answers)
            yield self
        finally:
            server.kill()
            server.wait()
