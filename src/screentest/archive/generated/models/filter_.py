from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from attrs import define as _attrs_define
from attrs import field as _attrs_field

if TYPE_CHECKING:
    from ..models.any_id import AnyId
    from ..models.exact_date import ExactDate


T = TypeVar("T", bound="Filter")


@_attrs_define
class Filter:
    """
    Attributes:
        album_ids (AnyId):
        trashed_at (ExactDate):
    """

    album_ids: AnyId
    trashed_at: ExactDate
    additional_properties: dict[str, Any] = _attrs_field(init=False, factory=dict)

    def to_dict(self) -> dict[str, Any]:
        album_ids = self.album_ids.to_dict()

        trashed_at = self.trashed_at.to_dict()

        field_dict: dict[str, Any] = {}
        field_dict.update(self.additional_properties)
        field_dict.update(
            {
                "albumIds": album_ids,
                "trashedAt": trashed_at,
            }
        )

        return field_dict

    @classmethod
    def from_dict(cls: type[T], src_dict: Mapping[str, Any]) -> T:
        from ..models.any_id import AnyId
        from ..models.exact_date import ExactDate

        d = dict(src_dict)
        album_ids = AnyId.from_dict(d.pop("albumIds"))

        trashed_at = ExactDate.from_dict(d.pop("trashedAt"))

        filter_ = cls(
            album_ids=album_ids,
            trashed_at=trashed_at,
        )

        filter_.additional_properties = d
        return filter_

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
