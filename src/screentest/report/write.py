"""Writes report.html and report.md. Every link is relative, so the folder can be copied anywhere."""

import shlex
from functools import partial
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from screentest import __version__
from screentest.measure.records import METRIC_VERSION
from screentest.report import charts, morning, plots, tables, verdicts
from screentest.report.cards import Card, cards_of
from screentest.report.data import write_data
from screentest.report.prose import as_markdown_text, prose_as_html, prose_as_markdown, without_title
from screentest.report.results import Results
from screentest.report.summary import summary_of
from screentest.store.files import write_text
from screentest.store.store import write_record

SIGNATURE = "Written by screentest"
REPORT_FILES = ("report.md", "report.html")


def write_report(results: Results) -> Path:
    def link(path: Path) -> str:
        """Path.relative_to would take a tenth of the time of a large report."""
        return quote("/".join(path.parts[len(results.folder.parts) :]), errors="surrogateescape")

    def chart_path(card: Card, chart: charts.Chart) -> Path:
        return (
            results.folder
            / "charts"
            / f"{'_'.join(render.stem[-8:] for render in card.renders)}_{chart.name}_v{METRIC_VERSION}.svg"
        )

    def plot_path(plot: plots.Plot | charts.Chart) -> Path:
        return results.folder / "charts" / f"{plot.name}.svg"

    templates = Environment(
        loader=PackageLoader("screentest.report"),
        autoescape=select_autoescape(["html", "svg"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(link=link, text=as_markdown_text, as_html=prose_as_html, quoted=prose_as_markdown)
    templates.filters.update(address=partial(quote, safe=":/%[]"))
    cards, drawn = cards_of(results), plots.plots_of(results)
    templates.globals.update(
        results=results,
        prose=without_title(results.prose, results.title),
        cards=cards,
        tables=tables,
        charts=charts,
        morning=morning,
        verdicts=verdicts,
        plots=plots,
        drawn=drawn,
        plot_path=plot_path,
        lines={(line.first.scene, line.first.arm): line for line in morning.lines_of(results)},
        chart_path=chart_path,
        pull_command=shlex.join(["screentest", "results", "pull", results.name]),
        signature=f"{SIGNATURE} {__version__}",
    )
    for card in cards:
        for chart in card.charts:
            if not (path := chart_path(card, chart)).exists():
                write_text(path, templates.get_template("chart.svg").render(chart=chart))
    for chart in charts.depth_charts(results.depths):
        write_text(plot_path(chart), templates.get_template("chart.svg").render(chart=chart))
    for plot in drawn:
        write_text(plot_path(plot), templates.get_template("plot.svg").render(plot=plot))
    for name in REPORT_FILES:
        write_text(results.folder / name, templates.get_template(name).render())
    if results.name:
        write_data(results)
        write_record(results.folder / "summary.json", summary_of(results))
    return results.folder / "report.html"
