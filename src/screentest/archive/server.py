"""Where Immich is and the key to it, checked without touching the network."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from screentest.errors import BadInput
from screentest.settings import Settings


@dataclass(frozen=True)
class Server:
    url: str
    """This is the root, without /api."""
    web_url: str
    """Links that people open start with this."""
    key: str = field(repr=False)


def _unusable(value: str | None) -> str | None:
    if value is None:
        return "is not set"
    if not value.strip():
        return "is empty"
    return "is still a template that nothing filled in" if re.search(r"\(\(.*\)\)|\$\{.*\}", value) else None


def _root(url: str) -> str | None:
    try:
        parts = urlsplit(url.strip())
        is_plain = re.fullmatch(r"[\w.:\[\]-]+", parts.netloc) and not (parts.query or parts.fragment)
        if parts.scheme in ("http", "https") and is_plain and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc}" + re.sub(r"/*(/api)?/*$", "", parts.path, flags=re.I)
    except ValueError:
        pass
    return None


def parse_server(url: str | None, key: str | None, public_url: str | None) -> Server:
    """No message repeats a value: a key may have been put in the wrong variable."""
    values = {"IMMICH_URL": url, "IMMICH_API_KEY": key, **({"IMMICH_PUBLIC_URL": public_url} if public_url else {})}
    problems = []
    for name, value in values.items():
        why = _unusable(value)
        if value and not why and name.endswith("URL") and not _root(value):
            why = "is not a plain http or https address, such as http://127.0.0.1:2283"
        elif value and not why and name.endswith("KEY") and not re.fullmatch(r"[!-~]+", value.strip()):
            why = "holds spaces or other characters that no key has"
        problems += [f"{name} {why}"] if why else []
    if problems or not (url and key):
        raise BadInput(f"Cannot archive: {'; '.join(problems)}. Set them in the environment or screentest.toml.")
    return Server(str(_root(url)), str(_root(public_url or url)), key.strip())


def server_in(settings: Settings, wanted: bool | None = None) -> Server | None:
    """Unless told, archiving is on if it has a setting. An empty one counts, so that it is complained of."""
    if wanted is False:
        return None
    url, key = settings.get("immich_url"), settings.get("immich_api_key")
    if not wanted and url is None and key is None:
        return None
    return parse_server(url, key, settings.get("immich_public_url"))
