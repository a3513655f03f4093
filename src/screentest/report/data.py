"""The report's figures for programs, as CSV and JSON. Programs depend on these keys: never rename or remove one."""

import csv
import io
import json
import math
import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from screentest.report import verdicts
from screentest.report.morning import DISTANCES, SPEED_UPS, Line, lines_of, median_of
from screentest.report.results import Judged, Results
from screentest.report.values import methods_of, of_pair, values_of
from screentest.store.files import write_text
from screentest.verdict.metrics import CAPTURED, METRICS, metric_named

Row = dict[str, Any]
_OF_BOTH_ARMS = ("vram.peak_gib", "popping.count", "votes.pops", "adherence.share")


def _claim(judged: Judged) -> Row:
    found, variant = judged.judgement, judged.comparison.variants[0]
    worst = verdicts.worst_of(judged)
    return {
        **judged.comparison.claim.model_dump(exclude={"at"}),
        "arm": variant.plain_arm,
        "setting": variant.setting,
        "verdict": found.verdict,
        "scale": "log_ratio" if metric_named(judged.comparison.claim.metric).is_ratio else "difference",
        "effect": found.effect,
        "interval": [end if math.isfinite(end) else None for end in found.interval],
        "confidence": found.confidence,
        "mean": found.mean,
        "worst": worst and worst[0],
        "worst_seed": worst and worst[1].seed,
        "worst_scene": worst and worst[1].scene,
        "comparisons": found.comparisons,
        "n": found.n,
        "more_seeds": found.more_seeds,
        **{name: getattr(judged, name) for name in ("planned", "failed", "unmeasured", "left_out")},
        "changed_after_renders": judged.changed_after_renders,
        "judged_before": judged.judged_before,
        "marks": list(verdicts.marks(judged)),
        "text": " ".join(verdicts.in_full(judged)),
    }


def claim_rows(results: Results) -> list[Row]:
    return list(map(_claim, results.claims))


def _line(line: Line, captures: Sequence[str]) -> Row:
    row: Row = {"scene": line.first.scene, "arm": line.first.plain_arm}
    row |= {f"setting.{name}": value for name, value in line.first.setting.items()}
    row |= {"n": len(line.pairs), "planned": len(line.renders)}
    for name, words in SPEED_UPS.items():
        found = line.speed_up(name)
        row |= {
            f"speed_up.{words.lower()}.{part}": getattr(found, part, None) for part in ("ratio", "low", "high", "n")
        }
    for name in _OF_BOTH_ARMS:
        row |= zip((f"{name}.baseline", f"{name}.variant"), line.arms(name) or (None, None), strict=True)
    row |= zip(("votes.better", "votes.same", "votes.worse"), line.votes or (None,) * 3, strict=True)
    floors = {"": line.pairs, ".repeat_floor": line.repeats, ".seed_floor": line.spreads}
    row |= {name + floor: median_of(pairs, name) for name in DISTANCES for floor, pairs in floors.items()}
    return row | {CAPTURED + name: line.captured(name) for name in captures}


def table_rows(results: Results) -> list[Row]:
    return [_line(line, results.captures) for line in lines_of(results)]


def depth_rows(results: Results) -> list[Row]:
    return list(map(asdict, results.depths))


def measurement_rows(results: Results) -> list[Row]:
    pairs = {pair.variant: pair for pair in (*results.pairs, *results.repeats)}
    rows = []
    for render in results.renders:
        row: Row = {"scene": render.scene, "arm": render.plain_arm, "seed": render.seed, "state": render.state}
        row |= {f"setting.{name}": value for name, value in render.setting.items()}
        row |= {
            "cold": render.timing.cold,
            "shared": render.timing.shared,
            **dict.fromkeys(METRICS),
            **values_of(render),
            **{f"{name}.method": method for name, method in methods_of(render).items()},
        }
        of_pairs = ("psnr_db", *(name for name, metric in METRICS.items() if metric.of_twins is not None))
        rows.append(row | {name: of_pair(name, pairs[render]) if render in pairs else None for name in of_pairs})
    return rows


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = (
        isinstance(value, str) and re.match(r"\s*[=+@-]|[\t\r]", value) and not re.fullmatch(r"-?[\d.]+", value)
    )
    return f"'{value}" if is_formula else value


def _csv(rows: Sequence[Row]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    csv.writer(text := io.StringIO()).writerows(
        [columns, *([_inert(row.get(name)) for name in columns] for row in rows)]
    )
    return text.getvalue()


def write_data(results: Results) -> None:
    table, measurements = table_rows(results), measurement_rows(results)
    write_text(results.folder / "report.csv", _csv(table))
    write_text(results.folder / "measurements.csv", _csv(measurements))
    document = {"format": 1, "claims": claim_rows(results), "table": table, "measurements": measurements}
    document["depths"] = depth_rows(results)
    write_text(results.folder / "report.json", json.dumps(document, indent=1, allow_nan=False) + "\n")
