"""Changes to assets that Immich holds already. They need optional permissions, and Immich loses some of them."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from screentest.archive.generated import models
from screentest.archive.generated.types import UNSET
from screentest.archive.immich import OFF_TIMELINE, Immich

_ROUNDS = 3
_SETTLE_S = 2  # for the job that follows each write, and that undoes another write made beside it


@dataclass(frozen=True)
class Amendment:
    description: str | None = None
    tags: Mapping[str, bool] = field(default_factory=dict)
    """Each is here with whether the asset is to have it."""
    off_timeline: bool = False

    def __bool__(self) -> bool:
        return bool(self.description or self.tags or self.off_timeline)

    def lacking_in(self, asset: models.Asset) -> "Amendment":
        held = {each.value for each in asset.tags or []}
        return Amendment(
            None if self.description == description_of(asset) else self.description,
            {name: wanted for name, wanted in self.tags.items() if wanted != (name in held)},
            self.off_timeline and asset.visibility == "timeline",
        )


def description_of(asset: models.Asset) -> str:
    return (asset.exif_info and asset.exif_info.description) or ""


def _write(immich: Immich, changes: Mapping[str, Amendment]) -> None:
    edits = {id: each for id, each in changes.items() if each.description or each.off_timeline}
    for id, edit in edits.items():
        fields = models.AssetFields(edit.description or UNSET, OFF_TIMELINE if edit.off_timeline else UNSET)
        immich.update_asset(id, fields)
    time.sleep(_SETTLE_S if edits else 0)
    for name, wanted in sorted({pair for each in changes.values() for pair in each.tags.items()}):
        immich.set_tag(name, [id for id, each in changes.items() if each.tags.get(name) == wanted], wanted)
        time.sleep(_SETTLE_S)


def amend(immich: Immich, wanted: Mapping[str, Amendment]) -> None:
    """Writes by asset id, and again what does not read back."""
    lacking = dict(wanted)
    for _ in range(_ROUNDS):
        _write(immich, lacking)
        lacking = {id: rest for id in lacking if (rest := wanted[id].lacking_in(immich.asset(id)))}
