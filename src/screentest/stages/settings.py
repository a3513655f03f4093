"""Settings come from flags, then the environment, then screentest.toml in the working folder."""

import math
import os
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from screentest.archive.server import Server, parse_server
from screentest.errors import BadInput, Problems
from screentest.experiment.front_matter import suggestion
from screentest.experiment.limits import MAX_PROSE_BYTES, read_text
from screentest.render.address import Address, parse_address
from screentest.store.store import Store

_FILE = Path("screentest.toml")
_FORMAT = 1
_KEYS = (
    "store",
    "comfyui_url",
    "comfyui_header",
    "comfyui_ca_file",
    "immich_url",
    "immich_api_key",
    "immich_public_url",
    "detector",
    "detector_cpu_s",
)
DEFAULT_DETECTOR = "facebook/detr-resnet-50"


def _read_file() -> dict[str, str]:
    if not _FILE.exists():
        return {}
    try:
        data = tomllib.loads(read_text(_FILE, MAX_PROSE_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{_FILE}: this is not valid TOML: {error}.") from error
    if data.pop("format", _FORMAT) != _FORMAT:
        raise BadInput(f"{_FILE}: this screentest reads only format {_FORMAT}. Upgrade it.")
    problems = Problems()
    for key, value in data.items():
        if key.lower() not in _KEYS:
            problems.append(f"{_FILE}: unknown key {key}.{suggestion(key, _KEYS) or ' Keys: ' + ', '.join(_KEYS)}")
        elif not isinstance(value, str) and key.lower() != "detector_cpu_s":
            problems.append(f"{_FILE}: {key} must be text in quotes.")
    problems.raise_if_any()
    return {key.lower(): str(value) for key, value in data.items()}


def detector_settings() -> tuple[str, float]:
    """The detector's name or folder, and the CPU seconds that it may spend on a clip."""
    stored = _read_file()
    name, budget = (os.environ.get(f"SCREENTEST_{k.upper()}") or stored.get(k) for k in ("detector", "detector_cpu_s"))
    with suppress(ValueError):
        if 0 < (seconds := float(budget or 60)) < math.inf:
            return os.path.expanduser(name or DEFAULT_DETECTOR), seconds  # noqa: PTH111 (a name is not a path)
    raise BadInput(f"SCREENTEST_DETECTOR_CPU_S, or detector_cpu_s in {_FILE}: {budget} is not a number above 0.")


@dataclass(frozen=True)
class Flags:
    store: Path | None = None
    host: str | None = None
    headers: Sequence[str] = ()
    ca_file: str | None = None
    wait_s: float = 300
    archive: bool | None = False
    """None leaves it to the settings."""
    immich_url: str | None = None
    use_settings: bool = True
    """False for the demo, whose host must not be sent another's credentials."""
    environment: str | None = None
    """The label of the declared environment that the host now is."""
    replay: bool = False
    kept_elsewhere: frozenset[str] = frozenset()

    def open_store(self) -> Store:
        root = self.store or Path(_read_file().get("store") or ".screentest").expanduser()
        return Store(root, self.kept_elsewhere)

    def immich(self) -> Server | None:
        """None if archiving is off. A setting that is there but empty turns it on, so that it is complained of."""
        if self.archive is False:
            return None
        stored = _read_file()

        def setting(key: str, *aliases: str) -> str | None:
            values = [*map(os.environ.get, (key.upper(), *aliases)), stored.get(key)]
            return next(filter(None, values), "" if "" in values else None)

        url = setting("immich_url", "IMMICH_INSTANCE_URL") if self.immich_url is None else self.immich_url
        key = setting("immich_api_key")
        if not self.archive and url is None and key is None:
            return None
        return parse_server(url, key, setting("immich_public_url"))

    def address(self) -> Address | None:
        def setting(key: str) -> str | None:
            return os.environ.get(key.upper()) or _read_file().get(key) if self.use_settings else None

        url = self.host or setting("comfyui_url")
        headers = self.headers or (setting("comfyui_header") or "").strip().splitlines()
        return parse_address(url, headers, self.ca_file or setting("comfyui_ca_file")) if url else None
