"""Keeps the secrets in a store's files off the results branch, and gets a branch's real workflows back."""

import json
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from screentest import __version__
from screentest.errors import BadInput
from screentest.experiment.experiment import read_experiment
from screentest.experiment.graph import Graph
from screentest.experiment.pairing import json_files
from screentest.experiment.resolver import Resolver
from screentest.experiment.secrets import Secrets
from screentest.experiment.workflow_file import format_of, read_workflow, stored_graph
from screentest.git.repository import Mirror
from screentest.lab.masked_workflows import copy_text, masked_workflows, real_blob_of
from screentest.lab.shared_files import REPORT, kind_of
from screentest.lab.shared_records import BlobNote, Blobs
from screentest.masking import without_credentials
from screentest.report.prose import without_clip_links
from screentest.store.branch_records import Stage
from screentest.store.files import atomically, decode_text
from screentest.store.graph_records import MadeGraphs
from screentest.store.records import HostInputs, JobText, Render
from screentest.store.store import Store, parse_record, read_record, record_text

_WORKFLOW = re.compile(r"(experiments/[^/]+/sources/[^/]+)/(workflows/)?[^/]+\.json", re.I)


def _masked_render(render: Render) -> Render:
    """The first release masked only some secrets, and noted none."""
    if render.holds_secret is not None:
        return render
    secrets = Secrets.of([graph := stored_graph(render)])
    if (masked := secrets.masked_graph(graph)) != graph:
        render = render.model_copy(update={"graph": masked.to_api(), "holds_secret": True})
    text = JobText(**secrets.masked(render.text.model_dump()))
    return render.model_copy(update={"text": text, "error": secrets.masked(render.error)})


def _needs_copy(workflow: Path) -> bool:
    """A masked copy has only the nodes that are posted.

    A file that was saved from a request may have a secret beside them. The editor's has values without their names,
    in notes and bypassed nodes too, so no secret can be ruled out there.
    """
    if real_blob_of(content := workflow.read_bytes()):
        return False
    if format_of(workflow) == "editor":
        return True
    try:
        return bool(Secrets.of([read_workflow(workflow)]) or Secrets.in_json(json.loads(decode_text(content, ""))))
    except BadInput:
        return False


class MaskedFiles:
    """The store keeps a branch's real workflows, which its renders need. Only what is sent is masked."""

    def __init__(self, mirror: Mirror, store: Store) -> None:
        self._mirror, self._store = mirror, store
        self._clean = BlobNote(mirror.folder / f"clean-{__version__}.json")
        self.real_workflows: set[str] = set()
        """These paths were masked, and no masked copy may replace them in the store."""
        self.keys_with_secrets: set[str] = set()
        """These have a record that had to be masked."""

    def _record(self, path: str) -> str | None:
        """Returns its text with masks, if it needs any."""
        content = (self._store.root / path).read_bytes()
        with suppress(BadInput, RecursionError):  # A damaged record is not sent at all.
            if kind_of(path) is Render:
                render = parse_record(content, Render, path)
                if (masked := _masked_render(render)) != render:
                    self.keys_with_secrets.add(render.key)
                    return record_text(masked)
            elif without_credentials(text := content.decode(errors="replace")) != text:
                return record_text(parse_record(content, Stage, path))
        return None

    def _workflows(self, folder: Path, files: Blobs) -> dict[str, str]:
        """Returns the text of each masked copy, for one snapshot of an experiment's files."""
        if not any(_needs_copy(self._store.root / path) for path in files):
            return {}
        noted = folder.parent.parent / "host-inputs.json"
        host_inputs = {}
        with suppress(BadInput, FileNotFoundError):
            host_inputs = read_record(noted, HostInputs).sha256
        graphs = noted.with_name("graphs.json")
        resolver = Resolver(lambda: read_record(graphs, MadeGraphs).by_source if graphs.exists() else {})
        experiment = read_experiment(folder, "shared", with_pins=False, resolver=resolver)
        for path in (path for path in json_files(folder) if path not in experiment.workflows):
            with suppress(BadInput):  # A page that is refused today leaves its workflows unread.
                experiment.read_workflow(path)
        copies = {path: experiment.workflows.get(path, Graph({})) for path in json_files(folder) if _needs_copy(path)}
        copies |= masked_workflows(experiment, host_inputs)
        real = (path for path in files if not real_blob_of((self._store.root / path).read_bytes()))
        return {path: copy_text(copy, files[path]) for path in real if (copy := copies.get(self._store.root / path))}

    def shareable(self, files: Blobs) -> dict[str, str]:
        unread = {path: blob for path, blob in files.items() if self._clean.get(path) != blob}
        records = [path for path in unread if kind_of(path) in (Render, Stage)]
        texts = {path: text for path in records if (text := self._record(path))}
        snapshots: dict[str, dict[str, str]] = defaultdict(dict)
        for found in filter(None, map(_WORKFLOW.fullmatch, unread)):
            snapshots[found[1]][found[0]] = unread[found[0]]
        for folder, workflows in snapshots.items():
            texts |= (copies := self._workflows(self._store.root / folder, workflows))
            self.real_workflows.update(copies)
        for path in (path for path in files if path.endswith("/report.md") and REPORT.fullmatch(path)):
            texts[path] = without_clip_links((self._store.root / path).read_text("utf-8", "replace"))
        looked_at = [*records, *(path for workflows in snapshots.values() for path in workflows)]
        self._clean.add({path: unread[path] for path in looked_at if path not in texts})
        return {**files, **{path: self._mirror.add_blob(text.encode()) for path, text in texts.items()}}

    def restore(self, experiment: str, branches: Mirror) -> None:
        """Puts the real workflows in the place of masked copies, if their branch still has them."""
        source = None
        with suppress(BadInput):  # The pull tells of the damage.
            source = self._store.source(experiment)
        if not source:
            return
        paths = json_files(self._store.source_folder(source))
        blobs = {path: blob for path in paths if (blob := real_blob_of(path.read_bytes()))}
        if blobs and branches.fetch(source.branch):
            contents = branches.read(blobs.values())
            for path in (path for path, blob in blobs.items() if blob in contents):
                with atomically(path) as scratch:
                    scratch.write_bytes(contents[blobs[path]])
