"""Keeps what Immich says of an asset true after its upload, as far as the key allows and no person has edited it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from screentest.archive.amend import Amendment, amend, description_of
from screentest.archive.generated import models
from screentest.archive.immich import EDIT_PERMISSION, TAG_PERMISSIONS, Immich
from screentest.archive.items import FLAGGED_TAG, SUPERSEDED_TAG, Item, digest_of, files_counted
from screentest.store.records import ArchivedFile

_SUPERSEDED_LINE = "SUPERSEDED: not the present result\n"


@dataclass
class Upkeep:
    files: dict[str, ArchivedFile] = field(default_factory=dict)
    """These are the records that have changed."""
    misleading: int = 0
    """So many clips in the album are left with the figures of an earlier comparison."""
    notes: list[str] = field(default_factory=list)


def _wanted(item: Item, file: ArchivedFile, asset: models.Asset) -> Amendment:
    said = description_of(asset).removeprefix(_SUPERSEDED_LINE)
    is_ours = item.is_measured and item.was_described_as(said, file.described)
    flag = {FLAGGED_TAG: item.flagged} if item.is_measured and item.flagged != file.flagged else {}
    is_astray = file.sent and not (item.block or file.off_timeline)
    return Amendment(item.description if is_ours else said, {**flag, SUPERSEDED_TAG: False}, is_astray)


def _allowed(immich: Immich, change: Amendment) -> Amendment:
    tags = change.tags if immich.may(*TAG_PERMISSIONS) else {}
    return replace(change, tags=tags) if immich.may(EDIT_PERMISSION) else Amendment(tags=tags)


def _noted(item: Item, file: ArchivedFile, wanted: Amendment, left: Amendment) -> ArchivedFile:
    changes: dict[str, object] = {}
    if wanted.description == item.description and not left.description:
        changes["described"] = digest_of(item.description)
    if FLAGGED_TAG in wanted.tags and FLAGGED_TAG not in left.tags:
        changes["flagged"] = item.flagged
    if wanted.off_timeline and not left.off_timeline:
        changes["off_timeline"] = True
    return file.model_copy(update=changes)


def keep_up(immich: Immich, assets: Mapping[Item, models.Asset], files: Mapping[str, ArchivedFile]) -> Upkeep:
    # Equal bytes share an asset, which speaks for the file that was sent.
    speakers = {asset.id: item for item, asset in sorted(assets.items(), key=lambda each: files[each[0].name].sent)}
    wanted = {id: _wanted(item, files[item.name], assets[item]) for id, item in speakers.items()}
    lacking = {id: wanted[id].lacking_in(assets[item]) for id, item in speakers.items()}
    writes = {id: allowed for id, change in lacking.items() if (allowed := _allowed(immich, change))}
    amend(immich, writes)
    lacking |= {id: wanted[id].lacking_in(immich.asset(id)) for id in writes}

    upkeep = Upkeep(
        {item.name: _noted(item, files[item.name], wanted[id], lacking[id]) for id, item in speakers.items()}
    )
    left = {speakers[id]: change for id, change in lacking.items() if change}
    upkeep.misleading = sum(bool(i.block and files[i.name].described and c.description) for i, c in left.items())
    if left:
        needs = [EDIT_PERMISSION] if any(each.description or each.off_timeline for each in left.values()) else []
        needs += TAG_PERMISSIONS if any(each.tags for each in left.values()) else ()
        missing = ", ".join(name for name in needs if not immich.may(name))
        cure = f"Give the key {missing} to have that mended." if missing else "Immich lost the change; archive again."
        upkeep.notes.append(
            f"The description, tags or place on the timeline of {files_counted(len(left))} are out of date. {cure}"
        )
    return upkeep


def say_superseded(immich: Immich, ids: Collection[str]) -> None:
    """They are still found by their tags and on the timeline, where they look like the present ones."""
    if not (immich.may(EDIT_PERMISSION) or immich.may(*TAG_PERMISSIONS)):
        return
    writes = {}
    for asset in map(immich.asset, sorted(ids)):
        said = _SUPERSEDED_LINE + description_of(asset).removeprefix(_SUPERSEDED_LINE)
        if change := _allowed(immich, Amendment(said.strip(), {SUPERSEDED_TAG: True}).lacking_in(asset)):
            writes[asset.id] = change
    amend(immich, writes)
