from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from attrs import define as _attrs_define
from attrs import field as _attrs_field

from ..types import UNSET, Unset

if TYPE_CHECKING:
    from ..models.exif import Exif
    from ..models.tag import Tag


T = TypeVar("T", bound="Asset")


@_attrs_define
class Asset:
    """
    Attributes:
        id (str):
        owner_id (str):
        checksum (str): SHA-1 in base64.
        is_trashed (bool):
        visibility (str | Unset):
        exif_info (Exif | Unset):
        tags (list[Tag] | Unset):
    """

    id: str
    owner_id: str
    checksum: str
    is_trashed: bool
    visibility: str | Unset = UNSET
    exif_info: Exif | Unset = UNSET
    tags: list[Tag] | Unset = UNSET
    additional_properties: dict[str, Any] = _attrs_field(init=False, factory=dict)

    def to_dict(self) -> dict[str, Any]:
        id = self.id

        owner_id = self.owner_id

        checksum = self.checksum

        is_trashed = self.is_trashed

        visibility = self.visibility

        exif_info: dict[str, Any] | Unset = UNSET
        if not isinstance(self.exif_info, Unset):
            exif_info = self.exif_info.to_dict()

        tags: list[dict[str, Any]] | Unset = UNSET
        if not isinstance(self.tags, Unset):
            tags = []
            for tags_item_data in self.tags:
                tags_item = tags_item_data.to_dict()
                tags.append(tags_item)

        field_dict: dict[str, Any] = {}
        field_dict.update(self.additional_properties)
        field_dict.update(
            {
                "id": id,
                "ownerId": owner_id,
                "checksum": checksum,
                "isTrashed": is_trashed,
            }
        )
        if visibility is not UNSET:
            field_dict["visibility"] = visibility
        if exif_info is not UNSET:
            field_dict["exifInfo"] = exif_info
        if tags is not UNSET:
            field_dict["tags"] = tags

        return field_dict

    @classmethod
    def from_dict(cls: type[T], src_dict: Mapping[str, Any]) -> T:
        from ..models.exif import Exif
        from ..models.tag import Tag

        d = dict(src_dict)
        id = d.pop("id")

        owner_id = d.pop("ownerId")

        checksum = d.pop("checksum")

        is_trashed = d.pop("isTrashed")

        visibility = d.pop("visibility", UNSET)

        _exif_info = d.pop("exifInfo", UNSET)
        exif_info: Exif | Unset
        if isinstance(_exif_info, Unset):
            exif_info = UNSET
        else:
            exif_info = Exif.from_dict(_exif_info)

        _tags = d.pop("tags", UNSET)
        tags: list[Tag] | Unset = UNSET
        if _tags is not UNSET:
            tags = []
            for tags_item_data in _tags:
                tags_item = Tag.from_dict(tags_item_data)

                tags.append(tags_item)

        asset = cls(
            id=id,
            owner_id=owner_id,
            checksum=checksum,
            is_trashed=is_trashed,
            visibility=visibility,
            exif_info=exif_info,
            tags=tags,
        )

        asset.additional_properties = d
        return asset

    @property
    def additional_keys(self) -> list[str]:
        return list(self.additional_properties.keys())

    def __getitem__(self, key: str) -> Any:
        return self.additional_properties[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self.additional_properties[key] = value

    def __delitem__(self, key: str) -> None:
        del self.additional_properties[key]

    def __contains__(self, key: str) -> bool:
        return key in self.additional_properties
