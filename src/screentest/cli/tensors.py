"""`diff` on two safetensors files."""

from dataclasses import asdict
from pathlib import Path

from screentest.cli.output import complain, print_json, print_table, say
from screentest.errors import Problems
from screentest.measure.tensors import Side, TensorDiff, diff_tensors, padding_warnings
from screentest.media.tensors import is_safetensors, read_tensors
from screentest.report.tables import ABSENT, Table, shown

_KINDS = {"only_in_a": "removed", "only_in_b": "added"}
_RESULTS = {"equal": "bit-equal", "only_in_a": "only in A", "only_in_b": "only in B"}


def diff_tensor_files(a: Path, b: Path, as_json: bool) -> None:
    problems, files = Problems(), []
    for path, other in ((a, b), (b, a)):
        with problems.gather():
            if path.is_file() and not is_safetensors(path):
                problems.append(
                    f"{path} is not a safetensors file, but {other} is. Give two of those, or two workflows."
                )
            else:
                files.append(read_tensors(path))
    problems.raise_if_any()
    diffs = diff_tensors(*files)
    changed, warnings = [diff for diff in diffs if diff.state != "equal"], padding_warnings(diffs, str(a), str(b))
    if as_json:
        changes = [{"kind": _KINDS.get(d.state, "changed"), "class_type": None, "input": d.name} for d in changed]
        print_json({"changes": changes, "seeds": [], "tensors": list(map(asdict, diffs)), "warnings": warnings})
    else:
        headings = ["Tensor", "Result", "Type", "Cosine", "Norm A", "Norm B", "Largest difference", "Remarks"]
        print_table(Table(headings, list(map(_row, diffs))).without_empty_columns())
        say(f"Bit-equal tensors: {len(diffs) - len(changed)} of {len(diffs)}.")
    complain("warning", warnings)


def _row(diff: TensorDiff) -> list[str]:
    sides = {label: side for label, side in (("A", diff.a), ("B", diff.b)) if side}
    if diff.state == "equal":
        sides = {"both": sides["A"]}
    return [
        diff.name,
        _RESULTS.get(diff.state, diff.state.replace("_", " ")),
        " -> ".join(dict.fromkeys(f"{side.dtype} {list(side.shape)}" for side in sides.values())),
        shown(diff.cosine, "{:.6f}"),
        *(shown(side.norm, "{:.6g}") if side else ABSENT for side in (diff.a, diff.b)),
        shown(diff.max_abs_diff, "{:.6g}"),
        "; ".join(f"{label}: {remarks}" for label, side in sides.items() if (remarks := _remarks(side))),
    ]


def _remarks(side: Side) -> str:
    if 0 in side.shape:
        return "empty"
    remarks = {
        f"{side.live_rows} of {side.rows} rows live": side.rows,
        f"{side.non_finite} NaN or infinite": side.non_finite,
        "all zero": side.norm == 0 and not side.non_finite,
        "values not decoded": side.non_finite is None,
    }
    return ", ".join(remark for remark, applies in remarks.items() if applies)
