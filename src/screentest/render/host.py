"""What a host is at this moment: its launch, nodes, models and input files."""

import hashlib
import re
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from urllib.parse import quote

from pydantic import ValidationError

from screentest.errors import BadInput, ServiceFailed
from screentest.experiment.graph import digest
from screentest.render.client import Client, Json
from screentest.store.records import Environment, HostFile, ModelFile, Pack, Record

PROBE = "/screentest/v1"
_SECRET_FLAG = re.compile(r"--[\w-]*(key|token|secret|password|auth)[\w-]*", re.I)


def _without_secrets(arguments: list[str]) -> Iterator[str]:
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        flag, equals, _ = argument.partition("=")
        if _SECRET_FLAG.fullmatch(previous) and not argument.startswith("--"):
            yield "***"
        else:
            yield (
                f"{flag}=***" if equals and _SECRET_FLAG.fullmatch(flag) else re.sub(r"//[^/]*@", "//***@", argument)
            )


def _read_note(client: Client, name: str) -> str | None:
    reply = client.request("GET", "/view", params={"filename": f"screentest-{name}.txt", "type": "temp"}, allow=(404,))
    return reply.content[:64].decode(errors="replace") if reply.ok else None


def _first_note(client: Client, name: str, text: str) -> str:
    """The first text noted under `name` in this launch: the temp folder keeps a first upload until a restart."""
    if (first := _read_note(client, name)) is None:
        client.upload(f"screentest-{name}.txt", text.encode(), "temp")
        first = _read_note(client, name)
    if first is None:
        raise ServiceFailed(f"{client.url} does not serve back its temp files. Allow /view on it.")
    return first


def _as_one(files: Sequence[ModelFile]) -> ModelFile:
    """Folders may hold different files of one name. Which a node reads is not known, so a change in any must show."""
    first, *others = files or [ModelFile()]
    return (
        first.model_copy(update={"namesakes": digest([(each.size_bytes, each.modified) for each in others])[:12]})
        if others
        else first
    )


class ProbedHost(Record):
    gpu: str | None
    architecture: str | None
    driver: str | None
    packs: dict[str, Pack] | None
    absent: dict[str, str]


class Launch:
    """One life of the host's process. What is learnt of it holds until the next restart."""

    def __init__(self, client: Client, id: str, stats: Json, label: str | None) -> None:
        self.client, self.id, self.stats, self._label = client, id, stats, label
        self._first_stamps: dict[str, str] = {}
        self._uploaded: dict[str, str] = {}

    @cached_property
    def schema(self) -> Json:
        return dict(self.client.get("/object_info"))

    @cached_property
    def probe(self) -> ProbedHost | None:
        try:
            return ProbedHost.model_validate(self.client.get_optional(f"{PROBE}/environment"))
        except ValidationError:
            return None

    @cached_property
    def _folders_of_models(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for folder in self.client.get_optional("/models") or []:
            for name in () if folder == "custom_nodes" else self.client.get_optional(f"/models/{quote(folder)}") or []:
                found[name].append(folder)
        return found

    @property
    def model_names(self) -> Collection[str]:
        return self._folders_of_models.keys()

    def folders_of(self, model: str) -> list[str]:
        return self._folders_of_models.get(model, [])

    def _listing(self, folder: str) -> dict[str, ModelFile]:
        """ComfyUI's own listing leaves out the kinds of file that packs add, such as GGUF."""
        files = self.probe and self.client.get_optional(f"{PROBE}/models/{quote(folder)}")
        files = files or self.client.get_optional(f"/experiment/models/{quote(folder)}") or []
        return {file["name"]: ModelFile(size_bytes=file.get("size"), modified=file.get("modified")) for file in files}

    def models(self, names: Collection[str]) -> dict[str, ModelFile]:
        """Their state at this moment."""
        folders = {name: self.folders_of(name) for name in names}
        listings = {folder: self._listing(folder) for folder in set(chain(*folders.values()))}
        found = {name: [listings[folder].get(name) for folder in folders[name]] for name in names}
        return {name: _as_one([file for file in files if file and file.is_known]) for name, files in found.items()}

    def environment(self, model_names: Collection[str]) -> Environment:
        system, device = self.stats["system"], (self.stats.get("devices") or [{}])[0]
        modules = {str(definition.get("python_module")) for definition in self.schema.values()}
        return Environment(
            host=self.client.url,
            launch=self.id,
            label=self._label,
            comfyui_version=system.get("comfyui_version"),
            pytorch_version=system.get("pytorch_version"),
            device=device.get("name"),
            device_type=device.get("type"),
            arguments=list(_without_secrets(system.get("argv", [])[1:])),
            node_packs=sorted(name.partition(".")[2] for name in modules if name.startswith("custom_nodes.")),
            models=self.models(model_names),
            **(self.probe.model_dump(include={"architecture", "driver", "packs"}) if self.probe else {}),
        )

    def replaced_models(self, models: Mapping[str, ModelFile]) -> dict[str, str]:
        """A stamp for each file that changed during this launch. The host would go on using the old weights."""
        stamps = {name: digest(file.model_dump()) for name, file in models.items()}
        for name in stamps.keys() - self._first_stamps.keys():
            self._first_stamps[name] = _first_note(self.client, f"model-{digest(name)[:16]}", stamps[name])
        return {name: stamp for name, stamp in stamps.items() if stamp != self._first_stamps[name]}

    def upload(self, path: Path, sha256: str) -> str:
        """Put a file on the host under a name that only these bytes have."""
        if sha256 not in self._uploaded:
            content = path.read_bytes()
            if hashlib.sha256(content).hexdigest() != sha256:
                raise BadInput(f"{path} changed during the run. Run again.")
            name = f"screentest-{sha256[:32]}{path.suffix.lower()}"
            is_there = self.client.size_of(HostFile(filename=name, type="input")) == len(content)
            self._uploaded[sha256] = name if is_there else self.client.upload(name, content)
        return self._uploaded[sha256]


class Host:
    def __init__(self, client: Client, label: str | None = None) -> None:
        self.client, self._label = client, label
        self._launch: Launch | None = None

    def launch(self) -> Launch:
        """The present launch. ComfyUI names none, so the first client to come does.

        The probe's own id is not used: a client that cannot reach the probe must still name the same launch.
        """
        mark = _read_note(self.client, "launch")
        if self._launch is None or self._launch.id != mark:
            stats = self.client.get("/system_stats")
            if not isinstance(stats, dict) or "system" not in stats:
                raise ServiceFailed(f"{self.client.url} does not answer like ComfyUI. Check the URL and its path.")
            self._launch = Launch(
                self.client, _first_note(self.client, "launch", uuid.uuid4().hex[:12]), stats, self._label
            )
        return self._launch

    @property
    def has_probe(self) -> bool:
        """At the launch that was seen last."""
        return bool((self._launch or self.launch()).probe)

    def sha256_of(self, file: HostFile) -> str | None:
        checksum = hashlib.sha256()
        with self.client.download(file) as pieces:
            for piece in pieces or ():
                checksum.update(piece)
            return checksum.hexdigest() if pieces else None
