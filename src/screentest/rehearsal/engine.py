"""The rehearsal host's queue, node cache, history and log, which behave as ComfyUI's do."""

import threading
import time
import uuid
from collections import deque
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

from screentest.experiment.graph import Graph, Link, Node
from screentest.experiment.node_schema import schema_problems
from screentest.rehearsal.nodes import NODES, Context

Json = dict[str, Any]
SCHEMA = {name: node.definition for name, node in NODES.items()}


def _graph(prompt: Json) -> Graph:
    def inputs(entry: Json) -> Json:
        return {name: Link(*v) if isinstance(v, list) else v for name, v in entry["inputs"].items()}

    return Graph({id: Node(entry["class_type"], inputs(entry)) for id, entry in prompt.items()})


def _declared(node: Node) -> Json:
    groups = SCHEMA[node.class_type]["input"]
    return {name: v for name, v in node.inputs.items() if name in groups["required"] or name in groups["optional"]}


def _refusal(type: str, message: str, node_errors: Json) -> Json:
    return {
        "error": {"type": type, "message": message, "details": "", "extra_info": {}},
        "node_errors": node_errors,
    }


def _validate(graph: Graph) -> tuple[list[str], Json]:
    """The outputs that can run, and the errors of the rest."""
    strict = Graph({id: Node(node.class_type, _declared(node)) for id, node in graph.nodes.items()})
    outputs, errors = [], {}
    for id in (id for id, node in graph.nodes.items() if SCHEMA[node.class_type]["output_node"]):
        needed = Graph({other: strict.nodes[other] for other in strict.ancestors([id])})
        if problems := [{"message": "Invalid", "details": text} for text in schema_problems(needed, SCHEMA)]:
            errors[id] = {"errors": problems, "class_type": graph.nodes[id].class_type}
        else:
            outputs.append(id)
    return outputs, errors


class Engine:
    def __init__(self, output_folder: Path, send: Callable[[str, Json, str | None], None]) -> None:
        """`send` takes an event to one client, or to all."""
        self._output_folder, self._send = output_folder, send
        self._changed = threading.Condition()
        self._cache: dict[str, tuple[tuple[Any, ...], Json]] = {}
        self._number = 0
        self._cancelled: set[str] = set()
        self._free_wanted = self._stopped = False
        self.running: list[list[Any]] = []
        self.pending: list[list[Any]] = []
        self.history: Json = {}
        self.log_entries: deque[Json] = deque(maxlen=300)
        self.log_subscribers: set[str] = set()
        self.log("Starting the rehearsal host")
        threading.Thread(target=self._work, daemon=True).start()

    def log(self, line: str) -> None:
        entry = {"t": datetime.now().isoformat(), "m": line + "\n"}
        self.log_entries.append(entry)
        for client_id in list(self.log_subscribers):
            self._send("logs", {"entries": [entry]}, client_id)

    def status(self) -> Json:
        return {"status": {"exec_info": {"queue_remaining": len(self.running) + len(self.pending)}}}

    def queue(self) -> Json:
        with self._changed:
            return {"queue_running": list(self.running), "queue_pending": list(self.pending)}

    def submit(self, body: Json) -> Json:
        self.log("got prompt")
        graph = _graph(body["prompt"])
        if missing := [node.class_type for node in graph.nodes.values() if node.class_type not in NODES]:
            return _refusal("missing_node_type", f"Node '{missing[0]}' not found.", {})
        outputs, errors = _validate(graph)
        if not outputs:
            type = "prompt_outputs_failed_validation" if errors else "prompt_no_outputs"
            return _refusal(type, "The graph has no output that can run", errors)
        prompt_id = body.get("prompt_id") or str(uuid.uuid4())
        extra = {**body.get("extra_data", {}), "client_id": body.get("client_id"), "create_time": _now_ms()}
        with self._changed:
            number, self._number = self._number, self._number + 1
            self.pending.append([number, prompt_id, body["prompt"], extra, outputs])
            self._send("status", self.status(), None)
            self._changed.notify()
        return {"prompt_id": prompt_id, "number": number, "node_errors": errors}

    def cancel(self, prompt_id: str) -> bool:
        with self._changed:
            known = any(job[1] == prompt_id for job in self.running + self.pending)
            self.pending = [job for job in self.pending if job[1] != prompt_id]
            self._cancelled.update(job[1] for job in self.running if job[1] == prompt_id)
        return known

    def free(self) -> None:
        self._free_wanted = True

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._cancelled.update(job[1] for job in self.running)
            self._changed.notify()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.pending or self._stopped)
                if self._stopped:
                    return
                job = self.pending.pop(0)
                self.running = [job]
            if self._free_wanted:
                self._cache, self._free_wanted = {}, False
            began = time.monotonic()
            entry = self._execute(job)
            with self._changed:
                self.history[job[1]], self.running = entry, []
            self._send("status", self.status(), None)
            self._send("executing", {"node": None, "prompt_id": job[1]}, job[3]["client_id"])
            self.log(f"Prompt executed in {time.monotonic() - began:.2f} seconds")

    def _execute(self, job: list[Any]) -> Json:
        _, prompt_id, prompt, extra, output_ids = job
        messages: list[list[Any]] = []
        outputs: Json = {}

        def announce(type: str, **data: Any) -> None:
            messages.append([type, {**data, "prompt_id": prompt_id, "timestamp": _now_ms()}])
            self._send(type, messages[-1][1], extra["client_id"])

        announce("execution_start")
        graph = _graph(prompt)
        keys = graph.upstream_hashes(lambda n: (n.class_type, n.values, str(n.inputs.get("filename_prefix"))))
        needed = graph.ancestors(output_ids)
        self._cache = {key: self._cache[key] for key in keys.values() if key in self._cache}
        announce("execution_cached", nodes=[id for id in graph.order if keys[id] in self._cache])
        for id in (id for id in graph.order if id in needed):
            node = graph.nodes[id]
            if prompt_id in self._cancelled:
                announce("execution_interrupted", node_id=id, node_type=node.class_type)
                break
            if keys[id] not in self._cache:
                self._send("executing", {"node": id, "prompt_id": prompt_id}, extra["client_id"])
                context = Context(
                    self._output_folder, {**extra.get("extra_pnginfo", {}), "prompt": prompt}, self.log, {}
                )
                values = {
                    name: self._cache[keys[value.node]][0][value.slot] if isinstance(value, Link) else value
                    for name, value in _declared(node).items()
                }
                try:
                    self._cache[keys[id]] = NODES[node.class_type].run(context, **values), context.ui
                except Exception as error:
                    raised = {"exception_type": type(error).__name__, "exception_message": str(error)}
                    announce("execution_error", node_id=id, node_type=node.class_type, **raised)
                    break
            if ui := self._cache[keys[id]][1]:
                outputs[id] = ui
        else:
            announce("execution_success")
        completed = messages[-1][0] == "execution_success"
        status = {
            "status_str": "success" if completed else "error",
            "completed": completed,
            "messages": messages,
        }
        return {"prompt": job, "outputs": outputs, "status": status}


def _now_ms() -> int:
    return int(time.time() * 1000)
