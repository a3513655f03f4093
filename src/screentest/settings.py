"""Every setting comes from a flag, or else the environment, or else screentest.toml in the working folder."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from screentest.errors import BadInput, Problems, suggestion
from screentest.store.files import read_text
from screentest.store.store import Store

FILE = Path("screentest.toml")
MAX_BYTES = 2**20
_FORMAT = 1
_IN_FILE = {
    "store": (),
    "comfyui_url": ("COMFYUI_URL",),
    "comfyui_header": ("COMFYUI_HEADER",),
    "comfyui_ca_file": ("COMFYUI_CA_FILE",),
    "immich_url": ("IMMICH_URL", "IMMICH_INSTANCE_URL"),
    "immich_api_key": ("IMMICH_API_KEY",),
    "immich_public_url": ("IMMICH_PUBLIC_URL",),
    "detector": ("SCREENTEST_DETECTOR",),
    "detector_cpu_s": ("SCREENTEST_DETECTOR_CPU_S",),
    "image_model": ("SCREENTEST_IMAGE_MODEL",),
    "prompt_model": ("SCREENTEST_PROMPT_MODEL",),
    "speech_model": ("SCREENTEST_SPEECH_MODEL",),
    "device": ("SCREENTEST_DEVICE",),
}
# The file may be a branch's, so it has no say in which repository and which main branch are trusted.
_VARIABLES = _IN_FILE | {
    key: (f"SCREENTEST_{key.upper()}",) for key in ("repository", "git_key", "branch", "main_branch")
}


def parse_settings(text: str, where: Path | str) -> dict[str, Any]:
    try:
        data = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{where}: this is not valid TOML: {error}.") from error
    if data.pop("format", _FORMAT) != _FORMAT:
        raise BadInput(f"{where}: this screentest reads only format {_FORMAT}. Upgrade it.")
    problems, known = Problems(), [*_IN_FILE, "metrics"]
    for key, value in data.items():
        if key.lower() not in known:
            problems.append(f"{where}: unknown key {key}.{suggestion(key, known) or ' Keys: ' + ', '.join(known)}")
        elif not isinstance(value, str) and key.lower() not in ("detector_cpu_s", "metrics"):
            problems.append(f"{where}: {key} must be text in quotes.")
    problems.raise_if_any()
    return {key.lower(): value for key, value in data.items()}


@dataclass(frozen=True)
class Settings:
    flags: Mapping[str, object] = field(default_factory=dict, repr=False)
    """Each is under the key that the file would give it. A list stands for several lines."""
    flags_only: bool = False
    """The demo sets this, since its host must not be sent another's credentials."""

    @cached_property
    def file(self) -> Mapping[str, Any]:
        return parse_settings(read_text(FILE, MAX_BYTES), FILE) if FILE.exists() and not self.flags_only else {}

    def get(self, key: str) -> str | None:
        """An empty value gives way to the next source. It is returned only if no source has another."""
        flag = self.flags.get(key)
        if isinstance(flag, list | tuple):
            flag = "\n".join(flag)
        variables = () if self.flags_only else _VARIABLES[key]
        values = [flag, *map(os.environ.get, variables)]
        if not any(values) and key in _IN_FILE:
            values.append(self.file.get(key))
        texts = [
            os.fspath(value) if isinstance(value, os.PathLike) else str(value) for value in values if value is not None
        ]
        return next(filter(None, texts), "") if texts else None

    @property
    def perception(self) -> bool:
        """Only a flag or an experiment switches it on, so that results do not depend on where they are measured."""
        return bool(self.flags.get("perception"))

    def with_flags(self, **flags: object) -> "Settings":
        return replace(self, flags={**self.flags, **flags})

    def open_store(self) -> Store:
        return Store(Path(self.get("store") or ".screentest").expanduser())


def settings_from(
    store: object = None,
    host: object = None,
    headers: object = None,
    ca_file: object = None,
    immich_url: object = None,
    **more: object,
) -> Settings:
    """Takes the flags by the names that the commands give them."""
    of_host = {"comfyui_url": host, "comfyui_header": headers, "comfyui_ca_file": ca_file}
    return Settings({"store": store, "immich_url": immich_url, **of_host, **more})
