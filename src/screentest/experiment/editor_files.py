"""Reads a workflow in either format: as the editor saves it, or as it is posted."""

import json
from pathlib import Path
from typing import Any

from screentest.experiment.editor import convert
from screentest.experiment.graph import Graph
from screentest.experiment.resolver import Resolver
from screentest.experiment.workflow_file import parse_workflow, read_workflow


def read_any_workflow(path: Path, resolver: Resolver) -> Graph:
    def from_editor(data: dict[str, Any], source: str) -> Graph:
        return resolver.graph(
            data,
            lambda schema: parse_workflow(json.dumps(convert(data, schema, source)), source),
            f"{source}: a UI-format workflow, from Save and not from Export (API),",
        )

    return read_workflow(path, from_editor)
