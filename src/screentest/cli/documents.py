"""What `--json` prints. Programs depend on these keys: add freely, but never rename or remove one."""

from dataclasses import asdict
from typing import Any

from screentest.report.data import claim_rows, depth_rows, table_rows
from screentest.report.results import PairResult, RenderResult, Results
from screentest.store.records import Record

Json = dict[str, Any]


def figures(record: Record | None, *left_out: str) -> Json | None:
    return record.model_dump(mode="json", exclude={"format", *left_out}) if record else None


def _render(render: RenderResult) -> Json:
    record = render.record
    return {
        "scene": render.scene,
        "arm": render.plain_arm or render.arm,
        "setting": render.setting,
        "seed": render.seed,
        "state": render.state,
        "reused": render.reused,
        "clip": render.clip and render.clip.path,
        "labelled_clip": render.labelled_clip,
        "seconds": render.timing.total_s,
        "error": render.error,
        "key": record and record.key,
        "time": figures(record and record.timing),
        "vram": figures(render.vram, "samples"),
        "vram_absent": record and record.vram_absent,
        "nodes": record and [figures(node) for node in record.nodes],
        "probe_absent": record and record.probe_absent,
        "environment": figures(record and record.environment),
        "evidence": [asdict(finding) for finding in render.evidence],
        "measurement": figures(render.measurement, "per_frame"),
        "adherence": figures(render.adherence),
        "captured": render.captured,
        "instruments": [figures(each) for each in (record.instruments if record else [])],
    }


def _pair(pair: PairResult) -> Json:
    return {
        "scene": pair.variant.scene,
        "arm": pair.variant.plain_arm,
        "setting": pair.variant.setting,
        "preference": pair.preference,
        "seed": pair.variant.seed,
        "side_by_side": pair.side_by_side,
        "pair": figures(pair.measurement, "per_frame"),
    }


def _archive(results: Results) -> Json | None:
    if results.archived is None:
        return None
    record = results.archive
    return {
        "archived": not results.archived.problems,
        "uploaded": results.archived.uploaded,
        "album_id": record.album_id,
        "album_url": record.album_url,
        "assets": [
            {"name": name, "id": file.asset_id, "url": record.url_of(name)} for name, file in record.files.items()
        ],
    }


def results_document(results: Results) -> Json:
    return {
        "experiment": results.name,
        "rehearsal": results.rehearsal,
        "renders": [_render(render) for render in results.renders],
        "pairs": [_pair(pair) for pair in results.pairs],
        "controls": {
            name: [_pair(pair) for pair in getattr(results, name)] for name in ("repeats", "spreads", "replays")
        },
        "claims": claim_rows(results),
        "depths": depth_rows(results),
        "table": table_rows(results),
        "archive": _archive(results),
        "errors": results.failures,
        "failed_gates": results.failed_gates,
        "warnings": results.warnings,
        "report": results.report,
    }
