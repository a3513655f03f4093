"""The owner's list of packs. It is edited by hand too, so writing keeps its comments and order."""

import re
import tomllib
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from screentest.errors import BadInput
from screentest.experiment.limits import MAX_PROSE_BYTES
from screentest.experiment.pack_name import pack_name
from screentest.git.repository import without_password
from screentest.host.gpu import parse_archs
from screentest.store.files import atomically, read_text

OWN = "screentest"  # in place of a URL: the pack that screentest carries
_FORMAT = 1
_NEW_FILE = f"# The node packs of this host. After an edit, run `screentest host sync`.\nformat = {_FORMAT}\n"
Model = TypeVar("Model", bound=BaseModel)


def _url(url: str) -> str:
    name = pack_name(url)
    if not url.isprintable() or not re.fullmatch(r"\w[^\\?#@]{0,99}", name) or name.endswith(".disabled"):
        raise ValueError("its last part must name the pack's folder. Give the address that `git clone` takes")
    if name == OWN != url:
        raise ValueError(f"the name {OWN} is kept for the probe, which `screentest host add {OWN}` installs")
    if url != without_password(url):
        raise ValueError("it holds a secret. Take that out, and give it to git's credential helper")
    return url


def _commit(commit: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", commit):
        raise ValueError("it must be a whole commit id. `screentest host add URL --ref REF` looks one up")
    return commit.lower()


def _inside(text: str) -> str:
    path = PurePosixPath(text.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not text.isprintable():
        raise ValueError("it must be a folder inside the pack, such as native/bin")
    return str(path)


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError("it must be the name of a variable alone, such as H3_CUDA_ARCHS")
    return name


def _lines(value: object) -> object:
    return [value] if isinstance(value, str) else value


class ListedPack(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    url: Annotated[str, AfterValidator(_url)]
    commit: Annotated[str, AfterValidator(_commit)] | None = None
    arch: Annotated[list[str], BeforeValidator(parse_archs)] | None = None
    build: Literal["cmake", "torch", "none"] | None = None
    source: Annotated[str, AfterValidator(_inside)] = "."
    arch_variable: Annotated[str, AfterValidator(_variable)] | None = None
    destination: Annotated[str, AfterValidator(_inside)] | None = None
    options: Annotated[tuple[str, ...], BeforeValidator(_lines)] = ()
    keep: Annotated[tuple[str, ...], BeforeValidator(_lines)] = ()

    @property
    def name(self) -> str:
        return pack_name(self.url)

    @property
    def recipe(self) -> str:
        """These settings decide what a build makes."""
        return self.model_dump_json(exclude={"url", "commit", "arch", "keep"}, exclude_defaults=True)


class Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1]
    python: str | None = None
    packs: list[ListedPack] = []


def _checked(model: type[Model], data: dict[str, Any], where: str) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = []
        for found in error.errors():
            place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in found["loc"])
            why = found["msg"].removeprefix("Value error, ")
            if found["type"] == "extra_forbidden":
                why = "unknown key. Keys: " + ", ".join((ListedPack if len(found["loc"]) > 1 else model).model_fields)
            problems.append(f"{where}{place.replace('packs ', 'pack ', 1)}: {why}.")
        raise BadInput(*problems) from None


def amended(pack: ListedPack | None, changes: dict[str, Any]) -> ListedPack:
    return _checked(ListedPack, {**(pack.model_dump(exclude_unset=True) if pack else {}), **changes}, "")


def _text(path: Path) -> str:
    return (read_text(path, MAX_PROSE_BYTES) if path.exists() else "") or _NEW_FILE


def _parse(text: str, path: Path) -> Manifest:
    try:
        data = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path}: this is not valid TOML: {error}.") from error
    if data.get("format") != _FORMAT:
        fix = "Upgrade it." if isinstance(data.get("format"), int) else f"Put `format = {_FORMAT}` on the first line."
        raise BadInput(f"{path}: this screentest reads only format {_FORMAT}. {fix}")
    manifest = _checked(Manifest, data, f"{path}: ")
    if twice := [name for name, count in Counter(pack.name for pack in manifest.packs).items() if count > 1]:
        raise BadInput(*(f"{path}: two packs are named {name}, and would share a folder. Keep one." for name in twice))
    return manifest


def read(path: Path) -> Manifest:
    return _parse(_text(path), path)


def record(path: Path, pack: ListedPack, python: str | None) -> None:
    """Only what differs is rewritten."""
    import tomlkit

    text = _text(path)
    listed = _parse(text, path).packs
    document = tomlkit.parse(text.rstrip("\n") + "\n")
    if python:
        document["python"] = python
    values = pack.model_dump(mode="json", exclude_unset=True)
    if not listed:
        document.pop("packs", None)
    tables = document.setdefault("packs", tomlkit.aot())
    for table, old in zip(tables, listed, strict=True):
        if old.name == pack.name:
            table.update({key: value for key, value in values.items() if getattr(old, key) != getattr(pack, key)})
            break
    else:
        tables.append(values)
    _parse(text := tomlkit.dumps(document), path)
    with atomically(path.resolve()) as scratch:  # resolved, since it may be a link into the owner's repository
        scratch.write_text(text, encoding="utf-8")
