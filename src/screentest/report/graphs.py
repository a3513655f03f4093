"""Each arm's graph as a file that the editor opens."""

import json
from pathlib import Path

from screentest.analysis.analysis import Analysis
from screentest.analysis.records import RenderResult
from screentest.experiment.graph import PREFIX, Place
from screentest.experiment.secrets import Secrets
from screentest.experiment.workflow_file import parse_workflow
from screentest.store.files import safe_name, write_text


def graph_files(analysis: Analysis, folder: Path) -> dict[Path, RenderResult]:
    """Each is of the arm's first render."""
    found: dict[Path, RenderResult] = {}
    for render in (render for render in analysis.renders if render.record and not render.is_control):
        found.setdefault(folder / "graphs" / f"{safe_name(render.scene)}_{safe_name(render.arm)}.api.json", render)
    return found


def write_graphs(analysis: Analysis, folder: Path) -> None:
    """They are as they were posted, so their input files are named as the host has them."""
    files = graph_files(analysis, folder)
    for path in set(folder.glob("graphs/*.api.json")) - files.keys():
        path.unlink()
    for path, render in files.items():
        assert render.record
        graph = parse_workflow(json.dumps(render.record.graph), "the stored graph")
        prefixes = (Place(id, PREFIX) for id in graph.savers if PREFIX in graph.nodes[id].inputs)
        graph = graph.with_inputs(dict.fromkeys(prefixes, path.name.removesuffix(".api.json")))
        masked = Secrets.of([graph]).masked_graph(graph)  # the first release's records masked fewer
        write_text(path, json.dumps(masked.to_api(), indent=2, ensure_ascii=False) + "\n")
