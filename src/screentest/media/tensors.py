"""Reads safetensors files without torch: an 8-byte length, a JSON header of that length, then the values."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from screentest.errors import BadInput

_CHUNK = 2**19
_MAX_HEADER_BYTES = 100_000_000  # the format's own limit
_STORED_AS = {
    **{f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    **dict.fromkeys(["BOOL", "F8_E4M3", "F8_E5M2", "F8_E4M3FNUZ", "F8_E5M2FNUZ", "F8_E8M0"], "u1"),
    "BF16": "<u2",
}
_SAVE_AGAIN = "Save it again with safetensors' save_file."
_COPY_AGAIN = "Copy or download it again."


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: tuple[int, ...]
    path: Path
    start: int
    end: int

    @property
    def decodable(self) -> bool:
        """Complex and packed 4-bit values are not, but their bytes can still be compared."""
        return self.dtype in _STORED_AS

    def to_float(self) -> NDArray[np.float64]:
        return self._decode(self._map(self.start, self.end)).reshape(self.shape)

    def byte_chunks(self, size: int = 8 * _CHUNK) -> Iterator[NDArray[np.uint8]]:
        """Each is mapped alone, since one map of the whole file would keep every page that was read resident."""
        return (self._map(at, min(at + size, self.end)) for at in range(self.start, self.end, size))

    def float_chunks(self) -> Iterator[NDArray[np.float64]]:
        """The flattened values, cut at the same places whatever the dtype."""
        return map(self._decode, self.byte_chunks(_CHUNK * self._stored_as().itemsize))

    def _stored_as(self) -> np.dtype[np.generic]:
        if not self.decodable:
            raise BadInput(f"{self.path}: {self.dtype} values cannot be decoded. Save them as F32.")
        return np.dtype(_STORED_AS[self.dtype])

    def _map(self, start: int, end: int) -> NDArray[np.uint8]:
        if start == end:
            return np.empty(0, np.uint8)
        return np.asarray(np.memmap(self.path, np.uint8, "r", start, end - start))

    def _decode(self, raw: NDArray[np.uint8]) -> NDArray[np.float64]:
        if self.dtype.startswith("F8_") and self.decodable:
            return _eight_bit_values(self.dtype)[raw]
        values = raw.view(self._stored_as())
        if self.dtype == "BF16":  # the upper half of a float32
            values = (values.astype(np.uint32) << 16).view(np.float32)
        with np.errstate(invalid="ignore"):  # signalling NaNs
            return values.astype(np.float64)


@cache
def _eight_bit_values(dtype: str) -> NDArray[np.float64]:
    """What each of the 256 bytes stands for."""
    code = np.arange(256)
    if dtype == "F8_E8M0":
        return np.where(code == 255, np.nan, np.ldexp(1.0, code - 127))
    bits, one_zero = int(dtype[6]), dtype.endswith("FNUZ")
    bias = 2 ** (6 - bits) - 1 + one_zero
    exponent, mantissa = np.divmod(code & 127, 2**bits)
    values: NDArray[np.float64] = np.ldexp((exponent > 0) + mantissa / 2**bits, np.maximum(exponent, 1) - bias)
    if one_zero:
        values[128] = np.nan
    elif dtype == "F8_E4M3":
        values[[127, 255]] = np.nan
    else:
        values[exponent == 31] = [np.inf, np.nan, np.nan, np.nan] * 2
    values[128:] *= -1
    return values


def is_safetensors(path: Path) -> bool:
    if path.suffix.lower() in (".safetensors", ".sft"):
        return True
    if not path.is_file():  # a look into a pipe would use it up
        return False
    with path.open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Reads and checks the header alone; values are mapped when they are asked for."""
    header, start, size = _header(path)
    tensors = {name: _tensor(path, name, entry, start) for name, entry in header.items() if name != "__metadata__"}
    end = start
    for name, tensor in sorted(tensors.items(), key=lambda item: (item[1].start, item[1].end)):
        if tensor.start != end:
            raise BadInput(f"{path}: tensor {name!r} overlaps another, or follows a gap. {_SAVE_AGAIN}")
        end = tensor.end
    if size != end:
        fault = "is cut short" if size < end else "has bytes after its last tensor"
        raise BadInput(f"{path}: the file {fault}: {size:,} bytes, where its header says {end:,}. {_COPY_AGAIN}")
    return tensors


def _header(path: Path) -> tuple[dict[str, object], int, int]:
    """The header, where the values start, and the file's size."""
    if not path.is_file():
        raise BadInput(f"{path}: {'this is not a regular' if path.exists() else 'no such'} file. Check the path.")
    size = path.stat().st_size
    with path.open("rb") as file:
        if file.peek().startswith(b"version https://git-lfs"):
            raise BadInput(f"{path}: this is a Git LFS pointer, not the tensors. Run `git lfs pull`.")
        length = int.from_bytes(file.read(8), "little")
        if length > _MAX_HEADER_BYTES:
            raise BadInput(
                f"{path}: this is not a safetensors file: its header would be {length:,} bytes long. "
                "Download it again or, if torch.save wrote it, save it with safetensors' save_file."
            )
        if size < 8 + length:
            raise BadInput(f"{path}: the file is cut short: it ends in its header, at {size:,} bytes. {_COPY_AGAIN}")
        try:
            header = json.loads(file.read(length).decode())
        except (ValueError, RecursionError):
            header = None
    if not isinstance(header, dict):
        raise BadInput(f"{path}: its header is not a JSON object. {_SAVE_AGAIN}")
    return header, 8 + length, size


def _tensor(path: Path, name: str, entry: object, start: int) -> Tensor:
    match entry:
        case {"dtype": str(dtype), "shape": [*shape], "data_offsets": [first, last]} if (
            all(type(n) is int and 0 <= n < 2**63 for n in (first, last, *shape))
            and first <= last
            and len(shape) <= 64  # numpy's limits, which hold for an empty array too
            and math.prod(filter(None, shape)) < 2**60
        ):
            if dtype in _STORED_AS and last - first != math.prod(shape) * np.dtype(_STORED_AS[dtype]).itemsize:
                raise BadInput(f"{path}: tensor {name!r}: {dtype} {shape} is not {last - first:,} bytes. {_SAVE_AGAIN}")
            return Tensor(dtype, tuple(shape), path, start + first, start + last)
    raise BadInput(f"{path}: tensor {name!r} lacks a valid dtype, shape or data_offsets. {_SAVE_AGAIN}")
