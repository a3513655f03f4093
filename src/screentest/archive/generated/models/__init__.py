"""Contains all the data models used in inputs/outputs"""

from .album import Album
from .album_fields import AlbumFields
from .asset import Asset
from .check import Check
from .checks import Checks
from .checksum import Checksum
from .checksums import Checksums
from .exif import Exif
from .found import Found
from .id_list import IdList
from .item_result import ItemResult
from .key import Key
from .member import Member
from .page import Page
from .reference import Reference
from .search import Search
from .tag import Tag
from .upload import Upload
from .version import Version

__all__ = (
    "Album",
    "AlbumFields",
    "Asset",
    "Check",
    "Checks",
    "Checksum",
    "Checksums",
    "Exif",
    "Found",
    "IdList",
    "ItemResult",
    "Key",
    "Member",
    "Page",
    "Reference",
    "Search",
    "Tag",
    "Upload",
    "Version",
)
