"""Writes report.html and report.md. Every link is relative, so the folder can be copied anywhere."""

import json
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context, select_autoescape
from jinja2.runtime import Context

from screentest import __version__
from screentest.measure.meters.distance import DistanceMeter
from screentest.measure.meters.sound import SoundMeter
from screentest.report import answer, charts, grids, morning, plots, search, tables, verdicts
from screentest.report.cards import Addresses, Card, cards_of
from screentest.report.data import csv_text, measurement_rows, table_rows
from screentest.report.documents import as_json, breach_document, choice_document, claim_document, harm_document
from screentest.report.graphs import graph_files, write_graphs
from screentest.report.headline import headline, worst_moment
from screentest.report.matrix import matrix_of
from screentest.report.outcome import Outcome
from screentest.report.prose import as_markdown_text, prose_as_html, prose_as_markdown, without_title
from screentest.report.stills import stills_of
from screentest.report.summary import summary_of
from screentest.report.tones import Tones
from screentest.report.trade_off import trade_offs_of
from screentest.store.files import write_text
from screentest.store.store import write_record

SIGNATURE = "Written by screentest"
REPORT_FILES = ("report.md", "report.html")


@pass_context
def _link(page: Context, path: Path) -> str:
    """Path.relative_to would take a tenth of the time of a large report."""
    return quote("/".join(path.parts[len(page["outcome"].folder.parts) :]), errors="surrogateescape")


TEMPLATES = Environment(
    loader=PackageLoader("screentest.report"),
    autoescape=select_autoescape(["html", "svg"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
TEMPLATES.filters.update(link=_link, text=as_markdown_text, as_html=prose_as_html, quoted=prose_as_markdown)
TEMPLATES.filters.update(address=partial(quote, safe=":/%[]"))
TEMPLATES.globals.update(charts=charts, grids=grids, morning=morning, plots=plots, tables=tables, verdicts=verdicts)
TEMPLATES.globals.update(search=search, headline=headline, answer=answer)


def _write_choice(outcome: Outcome) -> None:
    """The file of an earlier choice must not stand for this one."""
    choice = outcome.analysis.search and outcome.analysis.search.choice
    paths = search.workflow_paths(outcome.folder, choice) if choice else {}
    for path in set(outcome.folder.glob("choice*.api.json")) - set(paths.values()):
        path.unlink()
    for scene, graph in choice.graphs.items() if choice else ():
        write_text(paths[scene], json.dumps(graph.to_api(), indent=2, ensure_ascii=False) + "\n")


def _write_data(outcome: Outcome) -> None:
    analysis, folder = outcome.analysis, outcome.folder
    table, measurements = table_rows(analysis), measurement_rows(analysis)
    write_text(folder / "report.csv", csv_text(table))
    write_text(folder / "measurements.csv", csv_text(measurements))
    choice = choice_document(outcome)
    document = {
        "format": 1,
        "sentence": headline(analysis).sentence,
        "errors": outcome.run_failures,
        "warnings": list(analysis.notes),
        "harm": as_json(list(map(harm_document, analysis.harms))),
        "claims": as_json(list(map(claim_document, analysis.claims))),
        "choice": choice and {**as_json(choice), "workflow": choice.workflow.name},
        "breaches": as_json(list(map(breach_document, analysis.breaches))),
        "table": table,
        "measurements": measurements,
        "depths": as_json(list(analysis.depths)),
    }
    write_text(folder / "report.json", json.dumps(document, indent=1, allow_nan=False) + "\n")
    write_record(folder / "summary.json", summary_of(analysis, outcome.archive))


def write_report(outcome: Outcome) -> Outcome:
    analysis, folder = outcome.analysis, outcome.folder

    def chart_path(card: Card, chart: charts.Chart) -> Path:
        """A chart is drawn once, so its name has the versions of the meters that it shows."""
        stems = "_".join(render.stem[-8:] for render in card.renders)
        return folder.joinpath("charts", f"{stems}_{chart.name}_v{DistanceMeter.version}.{SoundMeter.version}.svg")

    def plot_path(plot: plots.Plot | charts.Chart) -> Path:
        return folder / "charts" / f"{plot.name}.svg"

    cards, tones, trade_offs = cards_of(outcome), Tones(analysis), trade_offs_of(analysis)
    drawn, address, worst = plots.plots_of(analysis, trade_offs), Addresses(cards), worst_moment(analysis)
    page = {
        "analysis": analysis,
        "outcome": outcome,
        "prose": without_title(analysis.prose, analysis.title),
        "cards": cards,
        "address": address,
        "lead": address.card_of(worst.pair if worst else None) or next(iter(cards), None),
        "stills": stills_of(analysis, folder),
        "tones": tones,
        "matrix": matrix_of(analysis, address),
        "trade_offs": trade_offs,
        "graphs": graph_files(analysis, folder),
        "drawn": drawn,
        "plot_path": plot_path,
        "lines": {(line.first.scene, line.first.arm): line for line in analysis.lines},
        "chart_path": chart_path,
        "pull_command": shlex.join(["screentest", "results", "pull", analysis.name]),
        "signature": f"{SIGNATURE} {__version__}",
    }
    for card in cards:
        for chart in card.charts:
            if not (path := chart_path(card, chart)).exists():
                write_text(path, TEMPLATES.get_template("chart.svg").render(chart=chart))
    for chart in charts.depth_charts(analysis.depths):
        write_text(plot_path(chart), TEMPLATES.get_template("chart.svg").render(chart=chart))
    for plot in drawn:
        write_text(plot_path(plot), TEMPLATES.get_template("plot.svg").render(plot=plot))
    for name in REPORT_FILES:
        write_text(folder / name, TEMPLATES.get_template(name).render(page))
    if analysis.name:
        _write_choice(outcome)
        write_graphs(analysis, folder)
        _write_data(outcome)
    return replace(outcome, report=folder / "report.html")
