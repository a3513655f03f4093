"""Contains all the data models used in inputs/outputs"""

from .album import Album
from .album_fields import AlbumFields
from .any_id import AnyId
from .asset import Asset
from .asset_fields import AssetFields
from .check import Check
from .checks import Checks
from .checksum import Checksum
from .checksums import Checksums
from .exact_date import ExactDate
from .exif import Exif
from .filter_ import Filter
from .found import Found
from .id_list import IdList
from .item_result import ItemResult
from .key import Key
from .member import Member
from .page import Page
from .reference import Reference
from .search import Search
from .tag import Tag
from .tag_list import TagList
from .upload import Upload
from .version import Version

__all__ = (
    "Album",
    "AlbumFields",
    "AnyId",
    "Asset",
    "AssetFields",
    "Check",
    "Checks",
    "Checksum",
    "Checksums",
    "ExactDate",
    "Exif",
    "Filter",
    "Found",
    "IdList",
    "ItemResult",
    "Key",
    "Member",
    "Page",
    "Reference",
    "Search",
    "Tag",
    "TagList",
    "Upload",
    "Version",
)
