"""Two whole experiments on the built-in rehearsal host: one with claims, and a search."""

from pathlib import Path

from screentest.packaged import packaged
from screentest.rehearsal.server import rehearsal_host
from screentest.render.runner import RunOptions
from screentest.report.outcome import Outcome
from screentest.settings import Settings
from screentest.stages.run import run

_IMMICH_SETTINGS = ("immich_url", "immich_api_key", "immich_public_url")


def demo(store: Path, archiving: bool = False) -> tuple[Outcome, Outcome]:
    immich = {key: Settings().get(key) for key in _IMMICH_SETTINGS} if archiving else {}
    with rehearsal_host() as url:
        settings = Settings({"store": store, "comfyui_url": url, **immich}, flags_only=True)
        claimed, searched = (
            run(packaged(f"experiments/{name}"), settings, RunOptions(), archiving) for name in ("demo", "demo-find")
        )
        return claimed, searched
