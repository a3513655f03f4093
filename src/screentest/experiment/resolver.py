"""Makes the graphs that need a host's node definitions, or recalls them from the store."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from screentest.errors import BadInput
from screentest.experiment.graph import Graph
from screentest.experiment.made_graphs import graph_of, name_of_source, record_of
from screentest.experiment.node_schema import Schema, schema_problems
from screentest.store.graph_records import MadeGraph


def _problem_count(graph: Graph, schema: Schema) -> int:
    masked = [node for node in graph.nodes.values() if node.real_hashes is not None]
    return len([*schema_problems(graph, schema), *masked])


@dataclass
class Resolver:
    """What the store remembers wins, so that neither new defaults nor a new screentest changes a render's key.

    It gives way only if the host would refuse it, and would take more of a graph that is made anew.
    """

    recall: Callable[[], Mapping[str, MadeGraph]] = dict
    ask_host: Callable[[], Schema] | None = None
    is_needed: bool = False
    made: dict[str, MadeGraph] = field(default_factory=dict)
    """These are for the store to keep."""
    _recalled: Mapping[str, MadeGraph] | None = field(default=None, repr=False)
    _schema: Schema | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(Resolver(is_needed=self.is_needed, made=self.made, _recalled=self._recalled))

    def graph(self, source: object, make: Callable[[Schema], Graph], what: str) -> Graph:
        """`source` is all that `make` reads but the definitions, with any graph whole, as `to_api` gives it.

        The store keeps no secret, so a remembered graph gets its own back from there.
        """
        self.is_needed = True
        source = json.loads(json.dumps(source))
        name = name_of_source(source)
        if self._recalled is None:
            self._recalled = self.recall()
        record = self.made.get(name) or self._recalled.get(name)
        known = graph_of(record, source) if record else None
        if known and not self.ask_host:
            return known
        if not self.ask_host:
            raise BadInput(
                f"{what} needs the host's node definitions once. Pass --host URL to `new`, `diff`, `check` or `run`."
            )
        schema = self._schema = self._schema or self.ask_host()
        if known and not _problem_count(known, schema):
            return known
        try:
            fresh = make(schema)
        except BadInput:
            if known:  # The preflight says what this host lacks, and it may not be the one to render this arm.
                return known
            raise
        if known and _problem_count(known, schema) <= _problem_count(fresh, schema):
            return known
        self.made[name] = record_of(fresh, source, record.revision + 1 if record else 1)
        return fresh
