"""How two sets of named tensors differ. Values are read in chunks, so memory does not grow with the files."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from screentest.media.tensors import Tensor

# Matched against a name's words, joined by "_".
_PROMPT = re.compile(
    r"(^|_)((prompt|text|txt|caption|t5|positive|negative)_?emb(ed(ding)?)?s?"
    r"|encoder_hidden_states?|context|conditioning|crossattn)\d*(_|$)"
)
_NOT_PROMPT = re.compile(r"(^|_)(pooled|masks?|ids|weights?|bias|scale|lora)(_|$)")

State = Literal["equal", "differs", "other_dtype", "other_shape", "only_in_a", "only_in_b"]


@dataclass(frozen=True)
class Side:
    """One tensor as one file has it."""

    dtype: str
    shape: tuple[int, ...]
    norm: float | None = None
    non_finite: int | None = None
    rows: int | None = None
    live_rows: int | None = None


@dataclass(frozen=True)
class TensorDiff:
    name: str
    state: State
    a: Side | None
    b: Side | None
    cosine: float | None = None
    max_abs_diff: float | None = None
    relative_diff: float | None = None
    non_finite_changes: int | None = None


def diff_tensors(a: dict[str, Tensor], b: dict[str, Tensor]) -> list[TensorDiff]:
    """Every tensor of either set, worst first."""
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows is reported as absent
        return sorted((_diff(name, a.get(name), b.get(name)) for name in a | b), key=_rank)


def padding_warnings(diffs: list[TensorDiff], file_a: str, file_b: str) -> list[str]:
    warnings = []
    for diff in diffs:
        for file, side, other_file, other in ((file_a, diff.a, file_b, diff.b), (file_b, diff.b, file_a, diff.a)):
            if side and side.rows and side.live_rows == side.rows:
                contrast = f" ({other_file} has {other.live_rows} of {other.rows})" if other and other.rows else ""
                warnings.append(
                    f"{file}: no padding is zeroed in {diff.name}: all {side.rows} rows are live{contrast}. "
                    "If the prompt is shorter than that, multiply the embeddings by the attention mask."
                )
    return warnings


def _rank(diff: TensorDiff) -> tuple[bool, bool, float, str]:
    distance = math.inf if diff.relative_diff is None else diff.relative_diff
    return diff.state == "equal", not diff.non_finite_changes, -distance, diff.name


def _diff(name: str, a: Tensor | None, b: Tensor | None) -> TensorDiff:
    if not (a and b):
        state: State = "only_in_a" if a else "only_in_b"
        return TensorDiff(name, state, _side(name, a) if a else None, _side(name, b) if b else None)
    side = _side(name, a)
    if a.shape != b.shape:
        return TensorDiff(name, "other_shape", side, _side(name, b))
    if (a.dtype, a.end - a.start) == (b.dtype, b.end - b.start) and all(
        map(np.array_equal, a.byte_chunks(), b.byte_chunks())
    ):
        return TensorDiff(name, "equal", side, side)
    found = TensorDiff(name, "differs" if a.dtype == b.dtype else "other_dtype", side, _side(name, b))
    return _with_distances(found, a, b) if a.decodable and b.decodable else found


def _with_distances(found: TensorDiff, a: Tensor, b: Tensor) -> TensorDiff:
    sums, largest, changes, compared = np.zeros(4), 0.0, 0, 0
    for x, y in zip(a.float_chunks(), b.float_chunks(), strict=True):
        if not (finite := np.isfinite(x) & np.isfinite(y)).all():
            changes += int(np.count_nonzero(~finite & (x != y) & ~(np.isnan(x) & np.isnan(y))))
            x, y = x[finite], y[finite]
        gap = np.abs(x - y)
        sums += x @ x, y @ y, gap @ gap, x @ y
        largest, compared = max(largest, gap.max(initial=0)), compared + gap.size
    found = replace(found, non_finite_changes=changes, max_abs_diff=_finite(largest) if compared else None)
    if not (compared and np.isfinite(sums).all()):
        return found
    norm_a, norm_b, distance = map(math.sqrt, sums[:3])
    return replace(
        found,
        cosine=float(np.clip(sums[3] / norm_a / norm_b, -1, 1)) if norm_a and norm_b else None,
        relative_diff=distance / (max(norm_a, norm_b) or 1),
    )


def _side(name: str, tensor: Tensor) -> Side:
    if not tensor.decodable:
        return Side(tensor.dtype, tensor.shape)
    squares, non_finite = 0.0, 0
    for chunk in tensor.float_chunks():
        kept = chunk if (finite := np.isfinite(chunk)).all() else chunk[finite]
        squares, non_finite = squares + float(kept @ kept), non_finite + chunk.size - kept.size
    norm = None if non_finite and non_finite == math.prod(tensor.shape) else _finite(math.sqrt(squares))
    side = Side(tensor.dtype, tensor.shape, norm, non_finite)
    return replace(side, rows=math.prod(tensor.shape[:-1]), live_rows=_live(tensor)) if _is_prompt(name, side) else side


def _is_prompt(name: str, side: Side) -> bool:
    words = re.sub(r"\W+|(?<=[a-z])(?=[A-Z])", "_", name).lower()
    could_be = len(side.shape) > 1 and side.dtype.startswith(("F", "BF"))
    return could_be and bool(_PROMPT.search(words)) and not _NOT_PROMPT.search(words)


def _live(tensor: Tensor) -> int:
    """How many rows hold anything but zeros. A row may run on from one chunk into the next."""
    live, last_row, at = 0, -1, 0
    for chunk in tensor.float_chunks():
        rows = (at + np.flatnonzero(chunk)) // tensor.shape[-1]
        live += int(np.count_nonzero(np.diff(rows, prepend=last_row)))
        last_row, at = rows.max(initial=last_row), at + chunk.size
    return live


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
