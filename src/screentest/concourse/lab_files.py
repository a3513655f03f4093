"""A lab's pipeline, task and var files are each read once here, and their problems are gathered."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from screentest.concourse.documents import MAX_VALUES, YamlMap, read_document
from screentest.concourse.layout import VARS
from screentest.concourse.secrets import baked_secrets
from screentest.errors import BadInput, Problems

_MOVE_IT = f"Keep it in the credential manager, list its name under `secrets` in {VARS}, and use it as ((name))."


def _as_loaded(value: object) -> object:
    """Concourse reads a var file's whole numbers as floats, and so cannot paste them into a longer text."""
    if isinstance(value, YamlMap):
        return YamlMap({key: _as_loaded(item) for key, item in value.items()}, value.place)
    return float(str(value)) if type(value) is int else value


class LabFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.problems = Problems()
        self.documents: dict[Path, YamlMap | None] = {}
        self.values: Mapping[Any, Any] = {}
        self.secrets: list[str] = []
        self.followed: set[tuple[Path, frozenset[Any]]] = set()
        self._steps = 0

    def read(self, path: Path) -> YamlMap | None:
        if path not in self.documents:
            self.documents[path] = None
            with self.problems.gather():
                if not path.exists():
                    raise BadInput(f"{path}: no such file. `screentest init` puts it back.")
                self.documents[path] = read_document(path)
        return self.documents[path]

    def read_var_file(self, path: Path) -> Mapping[Any, Any]:
        if (values := self.read(path)) is None:
            return {}
        for name, value in values.items():
            if name in self.secrets:  # even an empty value hides that of the credential manager
                self.problems.append(
                    f"{values.at(name)}: {name} is a secret, and a value here is baked into every pipeline. "
                    "Remove this line, and keep the value in the credential manager."
                )
            elif isinstance(value, float):
                self.problems.append(
                    f"{values.at(name)}: {name} is read as a number, so that 1.10 becomes 1.1. Put it in quotes."
                )
        values = values.without(*self.secrets)
        self.refuse_secrets(values)
        return {name: _as_loaded(value) for name, value in values.items()}

    def refuse_secrets(self, node: object) -> None:
        self.problems += [f"{place}: {what} is a baked-in secret. {_MOVE_IT}" for place, what in baked_secrets(node)]

    def is_main(self, uri: object, branch: object) -> bool:
        """Tell whether a git resource fetches the files that are being checked."""
        named = {"repository": uri, "main_branch": branch}
        return all(value in (self.values.get(name), f"(({name}))") for name, value in named.items())

    def count_step(self) -> None:
        self._steps += 1
        if self._steps > MAX_VALUES // 10:
            raise BadInput(f"{self.folder}: the pipelines hold over {MAX_VALUES // 10:,} steps. Nest fewer `across`.")
