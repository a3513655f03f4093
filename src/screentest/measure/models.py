"""Which pretrained model a setting names, what it is known by, and loading it once a run."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Generic, Protocol, TypeVar

from screentest.measure.extra import missing_extra
from screentest.measure.flow import Array
from screentest.settings import Settings
from screentest.store.files import id_of, sha256_of

log = logging.getLogger(__name__)
Network = TypeVar("Network")
_READ_FILES = ("*.json", "*.safetensors", "*.txt", "*.model")


class NoModel(Exception):
    """Its message says why, and what to do."""


@dataclass(frozen=True)
class Model(Generic[Network]):
    words: str
    setting: str
    default: str
    network: str
    """This is `module:class`, so that torch is imported only to load it. The class takes a name and a device."""

    def name_in(self, settings: Settings) -> str:
        return os.path.expanduser(settings.get(self.setting) or self.default)  # noqa: PTH111 (a name is not a path)


class SeesPatches(Protocol):
    patch: int

    def __call__(self, pictures: Sequence[Array]) -> Array: ...


FEATURES: Model[SeesPatches] = Model(
    "image model", "image_model", "facebook/dinov2-small", "screentest.measure.networks.features:PatchFeatures"
)


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def load(model: Model[Network], settings: Settings) -> Network | str:
    """Returns the network, or why there is none."""
    name, device = model.name_in(settings), settings.get("device") or "cpu"
    if reason := missing_extra(f"the {model.words}"):
        return reason
    log.info("Loading the %s %s", model.words, name)
    try:
        build: Callable[[str, str], Network] = resolve_name(model.network)
        return build(name, device)
    except Exception as error:  # the hub, torch and safetensors each have their own, and none may cost the report
        on_device = "" if device == "cpu" else f" Check too that torch can use SCREENTEST_DEVICE, which is {device}."
        return (
            f"the {model.words} {name} could not be loaded: {first_line(error)}. "
            f"Set SCREENTEST_{model.setting.upper()} to the name or folder of a model like {model.default}, "
            f"with safetensors weights.{on_device}"
        )


class Models:
    """Holds the models of one run. One that fails is tried once."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._loaded: dict[Model[Any], Any] = {}
        self._identities: dict[Model[Any], list[str]] = {}

    def identity(self, model: Model[Any]) -> list[str]:
        """A folder is known by its contents: it may be moved, or trained further in place."""
        if model not in self._identities:
            name = model.name_in(self._settings)
            files = sorted(path for kind in _READ_FILES for path in Path(name).glob(kind) if path.is_file())
            self._identities[model] = [*map(sha256_of, files)] or [name]
        return self._identities[model]

    def key(self, model: Model[Any], *read: str) -> str:
        return id_of([*self.identity(model), *read])[:12]

    def __getitem__(self, model: Model[Network]) -> Network:
        if model not in self._loaded:
            self._loaded[model] = load(model, self._settings)
        network: Network | str = self._loaded[model]
        if isinstance(network, str):
            raise NoModel(network)
        return network
