"""The SSH key that the lab's remote proves itself with."""

import base64
import hashlib
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from screentest.errors import BadInput, ServiceFailed

_KINDS = ("ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521", "ssh-rsa")
"""The best comes first."""
_KEY = rf"({'|'.join(_KINDS)}) ((?:[A-Za-z0-9+/]{{4}})+(?:[A-Za-z0-9+/]{{2}}==|[A-Za-z0-9+/]{{3}}=)?)(?=\s|$)"


@dataclass(frozen=True)
class SshServer:
    host: str
    port: int | None = None


def ssh_server(url: str) -> SshServer | None:
    """Returns None for an address that git reaches without SSH."""
    if url.startswith(("ssh://", "git+ssh://", "ssh+git://")):
        try:
            parts = urlsplit(url)
            return SshServer(parts.hostname or "", parts.port)
        except ValueError:
            raise BadInput("The repository's address is not of the form ssh://git@HOST:PORT/PATH.") from None
    short = re.match(r"(?:[^@/]+@)?(\[[^\]]+\]|[^:/]+):(?!//)", url)
    return SshServer(short[1].strip("[]")) if short else None


def parse_host_key(text: str) -> str:
    """A line of a .pub file, of known_hosts or of ssh-keyscan will do."""
    if not (found := re.search(_KEY, text)):
        raise BadInput("The host key is not of the form `ssh-ed25519 AAAA...`. Your forge's manual lists its keys.")
    return found[0]


def fingerprint(key: str) -> str:
    digest = hashlib.sha256(base64.b64decode(parse_host_key(key).split()[1])).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


def _said_by(*command: str) -> str:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout


def _best(lines: str) -> str | None:
    """A line that starts with @ names an authority or a revoked key."""
    revoked = {found[0] for line in re.findall(r"(?m)^@revoked .*", lines) for found in re.finditer(_KEY, line)}
    keys = [" ".join(found) for found in re.findall(rf"(?m)^[^@#\s]\S* {_KEY}", lines)]
    return min((key for key in keys if key not in revoked), key=lambda key: _KINDS.index(key.split()[0]), default=None)


def find_host_key(server: SshServer) -> tuple[str, bool]:
    """Returns it, and whether the person's known_hosts vouches for it. If not, it is the one that the host shows."""
    said = _said_by("ssh", "-G", *(["-p", str(server.port)] if server.port else []), "--", server.host)
    config = {name: value for name, _, value in (line.partition(" ") for line in said.splitlines())}
    host, port = config.get("hostname", server.host), config.get("port", "22")
    name = config.get("hostkeyalias") or (host if port == "22" else f"[{host}]:{port}")
    files = f"{config.get('userknownhostsfile', '')} {config.get('globalknownhostsfile', '')}".split()
    if key := _best("".join(_said_by("ssh-keygen", "-F", name, "-f", str(Path(file).expanduser())) for file in files)):
        return key, True
    if key := _best(_said_by("ssh-keyscan", "-T", "15", "-p", port, "--", host)):
        return key, False
    raise ServiceFailed(f"{host} shows no SSH key on port {port}. Mend the repository's address, or pass --host-key.")
