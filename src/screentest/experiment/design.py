"""What an experiment's files and settings ask to have rendered."""

from dataclasses import dataclass, field
from pathlib import Path

from screentest.errors import Problems
from screentest.experiment.editor_files import read_any_workflow
from screentest.experiment.front_matter import FrontMatter
from screentest.experiment.graph import Graph
from screentest.experiment.inputs import InputFile
from screentest.experiment.resolver import Resolver
from screentest.experiment.scenes import Scene


@dataclass
class Design:
    """All that could be read. `problems` holds the rest, so that the host's can be reported with them."""

    name: str
    folder: Path
    settings: FrontMatter = field(default_factory=FrontMatter)
    page: Path | None = None
    scenes: list[Scene] = field(default_factory=list)
    workflows: dict[Path, Graph] = field(default_factory=dict)
    inputs: dict[str, InputFile] = field(default_factory=dict)
    prompt_file: Path | None = None
    problems: Problems = field(default_factory=Problems)
    objections: list[str] = field(default_factory=list)
    """These stop new renders, but not the reading of what is stored, whose verdicts they mark."""
    warnings: list[str] = field(default_factory=list)
    resolver: Resolver = field(default_factory=Resolver)

    def read_workflow(self, path: Path) -> Graph:
        self.workflows[path] = read_any_workflow(path, self.resolver)
        return self.workflows[path]

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
