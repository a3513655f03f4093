"""Where a host is and how to get in, kept so that no secret can be printed by accident."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from screentest.errors import Problems
from screentest.settings import Settings


@dataclass(frozen=True)
class Address:
    url: str
    """Without credentials, query or trailing slash."""
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    query: dict[str, str] = field(default_factory=dict, repr=False)
    ca_file: str | None = None

    @property
    def is_local(self) -> bool:
        return urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1")


def parse_address(url: str, headers: Sequence[str] = (), ca_file: str | None = None) -> Address:
    problems = Problems()
    sent, query = {}, {}
    url = url.strip()
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme not in ("http", "https") or not re.fullmatch(r"[\w.:-]+", parts.hostname or ""):
            raise ValueError
        if parts.port == 0 or "@" in parts.path + parts.query + parts.fragment:  # a password with a bare / ? or #
            raise ValueError
        url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        query = dict(parse_qsl(parts.query))
        if parts.username is not None:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            sent["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
    except ValueError:
        problems.append(
            "The host (--host or COMFYUI_URL) is not a URL. Give one such as http://127.0.0.1:8188, "
            "with any password percent-encoded."
        )
    for header in headers:
        if match := re.fullmatch(r"\s*([A-Za-z0-9_-]+)\s*:\s*([!-~][ -~]*?)\s*", header):
            sent[match[1]] = match[2]
        else:
            problems.append("A header (--header or COMFYUI_HEADER) is not of the form `Name: value`, in ASCII.")
    if ca_file and not Path(ca_file).is_file():
        problems.append(f"{ca_file}: no such file (--ca-file or COMFYUI_CA_FILE).")
    problems.raise_if_any()
    return Address(url, sent, query, ca_file)


def address_in(settings: Settings) -> Address | None:
    if not (url := settings.get("comfyui_url")):
        return None
    headers = (settings.get("comfyui_header") or "").strip().splitlines()
    return parse_address(url, headers, settings.get("comfyui_ca_file"))
