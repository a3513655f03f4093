"""Starts an experiment from a workflow, or from a render that embeds one."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

from screentest.errors import BadInput
from screentest.experiment.front_matter import FORMAT, USUAL_UP_TO
from screentest.experiment.graph import PREFIX, Place
from screentest.experiment.inputs import file_inputs, locate
from screentest.experiment.pairing import SUFFIX, find_child
from screentest.experiment.seeds import find_seeds
from screentest.experiment.workflow_file import read_workflow
from screentest.store.files import write_text

_EXPERIMENTS = Path("experiments")
_PAGE = """\
---
format: {format}
{seeds}# varies: [ClassName]  # what may differ between the arms; anything else is then refused
---
# {name}

Say what variant.api.json changes, what you expect it to buy, and what it might cost.
"""
_UNTIL_DECIDED = f"""\
seeds: {{up_to: {USUAL_UP_TO}}}  # it stops as soon as the claims are decided
claims:
  - {{metric: harm, variant: no_worse, margin: 1}}
  # - {{metric: time.total_s, variant: lower}}
"""


def new_experiment(name: str, workflow: Path) -> Path:
    name = name.removeprefix(f"{_EXPERIMENTS}/").rstrip("/")
    if not re.fullmatch(r'[^\x00-\x1f/\\:*?"<>|.][^\x00-\x1f/\\:*?"<>|]{0,79}', name):
        raise BadInput(f"{name!r} cannot name a folder. Use up to 80 letters, digits, spaces, - and _.")
    if taken := find_child(_EXPERIMENTS, name):
        raise BadInput(f"{taken} exists already. Choose another name.")
    graph = read_workflow(workflow)
    graph = graph.with_inputs({Place(id, PREFIX): name for id in graph.savers if PREFIX in graph.nodes[id].inputs})
    folder = _EXPERIMENTS / name
    folder.mkdir(parents=True)
    write_text(
        folder / "EXPERIMENT.md",
        _PAGE.format(format=FORMAT, name=name, seeds=_UNTIL_DECIDED if find_seeds(graph) else ""),
    )
    for arm in ("baseline", "variant"):
        write_text(folder / f"{arm}{SUFFIX}", json.dumps(graph.to_api(), indent=2, ensure_ascii=False) + "\n")
    for used in file_inputs(graph).values():
        with suppress(BadInput):  # `check` will name it
            if (file := locate(used, workflow.parent)).local:
                target = folder / "inputs" / file.on_host.subfolder / file.on_host.filename
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file.local, target)
    return folder
