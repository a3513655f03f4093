"""The report's figures as rows. Programs depend on their keys: never rename or remove one."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from screentest.analysis.analysis import Analysis
from screentest.analysis.lines import Line, median_of
from screentest.measure.meters.capture import CAPTURED
from screentest.measure.metric import Value
from screentest.report.morning import DISTANCES, SPEED_UPS

Row = dict[str, Any]
_COUNT = re.compile(r"(?!speed_up\.).*\.n")


def _reason(name: str, why: str | None) -> Row:
    return {f"{name}.absent": why} if why else {}


def reasons_of(values: Mapping[str, Value]) -> dict[str, str]:
    return {name: value.absent or "it is infinite" for name, value in values.items() if value.finite is None}


def _line(line: Line, captures: Sequence[str]) -> Row:
    row: Row = {"scene": line.first.scene, "arm": line.first.plain_arm}
    row |= {f"setting.{name}": value for name, value in line.first.setting.items()}
    row |= {"n": len(line.pairs), "planned": len(line.renders) + len(line.skipped)}
    row |= {"collapsed": len(line.collapsed), "skipped": len(line.skipped), "stopped_for": line.stopped_for}
    for name, words in SPEED_UPS.items():
        found = line.speed_up(name)
        row |= {
            f"speed_up.{words.lower()}.{part}": getattr(found, part, None) for part in ("ratio", "low", "high", "n")
        }
        row |= _reason(f"speed_up.{words.lower()}", line.why_no_speed_up(name))
    for name, metric in line.metrics.items():
        if metric.is_of_pair:
            row[name] = median_of(line.pairs, name)
        else:
            row |= zip((f"{name}.baseline", f"{name}.variant"), line.arms(name) or (None, None), strict=True)
        row |= {f"{name}.n": line.count(name), **_reason(name, line.why_absent(name))}
    row |= zip(("votes.better", "votes.same", "votes.worse"), line.votes or (None,) * 3, strict=True)
    floors = {".repeat_floor": line.repeats, ".seed_floor": line.spreads}
    row |= {name + floor: median_of(pairs, name) for name in (*DISTANCES, "harm") for floor, pairs in floors.items()}
    return row | {CAPTURED + name: line.captured(name) for name in captures}


def table_rows(analysis: Analysis) -> list[Row]:
    return [_line(line, analysis.captures) for line in analysis.lines]


def measurement_rows(analysis: Analysis) -> list[Row]:
    """A pair's metrics are in the row of its variant."""
    rows = []
    for render, values in analysis.values_by_render().items():
        row: Row = {"scene": render.scene, "arm": render.plain_arm, "seed": render.seed, "state": render.state}
        row |= {f"setting.{name}": value for name, value in render.setting.items()}
        row |= {"cold": render.timing.cold, "shared": render.timing.shared, **dict.fromkeys(analysis.metrics)}
        row |= {name: value.finite for name, value in values.items()}
        row |= {f"{name}.method": value.method for name, value in values.items() if value.method}
        row |= {f"{name}.absent": why for name, why in reasons_of(values).items()}
        probe = render.record.probe_absent.values() if render.record else ()
        rows.append(row | _reason("probe", "; ".join(dict.fromkeys(probe))) | {"error": render.error})
    return rows


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = (
        isinstance(value, str) and re.match(r"\s*[=+@-]|[\t\r]", value) and not re.fullmatch(r"-?[\d.]+", value)
    )
    return f"'{value}" if is_formula else value


def csv_text(rows: Sequence[Row]) -> str:
    """The counts and the reasons come last, so that the figures can be read across."""
    names = dict.fromkeys(name for row in rows for name in row)
    columns = sorted(names, key=lambda name: (name.endswith(".absent"), bool(_COUNT.fullmatch(name))))
    csv.writer(text := io.StringIO()).writerows(
        [columns, *([_inert(row.get(name)) for name in columns] for row in rows)]
    )
    return text.getvalue()
