"""Every setting comes from a flag, or else the environment, or else the lab's screentest.toml."""

import logging
import os
import re
import stat
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from screentest.errors import BadInput, Problems, suggestion
from screentest.store.files import read_text
from screentest.store.store import Store

log = logging.getLogger(__name__)
FILE = Path("screentest.toml")
_STORE = ".screentest"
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
    "notify": ("SCREENTEST_NOTIFY",),
    "stuck_after_s": ("SCREENTEST_STUCK_AFTER_S",),
}
_TOML_ADVICE = (
    "If it was pasted, look for a ``` line, curly quotes or a non-breaking space. "
    "A path with backslashes goes in single quotes."
)
_PATHS = ("store", "comfyui_ca_file")
_NAMES_OR_PATHS = ("detector", "image_model", "prompt_model", "speech_model")
# The file may be a branch's, so it has no say in which repository and which main branch are trusted.
_VARIABLES = _IN_FILE | {
    key: (f"SCREENTEST_{key.upper()}",)
    for key in ("repository", "git_key", "host_key", "branch", "main_branch", "site_url")
}


def parse_settings(text: str, where: Path | str) -> dict[str, Any]:
    try:
        data = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{where}: this is not valid TOML: {error}. {_TOML_ADVICE}") from error
    if data.pop("format", _FORMAT) != _FORMAT:
        raise BadInput(f"{where}: this screentest reads only format {_FORMAT}. Upgrade it.")
    problems, known = Problems(), [*_IN_FILE, "metrics"]
    for key, value in data.items():
        if key.lower() == "notify" and isinstance(value, list) and all(isinstance(each, str) for each in value):
            data[key] = "\n".join(value)
        elif key.lower() not in known:
            problems.append(f"{where}: unknown key {key}.{suggestion(key, known) or ' Keys: ' + ', '.join(known)}")
        elif not isinstance(value, str) and key.lower() not in ("detector_cpu_s", "stuck_after_s", "metrics"):
            problems.append(f"{where}: {key} must be text in quotes.")
        elif key.lower() in _PATHS and re.search(r"[\x00-\x1f]", value):
            problems.append(f"{where}: {key} holds a control character. Put a path with backslashes in single quotes.")
    problems.raise_if_any()
    return {key.lower(): value for key, value in data.items()}


def _folders_around(start: Path) -> Iterator[Path]:
    """Yields those that may be the lab's, from the inside out. A checkout is a lab by itself."""
    start, home = Path(os.path.realpath(start)), Path(os.path.expanduser("~"))  # noqa: PTH111 (there may be none)
    for folder in (start, *start.parents):
        if folder != start and folder.stat().st_mode & stat.S_ISVTX:
            return  # anyone can put a file in a folder such as /tmp, and this one names commands to run
        if folder == home != start and not start.is_relative_to(home / "experiments"):
            return  # one run in the home folder must not make a single lab of all that lies below
        yield folder
        if os.path.lexists(folder / ".git"):
            return


def _nearest(start: Path, *names: str | Path) -> Path | None:
    holding = (each for each in _folders_around(start) if any(os.path.lexists(each / name) for name in names))
    return next(holding, None)


def _read_file(path: Path) -> dict[str, Any]:
    return parse_settings(read_text(path, MAX_BYTES), path)


def _expanded(text: str) -> Path:
    try:
        return Path(text).expanduser()
    except RuntimeError as error:
        user = Path(text).parts[0]
        raise BadInput(f"{text}: {user} is nobody's home folder. For a folder in yours, start with ~/.") from error


def _known_store(start: Path) -> Path | None:
    """The nearest store wins over a file further out, so that renders made in an inner folder stay in use."""
    if not (folder := _nearest(start, FILE, _STORE)):
        return None
    named = _read_file(folder / FILE).get("store") if os.path.lexists(folder / FILE) else None
    return folder / _expanded(named or _STORE)


def _new_store() -> Path:
    """Puts it at the top of the checkout, or else beside `experiments`, where every folder of the lab finds it."""
    beside = (each.parent for each in _folders_around(Path()) if each.name == "experiments")
    return (_nearest(Path(), ".git") or next(beside, Path())) / _STORE


@dataclass(frozen=True)
class Settings:
    flags: Mapping[str, object] = field(default_factory=dict, repr=False)
    """Each is under the key that the file would give it. A list stands for several lines."""
    flags_only: bool = False
    """The demo sets this, since its host must not be sent another's credentials."""

    @cached_property
    def path(self) -> Path:
        """This is the nearest screentest.toml, which need not exist."""
        folder = _nearest(Path(), FILE)
        return folder / FILE if folder and not folder.samefile(".") else FILE

    @cached_property
    def file(self) -> Mapping[str, Any]:
        return _read_file(self.path) if os.path.lexists(self.path) and not self.flags_only else {}

    def _in_file(self, key: str) -> object:
        """A relative path counts from the file's folder."""
        value, folder = self.file.get(key), self.path.parent
        if value and key in _PATHS:
            return folder / _expanded(value)
        return folder / value if value and key in _NAMES_OR_PATHS and os.path.exists(folder / value) else value  # noqa: PTH110

    def get(self, key: str) -> str | None:
        """An empty value gives way to the next source. It is returned only if no source has another."""
        flag = self.flags.get(key)
        if isinstance(flag, list | tuple):
            flag = "\n".join(flag)
        variables = () if self.flags_only else _VARIABLES[key]
        values = [flag, *map(os.environ.get, variables)]
        if not any(values) and key in _IN_FILE:
            values.append(self._in_file(key))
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

    def for_experiment(self, folder: Path) -> "Settings":
        """From outside any lab, an experiment's own lab gives its store. Its commands and hosts are not trusted."""
        if self.flags.get("store") or self.flags_only or not folder.exists() or _nearest(Path(), FILE, _STORE):
            return self
        if store := _known_store(folder):
            log.info("Using the store of the experiment's lab, %s, and none of its other settings", store)
            return self.with_flags(store=store)
        if not Path(os.path.realpath(folder)).is_relative_to((store := _new_store().absolute()).parent):
            log.info("The store %s is new, and outside the experiment's lab. For another, pass --store", store)
        return self

    def open_store(self) -> Store:
        flag = self.flags.get("store")
        root = _expanded(str(self.get("store"))) if flag else _known_store(Path()) or _new_store()
        if any(os.path.islink(each) and not os.path.exists(each) for each in (root, *root.parents)):  # noqa: PTH110, PTH114
            raise BadInput(f"{root}: the store is behind a link that leads nowhere. Mend the link, or pass --store.")
        return Store(root)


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
