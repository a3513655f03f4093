"""The graphs that took a host's node definitions to make, kept so that later stages need no host."""

from typing import Any

from screentest.store.records import Record, Versioned


class Withheld(Record):
    """An input that holds a secret, and where its value lies in what the graph was made from."""

    node: str
    input: str
    path: list[str | int]


class MadeGraph(Record):
    graph: dict[str, Any]
    """It is in API format, with its secrets masked."""
    withheld: list[Withheld]
    revision: int
    """It goes up when a host refuses the graph, and it is made anew."""


class MadeGraphs(Versioned):
    by_source: dict[str, MadeGraph]
