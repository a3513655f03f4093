"""The names that the pipelines go by, and their settings in vars.yml."""

from pathlib import Path

from screentest.concourse.documents import YamlMap, read_document
from screentest.errors import BadInput

BASE = Path("pipelines/base.yml")
VARS = Path("pipelines/vars.yml")
TEMPLATE = Path("branch-pipeline-template.yml")
TASKS = Path("tasks")

BASE_PIPELINE = "screentest"
PARENT_JOB = "set-branch-pipelines"
GROUP = "experiments"
RENDER_JOB = "run-changed-workflows"
WATCHED = ("branches", "results")
"""These resources of the base pipeline take webhooks."""
_FORMAT = 1


def read_vars(folder: Path) -> tuple[YamlMap, list[str]]:
    """Return the static vars, and the names of those that the credential manager supplies."""
    if not (folder / VARS).exists():
        raise BadInput(f"{folder / VARS}: no such file. Name the lab's repository, or run `screentest init` there.")
    values = read_document(folder / VARS)
    version, secrets = str(values.get("format", _FORMAT)), values.get("secrets") or []
    if version != str(_FORMAT):
        fix = "Upgrade it" if version.isdecimal() and int(version) > _FORMAT else f"Write `format: {_FORMAT}`"
        raise BadInput(f"{values.at('format')}: this screentest reads only format {_FORMAT}. {fix}.")
    if not isinstance(secrets, list) or not all(isinstance(name, str) for name in secrets):
        raise BadInput(f"{values.at('secrets')}: secrets must be a list of names, without values: [immich_api_key].")
    return values, secrets
