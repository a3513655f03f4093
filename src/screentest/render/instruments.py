"""What our nodes wrote under a job's prompt id on the host: a manifest, and any captures."""

import json
from contextlib import suppress
from functools import partial

from pydantic import TypeAdapter

from screentest.errors import ServiceFailed
from screentest.render.client import Client
from screentest.render.download import NoClip, download
from screentest.store.files import sha256_of
from screentest.store.records import HostFile, Instrument, Render
from screentest.store.store import Store

CACHE_NODE = "ScreentestFirstBlockCache"
_CLASSES = (CACHE_NODE, "ScreentestBlockTap")
_FORMAT = 1


def has_instruments(render: Render) -> bool:
    return any(node["class_type"] in _CLASSES for node in render.graph.values())


def _on_host(render: Render, name: str) -> HostFile:
    return HostFile(filename=name, subfolder=f"screentest/jobs/{render.prompt_id}")


def _manifest(client: Client, render: Render) -> list[Instrument]:
    with client.download(_on_host(render, "manifest.json")) as pieces, suppress(ValueError, LookupError, TypeError):
        if (manifest := json.loads(b"".join(pieces or ())))["format"] == _FORMAT:
            return TypeAdapter(list[Instrument]).validate_python(manifest["instruments"])
    return []


def _with_capture(client: Client, store: Store, render: Render, instrument: Instrument) -> Instrument:
    if instrument.file:
        path = store.render_folder(render) / instrument.file
        with suppress(NoClip):
            client.patiently(partial(download, client, _on_host(render, instrument.file), path, instrument.sha256))
            return instrument.model_copy(update={"sha256": sha256_of(path)})
    return instrument


def with_instruments(client: Client, store: Store, render: Render) -> Render:
    if not has_instruments(render):
        return render
    found = render.instruments or client.patiently(partial(_manifest, client, render))
    return render.model_copy(update={"instruments": [_with_capture(client, store, render, each) for each in found]})


def restore_captures(client: Client, store: Store, render: Render) -> None:
    """If the host still has them. Immich cannot hold them, and what was measured from them is kept."""
    for instrument in render.instruments:
        if instrument.file and not (store.render_folder(render) / instrument.file).exists():
            with suppress(ServiceFailed):
                _with_capture(client, store, render, instrument)
