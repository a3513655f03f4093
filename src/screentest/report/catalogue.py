"""The metrics themselves, as `screentest metrics` and the docs list them."""

from collections.abc import Iterable

from screentest.measure.metric import Metric
from screentest.report.tables import Table


def metric_rows(metrics: Iterable[Metric]) -> list[dict[str, str]]:
    return [
        {
            "name": metric.name,
            "words": metric.words,
            "unit": metric.unit,
            "of": "pair" if metric.is_of_pair else "render",
            "worse": metric.worse,
            "scale": "log_ratio" if metric.is_ratio else "difference",
        }
        for metric in sorted(metrics, key=lambda metric: (metric.kind == "own", metric.is_of_pair, metric.name))
    ]


def catalogue(metrics: Iterable[Metric]) -> Table:
    rows = [list(row.values()) for row in metric_rows(metrics)]
    notes = ["An experiment's `capture` adds capture.NAME, and [metrics.NAME] in screentest.toml adds a lab's own."]
    return Table(["Metric", "Is the", "Unit", "Of a", "Worse is", "Compared as"], rows, notes)
