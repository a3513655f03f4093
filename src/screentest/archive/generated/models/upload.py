from __future__ import annotations

from collections.abc import Mapping
from io import BytesIO
from typing import Any, TypeVar

from attrs import define as _attrs_define
from attrs import field as _attrs_field

from .. import types
from ..types import UNSET, File, Unset

T = TypeVar("T", bound="Upload")


@_attrs_define
class Upload:
    """
    Attributes:
        file_created_at (str):
        file_modified_at (str):
        asset_data (File):
        sidecar_data (File):
        device_id (str | Unset): Required before 3.0.
        device_asset_id (str | Unset): Required before 3.0.
        visibility (str | Unset): The value archive keeps it off the main timeline.
    """

    file_created_at: str
    file_modified_at: str
    asset_data: File
    sidecar_data: File
    device_id: str | Unset = UNSET
    device_asset_id: str | Unset = UNSET
    visibility: str | Unset = UNSET
    additional_properties: dict[str, Any] = _attrs_field(init=False, factory=dict)

    def to_dict(self) -> dict[str, Any]:
        file_created_at = self.file_created_at

        file_modified_at = self.file_modified_at

        asset_data = self.asset_data.to_tuple()

        sidecar_data = self.sidecar_data.to_tuple()

        device_id = self.device_id

        device_asset_id = self.device_asset_id

        visibility = self.visibility

        field_dict: dict[str, Any] = {}
        field_dict.update(self.additional_properties)
        field_dict.update(
            {
                "fileCreatedAt": file_created_at,
                "fileModifiedAt": file_modified_at,
                "assetData": asset_data,
                "sidecarData": sidecar_data,
            }
        )
        if device_id is not UNSET:
            field_dict["deviceId"] = device_id
        if device_asset_id is not UNSET:
            field_dict["deviceAssetId"] = device_asset_id
        if visibility is not UNSET:
            field_dict["visibility"] = visibility

        return field_dict

    def to_multipart(self) -> types.RequestFiles:
        files: types.RequestFiles = []

        files.append(("fileCreatedAt", (None, str(self.file_created_at).encode(), "text/plain")))

        files.append(("fileModifiedAt", (None, str(self.file_modified_at).encode(), "text/plain")))

        files.append(("assetData", self.asset_data.to_tuple()))

        files.append(("sidecarData", self.sidecar_data.to_tuple()))

        if not isinstance(self.device_id, Unset):
            files.append(("deviceId", (None, str(self.device_id).encode(), "text/plain")))

        if not isinstance(self.device_asset_id, Unset):
            files.append(("deviceAssetId", (None, str(self.device_asset_id).encode(), "text/plain")))

        if not isinstance(self.visibility, Unset):
            files.append(("visibility", (None, str(self.visibility).encode(), "text/plain")))

        for prop_name, prop in self.additional_properties.items():
            files.append((prop_name, (None, str(prop).encode(), "text/plain")))

        return files

    @classmethod
    def from_dict(cls: type[T], src_dict: Mapping[str, Any]) -> T:
        d = dict(src_dict)
        file_created_at = d.pop("fileCreatedAt")

        file_modified_at = d.pop("fileModifiedAt")

        asset_data = File(payload=BytesIO(d.pop("assetData")))

        sidecar_data = File(payload=BytesIO(d.pop("sidecarData")))

        device_id = d.pop("deviceId", UNSET)

        device_asset_id = d.pop("deviceAssetId", UNSET)

        visibility = d.pop("visibility", UNSET)

        upload = cls(
            file_created_at=file_created_at,
            file_modified_at=file_modified_at,
            asset_data=asset_data,
            sidecar_data=sidecar_data,
            device_id=device_id,
            device_asset_id=device_asset_id,
            visibility=visibility,
        )

        upload.additional_properties = d
        return upload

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
