"""Reads workflows that belong to no experiment. The host is asked only about those that the editor saved."""

from collections.abc import Sequence
from pathlib import Path

from screentest.errors import Problems
from screentest.experiment.editor_files import read_any_workflow
from screentest.experiment.graph import Graph
from screentest.experiment.node_schema import Schema
from screentest.experiment.resolver import Resolver
from screentest.render.address import address_in
from screentest.settings import Settings


def read_workflows(paths: Sequence[Path], settings: Settings) -> list[Graph]:
    def ask_host() -> Schema:
        from screentest.render.client import Client  # slow to import, and often not needed
        from screentest.render.host import Host

        address = address_in(settings)
        assert address
        return Host(Client(address)).launch().schema

    resolver = Resolver(ask_host=ask_host if settings.get("comfyui_url") else None)
    problems, graphs = Problems(), []
    for path in paths:
        with problems.gather():
            graphs.append(read_any_workflow(path, resolver))
    problems.raise_if_any()
    return graphs
