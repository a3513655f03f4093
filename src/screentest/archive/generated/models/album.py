from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast

from attrs import define as _attrs_define
from attrs import field as _attrs_field

from ..types import UNSET, Unset

if TYPE_CHECKING:
    from ..models.member import Member


T = TypeVar("T", bound="Album")


@_attrs_define
class Album:
    """
    Attributes:
        id (str):
        album_name (str):
        created_at (str):
        description (None | str | Unset):
        album_thumbnail_asset_id (None | str | Unset):
        order (str | Unset):
        owner_id (str | Unset): Before 3.0. Later the owner is among the members.
        album_users (list[Member] | Unset):
    """

    id: str
    album_name: str
    created_at: str
    description: str | Unset | None = UNSET
    album_thumbnail_asset_id: str | Unset | None = UNSET
    order: str | Unset = UNSET
    owner_id: str | Unset = UNSET
    album_users: list[Member] | Unset = UNSET
    additional_properties: dict[str, Any] = _attrs_field(init=False, factory=dict)

    def to_dict(self) -> dict[str, Any]:
        id = self.id

        album_name = self.album_name

        created_at = self.created_at

        description: str | Unset | None
        if isinstance(self.description, Unset):
            description = UNSET
        else:
            description = self.description

        album_thumbnail_asset_id: str | Unset | None
        if isinstance(self.album_thumbnail_asset_id, Unset):
            album_thumbnail_asset_id = UNSET
        else:
            album_thumbnail_asset_id = self.album_thumbnail_asset_id

        order = self.order

        owner_id = self.owner_id

        album_users: list[dict[str, Any]] | Unset = UNSET
        if not isinstance(self.album_users, Unset):
            album_users = []
            for album_users_item_data in self.album_users:
                album_users_item = album_users_item_data.to_dict()
                album_users.append(album_users_item)

        field_dict: dict[str, Any] = {}
        field_dict.update(self.additional_properties)
        field_dict.update(
            {
                "id": id,
                "albumName": album_name,
                "createdAt": created_at,
            }
        )
        if description is not UNSET:
            field_dict["description"] = description
        if album_thumbnail_asset_id is not UNSET:
            field_dict["albumThumbnailAssetId"] = album_thumbnail_asset_id
        if order is not UNSET:
            field_dict["order"] = order
        if owner_id is not UNSET:
            field_dict["ownerId"] = owner_id
        if album_users is not UNSET:
            field_dict["albumUsers"] = album_users

        return field_dict

    @classmethod
    def from_dict(cls: type[T], src_dict: Mapping[str, Any]) -> T:
        from ..models.member import Member

        d = dict(src_dict)
        id = d.pop("id")

        album_name = d.pop("albumName")

        created_at = d.pop("createdAt")

        def _parse_description(data: object) -> str | Unset | None:
            if data is None:
                return data
            if isinstance(data, Unset):
                return data
            return cast(None | str | Unset, data)

        description = _parse_description(d.pop("description", UNSET))

        def _parse_album_thumbnail_asset_id(data: object) -> str | Unset | None:
            if data is None:
                return data
            if isinstance(data, Unset):
                return data
            return cast(None | str | Unset, data)

        album_thumbnail_asset_id = _parse_album_thumbnail_asset_id(d.pop("albumThumbnailAssetId", UNSET))

        order = d.pop("order", UNSET)

        owner_id = d.pop("ownerId", UNSET)

        _album_users = d.pop("albumUsers", UNSET)
        album_users: list[Member] | Unset = UNSET
        if _album_users is not UNSET:
            album_users = []
            for album_users_item_data in _album_users:
                album_users_item = Member.from_dict(album_users_item_data)

                album_users.append(album_users_item)

        album = cls(
            id=id,
            album_name=album_name,
            created_at=created_at,
            description=description,
            album_thumbnail_asset_id=album_thumbnail_asset_id,
            order=order,
            owner_id=owner_id,
            album_users=album_users,
        )

        album.additional_properties = d
        return album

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
