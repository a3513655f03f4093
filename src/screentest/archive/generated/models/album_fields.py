from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from attrs import define as _attrs_define
from attrs import field as _attrs_field

from ..types import UNSET, Unset

T = TypeVar("T", bound="AlbumFields")


@_attrs_define
class AlbumFields:
    """
    Attributes:
        album_name (str | Unset):
        description (str | Unset):
        album_thumbnail_asset_id (str | Unset):
        order (str | Unset):
    """

    album_name: str | Unset = UNSET
    description: str | Unset = UNSET
    album_thumbnail_asset_id: str | Unset = UNSET
    order: str | Unset = UNSET
    additional_properties: dict[str, Any] = _attrs_field(init=False, factory=dict)

    def to_dict(self) -> dict[str, Any]:
        album_name = self.album_name

        description = self.description

        album_thumbnail_asset_id = self.album_thumbnail_asset_id

        order = self.order

        field_dict: dict[str, Any] = {}
        field_dict.update(self.additional_properties)
        field_dict.update({})
        if album_name is not UNSET:
            field_dict["albumName"] = album_name
        if description is not UNSET:
            field_dict["description"] = description
        if album_thumbnail_asset_id is not UNSET:
            field_dict["albumThumbnailAssetId"] = album_thumbnail_asset_id
        if order is not UNSET:
            field_dict["order"] = order

        return field_dict

    @classmethod
    def from_dict(cls: type[T], src_dict: Mapping[str, Any]) -> T:
        d = dict(src_dict)
        album_name = d.pop("albumName", UNSET)

        description = d.pop("description", UNSET)

        album_thumbnail_asset_id = d.pop("albumThumbnailAssetId", UNSET)

        order = d.pop("order", UNSET)

        album_fields = cls(
            album_name=album_name,
            description=description,
            album_thumbnail_asset_id=album_thumbnail_asset_id,
            order=order,
        )

        album_fields.additional_properties = d
        return album_fields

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
