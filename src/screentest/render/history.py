"""A finished job, as the host's history tells it."""

import re
from collections.abc import Iterator
from typing import Any

from screentest.render.client import Json
from screentest.store.records import HostFile

_OUT_OF_MEMORY = re.compile(r"OutOfMemory|MemoryError|out of memory|not enough memory|can't allocate memory", re.I)


def _leaves(value: Any) -> Iterator[Any]:
    """Files and texts, wherever a node chose to list them."""
    if isinstance(value, list) or (isinstance(value, dict) and "filename" not in value):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


class FinishedJob:
    def __init__(self, entry: Json) -> None:
        status = entry.get("status") or {}
        self._messages: dict[str, Json] = dict(status.get("messages", []))
        self._outputs: Json = entry.get("outputs", {})
        self.succeeded = status.get("status_str") == "success"
        self.interrupted = "execution_interrupted" in self._messages
        self.is_first_of_launch = entry["prompt"][0] == 0
        self.cached: list[str] = self._messages.get("execution_cached", {}).get("nodes", [])
        created_ms = entry["prompt"][3].get("create_time")
        self.created_s: float | None = created_ms and created_ms / 1000
        self.started_s = self._time_of("execution_start")
        self.ended_s = self._time_of("execution_success", "execution_error", "execution_interrupted")

    def _time_of(self, *types: str) -> float | None:
        stamps = (self._messages.get(type, {}).get("timestamp") for type in types)
        return next((float(stamp) / 1000 for stamp in stamps if stamp), None)

    @property
    def seconds(self) -> float | None:
        return round(self.ended_s - self.started_s, 3) if self.started_s and self.ended_s else None

    @property
    def error(self) -> str:
        if self.interrupted:
            return "the job was interrupted on the host"
        if not (error := self._messages.get("execution_error")):
            return "the host reported an error without details"
        return (
            f"node {error.get('node_id')} ({error.get('node_type')}) raised {error.get('exception_type')}: "
            f"{str(error.get('exception_message')).strip()[:1000]}"
        )

    @property
    def ran_out_of_memory(self) -> bool:
        return bool(_OUT_OF_MEMORY.search(self.error))

    def files_of(self, node: str) -> list[HostFile]:
        found = (leaf for leaf in _leaves(self._outputs.get(node, {})) if isinstance(leaf, dict))
        fields = ({name: file[name] for name in HostFile.model_fields if file.get(name)} for file in found)
        return list(dict.fromkeys(HostFile(**file) for file in fields))

    @property
    def node_text(self) -> list[str]:
        return [leaf for leaf in _leaves(self._outputs) if isinstance(leaf, str)]


def refusal_of(answer: Json) -> str | None:
    """Why the host refused a graph. It accepts one with `node_errors` too, if any output is left to run."""
    reasons = [
        f"node {id} ({node.get('class_type')}): {error.get('message')}: {error.get('details')}"
        for id, node in dict(answer.get("node_errors") or {}).items()
        for error in node.get("errors") or [{"message": "invalid", "details": "no details"}]
    ]
    if error := answer.get("error"):
        reasons = reasons or [str(error.get("message") if isinstance(error, dict) else error)]
    return "the host refused the graph: " + "; ".join(reasons) if reasons else None
